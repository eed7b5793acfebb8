import { PathExt } from '@jupyterlab/coreutils';
import type { Contents } from '@jupyterlab/services';

import { isJobConfig, isRunnable } from '../../ui/files';

const MOST_FOLDERS = 300;
const NOT_THE_USERS = /^(node_modules|__pycache__|site-packages|venv|mlruns)$/;

/** The files and job folders that can be steps, a folder at a time: first beneath the pipeline, and then from the root. */
export async function* runnableFiles(
  contents: Contents.IManager,
  pipeline: string,
): AsyncGenerator<string[]> {
  const seen = new Set<string>();
  for (const start of [PathExt.dirname(pipeline), '']) {
    const folders = [start];
    for (const folder of folders) {
      if (seen.has(folder) || seen.size >= MOST_FOLDERS) {
        continue;
      }
      seen.add(folder);
      // A folder that cannot be listed holds nothing that could be added.
      const listing = await contents.get(folder, { content: true }).catch(() => null);
      const entries: Contents.IModel[] = listing?.content ?? [];
      const paths = (wanted: (entry: Contents.IModel) => boolean) =>
        entries
          .filter(wanted)
          .map(({ path }) => path)
          .sort();
      folders.push(...paths(({ type, name }) => type === 'directory' && !NOT_THE_USERS.test(name)));
      const isJob = folder && entries.some(({ path }) => isJobConfig(path));
      yield [
        ...(isJob ? [folder] : []),
        ...paths(({ type, path }) => type !== 'directory' && isRunnable(path) && path !== pipeline),
      ];
    }
  }
}
