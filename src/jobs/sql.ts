/** Colours the body of a SQL cell as SQL. */
import type { Notebook } from '@jupyterlab/notebook';

const SQL_CELL = /^\s*%%(railsql|vdksql)\b/;
const SQL = 'text/x-sql';

export function highlightSqlCells(notebook: Notebook): void {
  const watched = new WeakSet<object>();

  function watchNewCells(): void {
    for (const cell of notebook.widgets) {
      const { model } = cell;
      if (model.type !== 'code' || watched.has(cell)) {
        continue;
      }
      const update = () => {
        if (SQL_CELL.test(model.sharedModel.getSource())) {
          model.mimeType = SQL;
        } else if (model.mimeType === SQL) {
          model.mimeType = notebook.codeMimetype;
        }
      };
      watched.add(cell);
      model.contentChanged.connect(update, cell);
      // The notebook sets the type of every cell when its kernel tells its language.
      model.mimeTypeChanged.connect(update, cell);
      update();
    }
  }

  notebook.model?.cells.changed.connect(watchNewCells, notebook);
  watchNewCells();
}
