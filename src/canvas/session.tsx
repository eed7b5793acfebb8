/** The way into all of the canvas's code. Nothing outside may import it except by `import()`. */
import { Notification } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import type { DocumentRegistry } from '@jupyterlab/docregistry';
import type { Contents } from '@jupyterlab/services';
import { Signal } from '@lumino/signaling';
import { ReactFlowProvider } from '@xyflow/react';

import type { DocumentStep, RunRequest } from '../api/types';
import { saveTargets } from '../run/saving';
import type { Services } from '../services';
import { openPath, saveIfOpen } from '../ui/documents';
import { plural } from '../ui/format';
import { orNotify } from '../ui/notices';
import { Editor } from './model/editor';
import { chain, update } from './model/edits';
import { syncFor } from './model/file';
import { RunHistory } from './model/history';
import { fromRoot, pathsAfterRename } from './model/paths';
import { Canvas } from './view/canvas';
import { SessionContext } from './view/context';

const QUIET_MS = 200;

/** An open canvas, and its dealings with the rest of JupyterLab. */
export class CanvasSession {
  readonly editor: Editor;
  /** Counts the changes to the project's files, so that what was read from them can be read again. */
  fileChanges = 0;
  private looking: ReturnType<typeof setTimeout> | undefined;

  constructor(
    readonly context: DocumentRegistry.CodeContext,
    readonly services: Services,
    isVisible: () => boolean,
  ) {
    const history = new RunHistory(services.api, services.feed, context.path, isVisible);
    this.editor = new Editor(syncFor(context, services.api), history);
    context.pathChanged.connect((_, path) => history.retarget(path), this);
    services.documents.services.contents.fileChanged.connect(this.onFileChanged, this);
  }

  dispose(): void {
    clearTimeout(this.looking);
    Signal.clearData(this);
    this.editor.dispose();
  }

  render(): JSX.Element {
    return (
      <SessionContext.Provider value={this}>
        <ReactFlowProvider>
          <Canvas />
        </ReactFlowProvider>
      </SessionContext.Provider>
    );
  }

  /** Other files may have changed, and with them the problems and what is out of date. */
  lookAgain(): void {
    clearTimeout(this.looking);
    this.looking = setTimeout(() => {
      this.fileChanges++;
      void this.editor.sync.refresh();
      void this.editor.history.plan();
    }, QUIET_MS);
  }

  /** Saves, and starts a run with the pipeline's own parameters. */
  run(request: Omit<RunRequest, 'target'>): Promise<void> {
    const { api, feed, documents } = this.services;
    return orNotify('Not run', async () => {
      await this.editor.sync.settle();
      const { path, document } = this.editor;
      await saveIfOpen(documents, [path]);
      const steps = document.steps.flatMap(({ run }) => (run ? fromRoot(path, run) : []));
      await saveTargets(this.services, steps);
      feed.announce(await api.start({ ...request, target: path }));
      await this.editor.history.pick('');
    });
  }

  openFile({ run }: DocumentStep): void {
    if (run) {
      openPath(this.services.commands, fromRoot(this.context.path, run));
    }
  }

  /** Opens the text beside the canvas. */
  async openText(line?: number | null): Promise<void> {
    const { documents, commands } = this.services;
    const text = documents.openOrReveal(this.context.path, 'Editor', undefined, {
      mode: 'split-right',
    });
    await text?.revealed;
    if (line) {
      await commands.execute('fileeditor:go-to-line', { line, column: 1 });
    }
  }

  private onFileChanged(_: unknown, { type, oldValue, newValue }: Contents.IChangedArgs): void {
    if (type === 'rename' && oldValue?.path && newValue?.path) {
      this.offerToFollow(oldValue.path, newValue.path);
    }
    this.lookAgain();
  }

  private offerToFollow(from: string, to: string): void {
    const { sync, path } = this.editor;
    const name = PathExt.basename(path);
    const offer = (message: string, label: string, callback: () => unknown) =>
      Notification.info(message, {
        autoClose: false,
        actions: [{ label, callback, displayType: 'accent' }],
      });
    // JupyterLab's rename selects all but the last ending, so `.rail` is easily typed over.
    if (to === path && from.endsWith('.rail.yaml') && /(?<!\.rail)\.yaml$/.test(to)) {
      const mended = name.replace(/\.yaml$/, '.rail.yaml');
      offer("A pipeline's name must end in .rail.yaml.", `Rename to ${mended}`, () =>
        this.context.rename(mended),
      );
    }
    const paths = pathsAfterRename(sync.document?.steps ?? [], path, from, to);
    if (paths.size) {
      const edits = [...paths].map(([id, run]) => update<DocumentStep>([id], { run }));
      const message = `${PathExt.basename(from)} is now ${to}. That affects ${plural(paths.size, 'step')} of ${name}.`;
      offer(message, paths.size > 1 ? 'Update the steps' : 'Update the step', () =>
        sync.edit(chain(...edits)),
      );
    }
  }
}
