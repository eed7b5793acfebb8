import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette, InputDialog } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import { INotebookTracker } from '@jupyterlab/notebook';

import { Command } from '../commands';
import { saveTargets } from '../run/saving';
import { IServices, type Services } from '../services';
import { commandAdder } from '../ui/commands';
import { currentPath } from '../ui/documents';
import { highlightSqlCells } from './sql';

export const dataJobsPlugin: JupyterFrontEndPlugin<void> = {
  id: 'nbrail:data-jobs',
  description: 'Creates and converts data jobs, edits their settings, and highlights SQL cells.',
  autoStart: true,
  requires: [IServices, INotebookTracker],
  optional: [ICommandPalette],
  activate: (
    { commands, shell },
    { api, documents, browser }: Services,
    notebooks: INotebookTracker,
    palette: ICommandPalette | null,
  ) => {
    const add = commandAdder(commands, palette);
    notebooks.widgetAdded.connect(
      (_, panel) => void panel.context.ready.then(() => highlightSqlCells(panel.content)),
    );

    function currentFolder(): string {
      const path = currentPath(shell, documents);
      return path ? PathExt.dirname(path) : (browser?.model.path ?? '');
    }

    async function writeJob(title: string, suggestion: string, convert?: string): Promise<void> {
      const { value: path } = await InputDialog.getText({
        title,
        label:
          convert === undefined
            ? 'New folder'
            : 'New folder. It gets a copy of the properties, secrets and database.',
        text: suggestion,
        okLabel: 'Create',
      });
      if (path) {
        const notebook = await api.createJob(path.trim(), convert);
        await commands.execute('filebrowser:open-path', { path: notebook });
      }
    }

    add(Command.createJob, 'Create Job…', () =>
      writeJob('Create a data job', PathExt.join(browser?.model.path ?? '', 'my-job')),
    );
    add(Command.convertJob, 'Convert Job to Notebook…', async () => {
      const folder = currentFolder();
      await saveTargets({ api, documents, shell }, [folder]);
      await writeJob(`Convert ${folder} to a notebook`, `${folder || 'job'}-notebook`, folder);
    });
    add(Command.editJobSettings, 'Properties and Secrets…', async () =>
      (await import('./settings')).editSettings(api, currentFolder()),
    );
  },
};
