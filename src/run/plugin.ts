import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { IFileBrowserFactory } from '@jupyterlab/filebrowser';

import { Command, PALETTE_CATEGORY } from '../commands';
import { IServices, type Services } from '../services';
import { type Args, taking } from '../ui/commands';
import { isRunnable } from '../ui/files';
import { runJobIcon } from '../ui/icons';
import { RunDraft } from './draft';
import type { KedroChoices } from './kedro';
import { targetOf } from './target';

export const runPlugin: JupyterFrontEndPlugin<void> = {
  // The id names the schema, which holds the menus, toolbars and shortcuts of the whole extension.
  id: 'nbrail:plugin',
  description: 'The Run dialog.',
  autoStart: true,
  requires: [IServices],
  optional: [IFileBrowserFactory, ICommandPalette],
  activate: (
    { commands },
    services: Services,
    browsers: IFileBrowserFactory | null,
    palette: ICommandPalette | null,
  ) => {
    async function run(args: Args): Promise<void> {
      const target = await targetOf(args, services);
      const { askToRun } = await import('./dialog');
      const started = await askToRun(new RunDraft(target, services, args.kedro as KedroChoices));
      if (started) {
        services.feed.announce(started);
      }
    }

    const selectedFile = () => [...(browsers?.tracker.currentWidget?.selectedItems() ?? [])][0];

    commands.addCommand(Command.run, {
      label: ({ toolbar, isPalette }) => (toolbar || isPalette ? 'Run as Job' : 'Run…'),
      caption: 'Run as a job, in a kernel of its own',
      icon: runJobIcon,
      describedBy: taking({ target: 'string', kedro: 'object' }),
      execute: run,
    });

    commands.addCommand(Command.runSelectedFile, {
      label: 'Run as Job…',
      icon: runJobIcon,
      describedBy: taking({}),
      isVisible: () => {
        const file = selectedFile();
        return Boolean(file && (file.type === 'directory' || isRunnable(file.path)));
      },
      execute: () => run({ target: selectedFile()?.path }),
    });

    palette?.addItem({
      command: Command.run,
      args: { isPalette: true },
      category: PALETTE_CATEGORY,
    });
  },
};
