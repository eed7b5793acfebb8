import { ABCWidgetFactory, type DocumentRegistry, DocumentWidget } from '@jupyterlab/docregistry';

import type { Services } from '../services';
import { CANVAS_CLASS } from '../ui/documents';
import { pipelineIcon } from '../ui/icons';
import { LazyCanvas } from '../ui/lazy';
import type { CanvasSession } from './session';

class CanvasWidget extends LazyCanvas<CanvasSession> {
  constructor(context: DocumentRegistry.CodeContext, services: Services) {
    super();
    this.load(
      Promise.all([import('./session'), context.ready]),
      ([{ CanvasSession }]) => new CanvasSession(context, services, () => this.isVisible),
    );
  }

  protected override onActivateRequest(): void {
    if (document.activeElement === this.node) {
      this.node.querySelector<HTMLElement>('.nbrail-Graph')?.focus();
    }
  }

  protected override onAfterShow(): void {
    this.session?.lookAgain();
  }
}

export type PipelineDocumentWidget = DocumentWidget<CanvasWidget, DocumentRegistry.ICodeModel>;

/** Its model is the text model, so a text editor on the same file shares it. */
export class CanvasFactory extends ABCWidgetFactory<
  PipelineDocumentWidget,
  DocumentRegistry.ICodeModel
> {
  constructor(
    options: DocumentRegistry.IWidgetFactoryOptions<PipelineDocumentWidget>,
    private readonly services: Services,
  ) {
    super(options);
  }

  protected createNewWidget(context: DocumentRegistry.CodeContext): PipelineDocumentWidget {
    const widget = new DocumentWidget({
      context,
      content: new CanvasWidget(context, this.services),
    });
    widget.addClass(CANVAS_CLASS);
    widget.toolbar.hide();
    widget.title.icon = pipelineIcon;
    return widget;
  }
}
