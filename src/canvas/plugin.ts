import { ILayoutRestorer, type JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette, WidgetTracker } from '@jupyterlab/apputils';
import { ILauncher } from '@jupyterlab/launcher';
import { IMainMenu } from '@jupyterlab/mainmenu';

import { Command, PALETTE_CATEGORY } from '../commands';
import { IServices, type Services } from '../services';
import { taking } from '../ui/commands';
import { pipelineIcon } from '../ui/icons';
import { CanvasFactory, type PipelineDocumentWidget } from './widget';

const FACTORY = 'Pipeline Canvas';
const FILE_TYPES = [
  {
    name: 'nbrail-pipeline',
    displayName: 'Pipeline',
    extensions: ['.rail.yaml'],
    mimeTypes: ['text/x-yaml'],
  },
  {
    name: 'nbrail-elyra',
    displayName: 'Elyra Pipeline',
    extensions: ['.pipeline'],
    mimeTypes: ['application/json'],
  },
];

export const canvasPlugin: JupyterFrontEndPlugin<void> = {
  id: 'nbrail:canvas',
  description: 'Opens pipelines on a canvas.',
  autoStart: true,
  requires: [IServices],
  optional: [ILayoutRestorer, ILauncher, ICommandPalette, IMainMenu],
  activate: (
    { commands, docRegistry, shell },
    services: Services,
    restorer: ILayoutRestorer | null,
    launcher: ILauncher | null,
    palette: ICommandPalette | null,
    menu: IMainMenu | null,
  ) => {
    const { documents, browser } = services;
    const fileTypes = FILE_TYPES.map(({ name }) => name);
    const factory = new CanvasFactory(
      { name: FACTORY, fileTypes, defaultFor: fileTypes },
      services,
    );
    FILE_TYPES.forEach(type => docRegistry.addFileType({ ...type, icon: pipelineIcon }));
    docRegistry.addWidgetFactory(factory);

    const canvases = new WidgetTracker<PipelineDocumentWidget>({ namespace: 'nbrail-canvas' });
    factory.widgetCreated.connect((_, canvas) => {
      canvas.context.pathChanged.connect(() => void canvases.save(canvas));
      void canvases.add(canvas);
    });
    void restorer?.restore(canvases, {
      command: 'docmanager:open',
      args: ({ context }) => ({ path: context.path, factory: FACTORY }),
      name: ({ context }) => context.path,
    });

    commands.addCommand(Command.newPipeline, {
      label: ({ short }) => (short ? 'Pipeline' : 'New Pipeline'),
      caption: 'Join notebooks and scripts on a canvas',
      icon: ({ isPalette }) => (isPalette ? undefined : pipelineIcon),
      describedBy: taking({ cwd: 'string', short: 'boolean' }),
      execute: async ({ cwd }) => {
        const folder = typeof cwd === 'string' ? cwd : browser?.model.path;
        const { path } = await documents.newUntitled({
          path: folder,
          type: 'file',
          ext: '.rail.yaml',
        });
        return documents.openOrReveal(path, FACTORY);
      },
    });
    launcher?.add({
      command: Command.newPipeline,
      args: { short: true },
      category: 'Other',
      rank: 0,
    });
    palette?.addItem({
      command: Command.newPipeline,
      args: { isPalette: true },
      category: PALETTE_CATEGORY,
    });

    const current = () =>
      canvases.find(canvas => canvas === shell.currentWidget)?.content.session?.editor;
    for (const [action, label, can] of [
      ['undo', 'Undo', 'canUndo'],
      ['redo', 'Redo', 'canRedo'],
    ] as const) {
      commands.addCommand(Command[action], {
        label,
        describedBy: taking({}),
        isEnabled: () => Boolean(current()?.editable && current()?.sync[can]),
        execute: () => current()?.sync[action](),
      });
      menu?.editMenu.undoers[action].add({
        id: Command[action],
        isEnabled: widget => canvases.has(widget),
      });
    }
  },
};
