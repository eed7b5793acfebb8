import { Notification, ReactWidget } from '@jupyterlab/apputils';
import type { IDocumentManager } from '@jupyterlab/docmanager';
import { NotebookPanel } from '@jupyterlab/notebook';
import { closeIcon } from '@jupyterlab/ui-components';
import type { PanelLayout, Widget } from '@lumino/widgets';
import type { ReactNode } from 'react';

import type { Run, StepError, StepRun } from '../api/types';
import { Action, Problem } from '../ui/components';
import { withoutColours } from '../ui/format';
import { findCell } from './findCell';

const FAILED_CLASS = 'nbrail-mod-failed';
const notes = new Map<string, Widget>(); // By the notebook's path.

interface FailureProps {
  error: StepError;
  /** Beside the message. */
  corner?: ReactNode;
  children?: ReactNode;
}

export function Failure({ error, corner, children }: FailureProps) {
  return (
    <Problem>
      <div className="nbrail-Failure">
        <p>
          <strong>{error.name}</strong>: {error.message}
        </p>
        {corner}
      </div>
      {children}
      {error.traceback.length > 0 && (
        <details>
          <summary>Traceback</summary>
          <pre tabIndex={0}>{withoutColours(error.traceback.join('\n'))}</pre>
        </details>
      )}
    </Problem>
  );
}

/** A new run of a notebook outdates the error that is shown in it. */
export function clearFailures({ steps }: Run): void {
  steps.forEach(({ path }) => notes.get(path ?? '')?.dispose());
}

/** Opens the source at the failed cell, with the error beneath it. The document itself is not changed. */
export async function goToFailedCell(
  { path, error }: StepRun,
  documents: IDocumentManager,
): Promise<void> {
  const panel = path && documents.openOrReveal(path);
  if (!path || !(panel instanceof NotebookPanel) || !error) {
    return;
  }
  await Promise.all([panel.context.ready, panel.revealed]);
  const notebook = panel.content;
  const index = findCell(
    notebook.widgets.map(({ model }) => ({ id: model.id, source: model.sharedModel.getSource() })),
    error,
  );
  const cell = notebook.widgets[index];
  if (!cell) {
    Notification.warning('The cell that failed is no longer in the notebook.', { autoClose: 5000 });
    return;
  }
  notebook.deselectAll();
  notebook.activeCellIndex = index;
  await notebook.scrollToItem(index, 'center');
  await cell.ready;

  notes.get(path)?.dispose();
  const note = ReactWidget.create(
    <Failure
      error={error}
      corner={<Action compact label="Dismiss" icon={closeIcon} onClick={() => note.dispose()} />}
    />,
  );
  notes.set(path, note);
  note.addClass('nbrail-CellFailure');
  note.disposed.connect(() => {
    notes.delete(path);
    cell.removeClass(FAILED_CLASS);
  });
  cell.addClass(FAILED_CLASS);
  (cell.layout as PanelLayout).insertWidget(2, note); // After the cell's header and its input.
  notebook.activate();
}
