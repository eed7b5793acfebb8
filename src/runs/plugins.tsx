import { ILayoutRestorer, type JupyterFrontEndPlugin } from '@jupyterlab/application';
import {
  ICommandPalette,
  IToolbarWidgetRegistry,
  ReactWidget,
  WidgetTracker,
} from '@jupyterlab/apputils';
import { MessageLoop } from '@lumino/messaging';

import { stepOrFailure } from '../api/records';
import { Command } from '../commands';
import { IServices, type Services } from '../services';
import { commandAdder } from '../ui/commands';
import { confirm } from '../ui/dialog';
import { CANVAS_CLASS, currentPath, saveSources } from '../ui/documents';
import { railIcon } from '../ui/icons';
import { addRunCommand } from './commands';
import { clearFailures, goToFailedCell } from './failure';
import { RunList } from './list';
import { Notifier } from './notifications';
import { RunPageWidget } from './page/widget';
import { RunsTab } from './sidebar';
import { StatusButton } from './status';
import { ISidebarTabs, Sidebar, SidebarTabs } from './tabs';

export const runsPlugin: JupyterFrontEndPlugin<void> = {
  id: 'nbrail:runs',
  description: 'Follows runs, and stops, repeats and deletes them.',
  autoStart: true,
  requires: [IServices],
  activate: ({ commands }, { api, feed, documents }: Services) => {
    const notifier = new Notifier(api, commands);
    feed.started.connect((_, run) => {
      clearFailures(run);
      notifier.dismissFailureOf(run.target);
      notifier.follow(run.id);
    });

    addRunCommand(commands, Command.stopRun, 'Stop', id => api.change(id, { status: 'stopped' }));
    addRunCommand(commands, Command.runAgain, 'Run again', async id => {
      await saveSources(documents, await api.get(id));
      feed.announce(await api.runAgain(id));
    });
    addRunCommand(commands, Command.deleteRun, 'Delete', async id => {
      const title = `Delete this run of ${(await api.get(id)).name}?`;
      const body = 'Its executed notebooks and logs go with it. Files in your project stay.';
      return (await confirm(title, body, 'Delete')) && api.delete(id);
    });
    addRunCommand(commands, Command.goToCell, 'Go to cell', async (id, step) => {
      const failed = stepOrFailure(await api.get(id), step);
      return failed && goToFailedCell(failed, documents);
    });
  },
};

export const runPagesPlugin: JupyterFrontEndPlugin<void> = {
  id: 'nbrail:run-pages',
  description: "A run's page.",
  autoStart: true,
  requires: [IServices],
  optional: [ILayoutRestorer],
  activate: ({ commands, shell }, services: Services, restorer: ILayoutRestorer | null) => {
    const { feed, documents } = services;
    const pages = new WidgetTracker<RunPageWidget>({ namespace: 'nbrail-runs' });

    function open(id: string): RunPageWidget {
      let page = pages.find(({ runId }) => runId === id);
      if (!page) {
        page = new RunPageWidget(id, services);
        // Beside the source, so that both can be seen, and with any other run's page.
        const sibling = pages.currentWidget;
        const besideDocument = currentPath(shell, documents);
        shell.add(page, 'main', {
          ref: sibling?.id,
          mode: !sibling && besideDocument ? 'split-right' : 'tab-after',
        });
        void pages.add(page);
      }
      shell.activateById(page.id);
      return page;
    }

    addRunCommand(commands, Command.openRun, 'Show run', (id, step) => open(id).choose(step));
    feed.started.connect((_, run) => {
      if (
        shell.currentWidget?.hasClass(CANVAS_CLASS) &&
        (shell.currentWidget.title.dataset.target ?? currentPath(shell, documents)) === run.path
      ) {
        return; // The canvas shows its own runs.
      }
      // Edit, run, edit, run: each run takes the place of the last, rather than leaving a row of tabs.
      const outdated = pages.find(page => page.openedByItself && page.hasEndedRunOf(run.target));
      open(run.id).openedByItself = true;
      outdated?.dispose();
    });
    void restorer?.restore(pages, {
      command: Command.openRun,
      args: page => ({ id: page.runId }),
      name: page => page.runId,
    });
  },
};

export const sidebarPlugin: JupyterFrontEndPlugin<SidebarTabs> = {
  id: 'nbrail:sidebar',
  description: 'The sidebar, with the list of runs.',
  provides: ISidebarTabs,
  autoStart: true,
  requires: [IServices],
  optional: [ILayoutRestorer, ICommandPalette],
  activate: (
    { commands, shell },
    { api, feed }: Services,
    restorer: ILayoutRestorer | null,
    palette: ICommandPalette | null,
  ) => {
    const list = new RunList(api, feed, { search: '', status: [] });
    const tabs: SidebarTabs = new SidebarTabs(() => shell.activateById(sidebar.id));
    tabs.add('Runs', {
      command: Command.run,
      content: <RunsTab list={list} commands={commands} />,
    });
    const sidebar = ReactWidget.create(<Sidebar model={tabs} {...{ commands, api, feed }} />);
    sidebar.id = 'nbrail-sidebar';
    sidebar.addClass('nbrail-Sidebar');
    sidebar.title.icon = railIcon;
    sidebar.title.caption = 'Runs and Schedules';
    MessageLoop.installMessageHook(sidebar, (_, { type }) => {
      if (type === 'after-show' || type === 'after-hide') {
        tabs.update({ isVisible: type === 'after-show' });
      }
      return true;
    });
    shell.add(sidebar, 'left', { rank: 250 });
    restorer?.add(sidebar, sidebar.id);

    commandAdder(commands, palette)(Command.showRuns, 'Show Runs', () => tabs.open('Runs'));
    return tabs;
  },
};

export const statusPlugin: JupyterFrontEndPlugin<void> = {
  id: 'nbrail:status',
  description: 'The button at the top right that shows the run under way.',
  autoStart: true,
  requires: [IServices, IToolbarWidgetRegistry],
  activate: ({ commands }, { api, feed }: Services, toolbars: IToolbarWidgetRegistry) => {
    const active = new RunList(api, feed, { search: '', status: ['queued', 'running'] }, 1000);
    toolbars.addFactory('TopBar', 'nbrail-status', () =>
      ReactWidget.create(<StatusButton active={active} feed={feed} commands={commands} />),
    );
  },
};
