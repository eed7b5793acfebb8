import type { Cell } from '@jupyterlab/cells';
import type { Notebook } from '@jupyterlab/notebook';

import { isParametersCell, runningNumbers } from './tags';

/** Keeps the tint, icon and number of a notebook's cells in step with their tags. */
export function decorate(notebook: Notebook, onTagsChanged: () => void): void {
  const watched = new WeakSet<Cell>();
  let scheduled = false;

  function schedule(): void {
    if (!scheduled) {
      scheduled = true;
      requestAnimationFrame(refresh);
    }
  }

  function watch(cell: Cell): void {
    watched.add(cell);
    // With the cell as receiver, the connection ends when the cell does.
    cell.model.metadataChanged.connect((_, { key }) => key === 'tags' && schedule(), cell);
  }

  function refresh(): void {
    scheduled = false;
    if (notebook.isDisposed) {
      return;
    }
    const numbers = runningNumbers(notebook.widgets.map(cell => cell.model));
    let anyMarked = false;
    notebook.widgets.forEach((cell, index) => {
      const [number, isParameters] = [numbers[index], isParametersCell(cell.model)];
      cell.toggleClass('nbrail-mod-job', Boolean(number));
      cell.toggleClass('nbrail-mod-parameters', isParameters);
      cell.node.style.setProperty('--nbrail-number', number ? `"${number}"` : null);
      anyMarked ||= Boolean(number) || isParameters;
      if (!watched.has(cell)) {
        watch(cell);
      }
    });
    notebook.toggleClass('nbrail-mod-tagged', anyMarked);
    onTagsChanged();
  }

  notebook.model?.cells.changed.connect(schedule, notebook);
  schedule();
}
