import type { JupyterFrontEnd, JupyterFrontEndPlugin } from '@jupyterlab/application';
import { IEditorLanguageRegistry } from '@jupyterlab/codemirror';
import { IDocumentManager } from '@jupyterlab/docmanager';
import { IDefaultFileBrowser } from '@jupyterlab/filebrowser';
import { IRenderMimeRegistry } from '@jupyterlab/rendermime';
import type { CommandRegistry } from '@lumino/commands';
import { Token } from '@lumino/coreutils';

import { Api } from './api/client';
import { RunFeed } from './runs/feed';

/** What most features need from the server and from JupyterLab. */
export interface Services {
  api: Api;
  /** Announce a run that you start, so that the user sees it through. */
  feed: RunFeed;
  commands: CommandRegistry;
  shell: JupyterFrontEnd.IShell;
  documents: IDocumentManager;
  rendermime: IRenderMimeRegistry;
  languages: IEditorLanguageRegistry;
  browser: IDefaultFileBrowser | null;
}

export const IServices = new Token<Services>(
  'nbrail:IServices',
  'Calls the nbrail server extension, and tells of changes to all runs.',
);

export const servicesPlugin: JupyterFrontEndPlugin<Services> = {
  id: 'nbrail:api',
  description: 'The client of the server extension, and the feed of runs.',
  provides: IServices,
  requires: [IDocumentManager, IRenderMimeRegistry, IEditorLanguageRegistry],
  optional: [IDefaultFileBrowser],
  activate: (
    { commands, shell, serviceManager },
    documents: IDocumentManager,
    rendermime: IRenderMimeRegistry,
    languages: IEditorLanguageRegistry,
    browser: IDefaultFileBrowser | null,
  ) => {
    const api = new Api(serviceManager.serverSettings);
    const feed = new RunFeed(api);
    return { api, feed, commands, shell, documents, rendermime, languages, browser };
  },
};
