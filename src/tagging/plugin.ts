import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { INotebookTracker, type Notebook } from '@jupyterlab/notebook';

import { Command, PALETTE_CATEGORY } from '../commands';
import { taking } from '../ui/commands';
import { parametersIcon, railIcon } from '../ui/icons';
import { decorate } from './decorations';
import {
  isJobCell,
  isParametersCell,
  toggleJobCells,
  toggleParametersCell,
  usesVdkTag,
} from './tags';

export const taggingPlugin: JupyterFrontEndPlugin<void> = {
  id: 'nbrail:tagging',
  description: 'Marks the cells that a job runs, and the one that holds its parameters.',
  autoStart: true,
  requires: [INotebookTracker],
  optional: [ICommandPalette],
  activate: ({ commands, shell }, tracker: INotebookTracker, palette: ICommandPalette | null) => {
    const current = () => tracker.currentWidget?.content;
    const allCells = (notebook?: Notebook) => notebook?.widgets.map(cell => cell.model) ?? [];
    const chosenCells = (notebook?: Notebook) =>
      (notebook?.widgets ?? [])
        .filter(cell => notebook?.isSelectedOrActive(cell) && cell.model.type === 'code')
        .map(cell => cell.model);
    const activeCell = () => {
      const cell = current()?.activeCell?.model;
      return cell?.type === 'code' ? cell : undefined;
    };
    const inNotebook = () =>
      tracker.currentWidget !== null && tracker.currentWidget === shell.currentWidget;
    // Remembered, so that the tag is still `vdk` after its last cell has been untagged.
    const vdkNotebooks = new WeakSet<Notebook>();

    commands.addCommand(Command.toggleJobCell, {
      label: () =>
        chosenCells(current()).length > 1 ? 'Include Cells in Job' : 'Include Cell in Job',
      caption: 'Include in the job',
      icon: ({ toolbar }) => (toolbar ? railIcon : undefined),
      describedBy: taking({ toolbar: 'boolean' }),
      isEnabled: () => inNotebook() && chosenCells(current()).length > 0,
      isVisible: ({ toolbar }) => !toolbar || chosenCells(current()).length > 0,
      isToggled: () => {
        const chosen = chosenCells(current());
        return chosen.length > 0 && chosen.every(isJobCell);
      },
      execute: () => {
        const notebook = current();
        if (notebook) {
          if (usesVdkTag(allCells(notebook))) {
            vdkNotebooks.add(notebook);
          }
          toggleJobCells(chosenCells(notebook), vdkNotebooks.has(notebook) ? 'vdk' : 'job');
        }
      },
    });

    commands.addCommand(Command.toggleParametersCell, {
      label: 'Use Cell for Parameters',
      caption: 'Use for the parameters',
      icon: ({ toolbar }) => (toolbar ? parametersIcon : undefined),
      describedBy: taking({ toolbar: 'boolean' }),
      isEnabled: () => inNotebook() && Boolean(activeCell()),
      isVisible: ({ toolbar }) => !toolbar || Boolean(activeCell()),
      isToggled: () => {
        const cell = activeCell();
        return Boolean(cell && isParametersCell(cell));
      },
      execute: () => {
        const cell = activeCell();
        if (cell) {
          toggleParametersCell(cell, allCells(current()));
        }
      },
    });

    const ids = [Command.toggleJobCell, Command.toggleParametersCell];
    const notify = () => ids.forEach(id => commands.notifyCommandChanged(id));
    tracker.widgetAdded.connect((_, panel) => decorate(panel.content, notify));
    tracker.activeCellChanged.connect(notify);
    tracker.selectionChanged.connect(notify);
    shell.currentChanged?.connect(notify);
    ids.forEach(command => palette?.addItem({ command, category: PALETTE_CATEGORY }));
  },
};
