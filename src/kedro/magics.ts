/** What %load_node and %run_viz ask of JupyterLab. They say it in their reply, so a notebook that is only opened does nothing. */
import { PathExt } from '@jupyterlab/coreutils';
import { NotebookActions, type NotebookPanel } from '@jupyterlab/notebook';
import { KernelMessage } from '@jupyterlab/services';
import type { CommandRegistry } from '@lumino/commands';

import { Command } from '../commands';

type Payload =
  | { source: 'set_next_input'; text: string; nbrail?: true }
  | { source: 'nbrail_kedro_canvas'; path: string; pipeline: string | null; env: string | null };

export function obeyMagics(panel: NotebookPanel, commands: CommandRegistry): void {
  let cells: string[] = [];

  function onMessage(message: KernelMessage.IMessage): void {
    if (!KernelMessage.isExecuteReplyMsg(message) || message.content.status !== 'ok') {
      return;
    }
    const payloads = (message.content.payload ?? []) as Payload[];
    cells = payloads.flatMap(each => ('nbrail' in each ? [each.text] : []));
    for (const each of payloads) {
      if (each.source === 'nbrail_kedro_canvas') {
        const { path, pipeline, env } = each;
        const target = PathExt.join(PathExt.dirname(panel.context.path), path);
        void commands.execute(Command.openKedroCanvas, { target, pipeline, env });
      }
    }
  }

  panel.sessionContext.kernelChanged.connect((_, { newValue }) =>
    newValue?.anyMessage.connect((_, { msg }) => onMessage(msg), panel),
  );
  NotebookActions.executed.connect((_, { notebook, cell }) => {
    if (notebook === panel.content) {
      // JupyterLab has added the first by itself, and ignores the rest.
      const rest = cells.splice(0).slice(1);
      notebook.model?.sharedModel.insertCells(
        notebook.widgets.indexOf(cell) + 2,
        rest.map(source => ({ cell_type: 'code', source })),
      );
    }
  }, panel);
}
