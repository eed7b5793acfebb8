/** A document names files from its own folder, and JupyterLab from the server's root. */
import { PathExt } from '@jupyterlab/coreutils';

import type { DocumentStep } from '../../api/types';

export function fromRoot(pipeline: string, run: string): string {
  return PathExt.join(PathExt.dirname(pipeline), run);
}

export function fromPipeline(pipeline: string, path: string): string {
  return PathExt.relative(`/${PathExt.dirname(pipeline)}`, `/${path}`) || '.';
}

/** The new `run` of each step whose file a rename has left behind, by id. `pipeline` is its path afterwards. */
export function pathsAfterRename(
  steps: DocumentStep[],
  pipeline: string,
  from: string,
  to: string,
): Map<string, string> {
  const moved = (path: string, before: string, after: string) =>
    `${path}/`.startsWith(`${before}/`) ? after + path.slice(before.length) : path;
  const pipelineBefore = moved(pipeline, to, from);
  return new Map(
    steps.flatMap(({ id, run }) => {
      const path = moved(fromRoot(pipelineBefore, run), from, to);
      return run && !run.startsWith('/') && path !== fromRoot(pipeline, run)
        ? [[id, fromPipeline(pipeline, path)]]
        : [];
    }),
  );
}
