import { PathExt } from '@jupyterlab/coreutils';

import { PROJECT_FILE } from '../kedro/projects';
import type { Services } from '../services';
import { listFolder, openDocuments, readText, saveIfOpen } from '../ui/documents';
import { isPipeline } from '../ui/files';

/** Saves what is open of these targets: a file, a job, a project, or a pipeline and its steps at any depth. */
export async function saveTargets(
  services: Pick<Services, 'api' | 'documents' | 'shell'>,
  targets: string[],
): Promise<void> {
  const { api, documents } = services;
  const found = new Set(targets);
  for (const path of found) {
    const files = (await listFolder(documents, path)) ?? [path];
    const isProject = files.some(file => PathExt.basename(file) === PROJECT_FILE);
    await saveIfOpen(documents, isProject ? [...files, ...codeOpenBelow(path)] : files);
    // Whoever goes on to use a pipeline that cannot be read will hear why.
    const reading = isPipeline(path) ? await readSaved(path).catch(() => null) : null;
    for (const { run } of reading?.document?.steps ?? []) {
      found.add(run ? PathExt.join(PathExt.dirname(path), run) : path);
    }
  }

  function codeOpenBelow(folder: string): string[] {
    const prefix = ['', '.'].includes(folder) ? '' : `${PathExt.join(folder, '.')}/`;
    return openDocuments(services)
      .map(({ path }) => path)
      .filter(path => path.startsWith(prefix) && !path.endsWith('.ipynb'));
  }

  async function readSaved(path: string) {
    return api.readPipeline(path, await readText(documents, path));
  }
}
