import type { JupyterFrontEnd } from '@jupyterlab/application';
import type { IDocumentManager } from '@jupyterlab/docmanager';
import type { CommandRegistry } from '@lumino/commands';

import type { Run } from '../api/types';
import type { Services } from '../services';
import { isRunnable } from './files';

/** Marks a document that shows a pipeline as a canvas. */
export const CANVAS_CLASS = 'nbrail-PipelineDocument';

/** The path of the document in front, if it is one. */
export function currentPath(
  { currentWidget }: JupyterFrontEnd.IShell,
  documents: IDocumentManager,
): string | undefined {
  return currentWidget ? documents.contextForWidget(currentWidget)?.path : undefined;
}

/** Opens a target's file, or shows its folder in the file browser. */
export function openPath(commands: CommandRegistry, path: string): void {
  const args = { path: path.replace(/^\.?$/, '/'), dontShowBrowser: isRunnable(path) };
  void commands.execute('filebrowser:open-path', args);
}

export function openDocuments({ shell, documents }: Pick<Services, 'shell' | 'documents'>) {
  return [...shell.widgets('main')].flatMap(widget => documents.contextForWidget(widget) ?? []);
}

/** A run reads the files, so they must hold what the user sees. */
export async function saveIfOpen(documents: IDocumentManager, paths: string[]): Promise<void> {
  const unsaved = [...new Set(paths)].flatMap(path => {
    const widget = documents.findWidget(path, null);
    const context = widget && documents.contextForWidget(widget);
    return context?.model.dirty ? [context] : [];
  });
  await Promise.all(unsaved.map(context => context.save()));
}

export function saveSources(documents: IDocumentManager, run: Run): Promise<void> {
  return saveIfOpen(
    documents,
    [run, ...run.steps].map(({ path }) => path ?? ''),
  );
}

/** The paths in a folder. Null if `path` is not one. */
export async function listFolder(
  documents: IDocumentManager,
  path: string,
): Promise<string[] | null> {
  const folder = isRunnable(path)
    ? null
    : await documents.services.contents
        .get(path === '.' ? '' : path, { type: 'directory', content: true })
        .catch(() => null);
  const entries: { path: string }[] | undefined = folder?.content;
  return entries?.map(entry => entry.path).sort() ?? null;
}

/** What a file holds on disk. */
export async function readText(documents: IDocumentManager, path: string): Promise<string> {
  const options = { type: 'file', format: 'text', content: true } as const;
  return (await documents.services.contents.get(path, options)).content;
}
