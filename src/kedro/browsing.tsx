import { ReactWidget } from '@jupyterlab/apputils';
import type { IDocumentManager } from '@jupyterlab/docmanager';
import type { FileBrowser } from '@jupyterlab/filebrowser';
import type { CommandRegistry } from '@lumino/commands';

import { Command } from '../commands';
import { Action } from '../ui/components';
import { pipelineIcon } from '../ui/icons';
import { marksProject, PROJECT_FILE } from './projects';

/** Shows a button above the file browser's list while it is in a project's own folder. */
export function offerCanvas(
  browser: FileBrowser,
  documents: IDocumentManager,
  commands: CommandRegistry,
): void {
  const offer = ReactWidget.create(
    <Action
      label="Open Kedro Canvas"
      icon={pipelineIcon}
      onClick={() => commands.execute(Command.openKedroCanvas)}
    />,
  );
  offer.addClass('nbrail-KedroOffer');
  offer.hide();
  browser.header.addWidget(offer);
  let looked = '';
  async function look(): Promise<void> {
    const file = [...browser.model.items()].find(({ name }) => name === PROJECT_FILE);
    const state = `${file?.path} ${file?.last_modified}`;
    if (state !== looked) {
      looked = state;
      const found = file !== undefined && (await marksProject(documents, file.path));
      if (state === looked) {
        offer.setHidden(!found);
      }
    }
  }
  browser.model.refreshed.connect(look);
  void look();
}
