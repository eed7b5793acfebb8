import type { IDocumentManager } from '@jupyterlab/docmanager';
import type { Contents } from '@jupyterlab/services';
import type { Drag } from '@lumino/dragdrop';

import { listFolder } from '../../ui/documents';
import { isRunnable } from '../../ui/files';

const DRAGGED_PATHS = 'application/x-jupyter-icontents';
const DRAGGED_ITEM = 'application/x-jupyter-icontentsrich';

/** Takes runnable files and job folders that are dragged from the file browser. Any other drag is left to JupyterLab. */
export function acceptFiles(
  target: HTMLElement,
  documents: IDocumentManager,
  onDrop: (paths: string[], event: MouseEvent) => void,
): () => void {
  function onDrag(event: Event): void {
    const drag = event as Drag.Event;
    const paths: string[] = drag.mimeData.getData(DRAGGED_PATHS) ?? [];
    // Of several items, a drag describes only one.
    const described: Contents.IModel | undefined = drag.mimeData.getData(DRAGGED_ITEM)?.model;
    if (described?.type === 'directory' || paths.some(isRunnable)) {
      drag.preventDefault();
      drag.stopPropagation();
      drag.dropAction = drag.proposedAction;
      target.classList.toggle('nbrail-mod-dropping', drag.type === 'lm-dragover');
      if (drag.type === 'lm-drop') {
        void stepsAmong(paths, documents).then(steps => onDrop(steps, drag));
      }
    }
  }
  const listening = new AbortController();
  for (const type of ['lm-dragenter', 'lm-dragover', 'lm-dragleave', 'lm-drop']) {
    target.addEventListener(type, onDrag, { signal: listening.signal });
  }
  return () => listening.abort();
}

async function stepsAmong(paths: string[], documents: IDocumentManager): Promise<string[]> {
  const listings = await Promise.all(paths.map(path => listFolder(documents, path)));
  return paths.filter((path, index) => isRunnable(path) || listings[index]);
}
