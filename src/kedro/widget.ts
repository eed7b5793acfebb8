import { PathExt } from '@jupyterlab/coreutils';

import type { KedroOptions } from '../api/types';
import { CANVAS_CLASS } from '../ui/documents';
import { pipelineIcon } from '../ui/icons';
import { LazyCanvas } from '../ui/lazy';
import type { KedroServices, KedroSession } from './canvas/session';

export class KedroWidget extends LazyCanvas<KedroSession> {
  constructor(
    readonly target: string,
    private options: KedroOptions,
    services: KedroServices,
  ) {
    super();
    this.id = `nbrail-kedro-${encodeURIComponent(target)}`;
    this.addClass('nbrail-KedroCanvas');
    this.addClass(CANVAS_CLASS);
    const label = target === '.' ? 'Kedro' : PathExt.basename(target);
    Object.assign(this.title, { label, icon: pipelineIcon, closable: true, dataset: { target } });
    this.load(
      import('./canvas/session'),
      ({ KedroSession }) => new KedroSession(target, this.options, services, () => this.isVisible),
    );
  }

  choose(options: KedroOptions): void {
    this.options = options;
    this.session?.choose(options);
  }

  protected override onCloseRequest(): void {
    this.dispose();
  }

  protected override onActivateRequest(): void {
    this.node.focus();
  }
}
