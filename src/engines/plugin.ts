import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';

import { Command } from '../commands';
import { targetOf } from '../run/target';
import { IServices, type Services } from '../services';
import { commandAdder, taking } from '../ui/commands';
import { EnginesApi } from './api';

export const enginesPlugin: JupyterFrontEndPlugin<void> = {
  id: 'nbrail:engines',
  description: 'Keeps runtimes, and exports to Airflow and Kubeflow.',
  autoStart: true,
  requires: [IServices],
  optional: [ICommandPalette],
  activate: ({ commands }, services: Services, palette: ICommandPalette | null) => {
    const add = commandAdder(commands, palette);
    add(Command.editRuntimes, 'Runtimes…', async () =>
      (await import('./runtimes')).editRuntimes(new EnginesApi(services.api)),
    );
    add(
      Command.export,
      'Export to Airflow or Kubeflow…',
      async args =>
        (await import('./export')).askToExport(await targetOf(args, services), services),
      { describedBy: taking({ target: 'string' }) },
    );
  },
};
