import { PathExt } from '@jupyterlab/coreutils';

import type { Services } from '../services';
import type { Args } from '../ui/commands';
import { currentPath, listFolder, saveIfOpen } from '../ui/documents';
import { isJobConfig, isRunnable } from '../ui/files';

/**
 * The target that a command was given. Without one: the open file, the data job that it is a step of,
 * the Kedro project on the canvas, or what a run's page is of.
 */
export async function targetOf(
  { target: given }: Args,
  { shell, documents, browser, api }: Services,
): Promise<string> {
  if (typeof given === 'string') {
    return given;
  }
  const path = currentPath(shell, documents);
  if (!path || !isRunnable(path)) {
    const { target, runOf } = shell.currentWidget?.title.dataset ?? {};
    return target ?? runOf ?? browser?.model.path ?? '';
  }
  const folder = PathExt.dirname(path);
  if (!(await listFolder(documents, folder))?.some(isJobConfig)) {
    return path;
  }
  const job = await saveIfOpen(documents, [path])
    .then(() => api.describe(folder))
    .catch(() => null); // The dialog tells what is wrong.
  return job?.steps.some(({ file }) => file === PathExt.basename(path)) ? folder : path;
}
