/** Getting a run's files out: downloads, and "Save to project". */
import { InputDialog, Notification, showErrorMessage } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import { CommandRegistry } from '@lumino/commands';

import { type Api, hasStatus } from '../../api/client';
import type { Run, StepRun } from '../../api/types';
import type { Services } from '../../services';
import { confirm } from '../../ui/dialog';
import { messageOf } from '../../ui/format';
import { beneath, openMenu } from '../../ui/menu';

/** Opens a menu beneath `button`. */
export function showDownloads(api: Api, runId: string, step: number, button: Element): void {
  const choices = {
    'Executed Notebook': api.downloadUrl(runId, step, 'notebook'),
    'HTML Report': api.downloadUrl(runId, step, 'notebook', { format: 'html' }),
    'HTML Report Without Code': api.downloadUrl(runId, step, 'notebook', {
      format: 'html',
      hide_code: 'true',
    }),
    Log: api.downloadUrl(runId, step, 'log'),
  };
  const commands = new CommandRegistry();
  for (const [label, href] of Object.entries(choices)) {
    const download = () =>
      Object.assign(document.createElement('a'), { href, download: '' }).click();
    commands.addCommand(label, { label, execute: download });
  }
  openMenu(commands, Object.keys(choices), beneath(button));
}

export async function saveToProject(
  run: Run,
  step: StepRun,
  { api, documents }: Services,
): Promise<void> {
  const source = step.path ?? '';
  const stem = source.slice(0, source.length - PathExt.extname(source).length);
  const { value: path, isChecked } = await InputDialog.getText({
    title: 'Save to project',
    label: 'Path, ending in .ipynb or .html',
    text: `${stem}-${run.id.slice(0, 6)}.ipynb`,
    okLabel: 'Save',
    checkbox: { label: 'Hide the code' },
  });
  if (!path) {
    return;
  }
  const save = (overwrite: boolean) =>
    api.saveNotebook(run.id, step.id, { path, overwrite, hide_code: Boolean(isChecked) });
  try {
    const saved = await save(false).catch(async error => {
      if (!hasStatus(error, 409)) {
        throw error;
      }
      const wanted = await confirm('Overwrite the file?', `${path} exists already.`, 'Overwrite');
      return wanted ? save(true) : null;
    });
    if (saved) {
      const actions = [{ label: 'Open', callback: () => void documents.openOrReveal(saved.path) }];
      Notification.success(`Saved ${saved.path}`, { autoClose: 5000, actions });
    }
  } catch (error) {
    await showErrorMessage('Not saved', messageOf(error));
  }
}
