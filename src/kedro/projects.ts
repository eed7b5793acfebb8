/** Finds projects by reading files. None of their code runs. */
import { PathExt } from '@jupyterlab/coreutils';
import type { IDocumentManager } from '@jupyterlab/docmanager';

import type { StepRun } from '../api/types';
import { listFolder, readText } from '../ui/documents';

export const PROJECT_FILE = 'pyproject.toml';

export async function marksProject(documents: IDocumentManager, file: string): Promise<boolean> {
  return /^\s*\[ *tool\.kedro *\]/m.test(await readText(documents, file).catch(() => ''));
}

/** The project that `path` is in. The server's root is '.', as in the records of runs. */
export async function projectAround(documents: IDocumentManager, path: string): Promise<string> {
  const start = path === '.' ? '' : path;
  for (let folder = start; ; folder = PathExt.dirname(folder)) {
    const file = PathExt.join(folder, PROJECT_FILE);
    const isThere = (await listFolder(documents, folder))?.includes(file);
    if (isThere && (await marksProject(documents, file))) {
      return folder || '.';
    }
    if (!folder) {
      throw new Error(
        `${start || 'The top folder'} is not in a Kedro project, which has a ${PROJECT_FILE} with a [tool.kedro] section.`,
      );
    }
  }
}

/** Where the paths of a step's files start, from the server's root. A node runs in its project's folder. */
export function folderOfStep({ path, file, kedro_node }: StepRun): string {
  const up = kedro_node ? PathExt.relative(PathExt.dirname(file), kedro_node.target) : '';
  return PathExt.join(PathExt.dirname(path ?? ''), up);
}
