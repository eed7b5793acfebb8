/** Joins a `DocumentSync` to one of JupyterLab's open documents. */
import type { DocumentRegistry } from '@jupyterlab/docregistry';

import type { Api } from '../../api/client';
import { DocumentSync } from './sync';

const syncs = new WeakMap<DocumentRegistry.CodeContext, DocumentSync>();

/** All views of a file share one. */
export function syncFor(context: DocumentRegistry.CodeContext, api: Api): DocumentSync {
  const sync = syncs.get(context) ?? connect(context, api);
  syncs.set(context, sync);
  return sync;
}

function connect(context: DocumentRegistry.CodeContext, api: Api): DocumentSync {
  const { model } = context;
  const sync = new DocumentSync(api, {
    path: () => context.path,
    text: () => model.toString(),
    markDirty: () => void (model.dirty = true),
    replace: text => {
      // Only the part that differs, so that the cursor of a text editor stays where it is.
      const old = model.toString();
      let [start, end] = [0, 0];
      const shorter = Math.min(old.length, text.length);
      while (start < shorter && old[start] === text[start]) {
        start++;
      }
      while (start + end < shorter && old.at(-1 - end) === text.at(-1 - end)) {
        end++;
      }
      // The shared text damages a character whose two halves are parted.
      start -= Number(/[\ud800-\udbff]/.test(old[start - 1] ?? ''));
      end -= Number(/[\udc00-\udfff]/.test(old[old.length - end] ?? ''));
      if (text !== old) {
        model.sharedModel.updateSource(
          start,
          old.length - end,
          text.slice(start, text.length - end),
        );
      }
    },
  });
  model.contentChanged.connect(() => void sync.catchUp());
  context.pathChanged.connect(() => void sync.refresh());
  // A context takes its text the moment that it is asked to save, and has no hook before that.
  const [save, saveAs] = [context.save.bind(context), context.saveAs.bind(context)];
  context.save = () => sync.settle().then(save);
  context.saveAs = () => sync.settle().then(saveAs);
  void sync.catchUp();
  return sync;
}
