import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';

import { Command } from '../commands';
import { projectAround } from '../kedro/projects';
import { targetOf } from '../run/target';
import { IServices, type Services } from '../services';
import { type Args, commandAdder, taking } from '../ui/commands';
import { isPipeline } from '../ui/files';

export const dataikuPlugin: JupyterFrontEndPlugin<void> = {
  id: 'nbrail:dataiku',
  description:
    'Exports a Kedro project or a pipeline to Dataiku, and looks after what was exported.',
  autoStart: true,
  requires: [IServices],
  optional: [ICommandPalette],
  activate: ({ commands }, services: Services, palette: ICommandPalette | null) => {
    const add = commandAdder(commands, palette);
    for (const [command, label, dialog] of [
      [Command.exportToDataiku, 'Export to Dataiku…', 'askToExport'],
      [Command.manageDataiku, 'Manage Dataiku Exports…', 'manageExports'],
    ] as const) {
      add(
        command,
        label,
        async args => (await import('./dialog'))[dialog](await sourceOf(args, services), services),
        { describedBy: taking({ target: 'string' }) },
      );
    }
  },
};

/** A file or folder of a Kedro project stands for the project. */
async function sourceOf(args: Args, services: Services): Promise<string> {
  const target = await targetOf(args, services);
  return isPipeline(target)
    ? target
    : projectAround(services.documents, target).catch(() => target);
}
