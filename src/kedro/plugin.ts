import { ILayoutRestorer, type JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette, Notification, WidgetTracker } from '@jupyterlab/apputils';
import { INotebookTracker } from '@jupyterlab/notebook';

import { Command } from '../commands';
import { addRunCommand } from '../runs/commands';
import { IServices, type Services } from '../services';
import { type Args, commandAdder, taking } from '../ui/commands';
import { pipelineIcon } from '../ui/icons';
import { KedroApi } from './api';
import { offerCanvas } from './browsing';
import { obeyMagics } from './magics';
import { PROJECT_FILE, projectAround } from './projects';
import { KedroWidget } from './widget';

const TEXT = ['string', 'null'];

export const kedroPlugin: JupyterFrontEndPlugin<void> = {
  id: 'nbrail:kedro',
  description: 'Shows and runs Kedro projects on a canvas, and opens their nodes as notebooks.',
  autoStart: true,
  requires: [IServices, INotebookTracker],
  optional: [ILayoutRestorer, ICommandPalette],
  activate: (
    { commands, shell },
    services: Services,
    notebooks: INotebookTracker,
    restorer: ILayoutRestorer | null,
    palette: ICommandPalette | null,
  ) => {
    const { documents, browser } = services;
    const kedro = new KedroApi(services.api);
    const canvases = new WidgetTracker<KedroWidget>({ namespace: 'nbrail-kedro' });
    const selected = () => [...(browser?.selectedItems() ?? [])][0];

    function add(command: string, label: string, act: (project: string, args: Args) => unknown) {
      const execute = async (args: Args) => {
        const browsed = args.from ? selected()?.path : browser?.model.path;
        return act(await projectAround(documents, String(args.target ?? browsed ?? '')), args);
      };
      commandAdder(commands, palette)(command, label, execute, {
        icon: ({ from }) => (from ? pipelineIcon : undefined),
        describedBy: taking({ target: TEXT, pipeline: TEXT, env: TEXT, from: TEXT }),
        isVisible: ({ from }) =>
          !from || selected()?.type === 'directory' || selected()?.name === PROJECT_FILE,
      });
    }

    async function open(target: string, args: Args = {}): Promise<void> {
      const { pipeline, env } = args as Record<string, string | null | undefined>;
      let canvas = canvases.find(each => each.target === target);
      if (!canvas) {
        canvas = new KedroWidget(target, { pipeline, env }, { ...services, kedro });
        shell.add(canvas, 'main');
        await canvases.add(canvas);
      } else if (pipeline !== undefined) {
        canvas.choose({ pipeline, env });
      }
      shell.activateById(canvas.id);
    }

    add(Command.openKedroCanvas, 'Open Kedro Canvas', open);
    // It fails without a dialog, so that JupyterLab forgets a project that is gone, and starts.
    commands.addCommand(Command.restoreKedroCanvas, {
      describedBy: taking({ target: 'string' }),
      execute: async ({ target }) => open(await projectAround(documents, String(target))),
    });
    add(Command.registerKedroKernel, 'Register Kedro Kernel', async target => {
      const { display_name } = await kedro.registerKernel(target);
      await documents.services.kernelspecs.refreshSpecs();
      Notification.success(`The launcher now has the kernel ${display_name}.`, { autoClose: 6000 });
    });
    addRunCommand(commands, Command.openKedroNode, 'Open as notebook', async (id, step = 0) => {
      const { path } = await kedro.writeNotebookOfStep(id, step);
      await documents.services.kernelspecs.refreshSpecs();
      documents.openOrReveal(path);
    });

    void restorer?.restore(canvases, {
      command: Command.restoreKedroCanvas,
      args: ({ target }) => ({ target }),
      name: ({ target }) => target,
    });
    notebooks.widgetAdded.connect((_, panel) => obeyMagics(panel, commands));
    if (browser) {
      offerCanvas(browser, documents, commands);
    }
  },
};
