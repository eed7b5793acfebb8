import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { MainAreaWidget, ReactWidget } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';

import { Command } from '../commands';
import { addRunCommand } from '../runs/commands';
import { IServices, type Services } from '../services';
import { compareIcon, historyIcon } from '../ui/icons';

export const comparePlugin: JupyterFrontEndPlugin<void> = {
  id: 'nbrail:compare',
  description: "Two runs side by side, and a target's runs over time.",
  autoStart: true,
  requires: [IServices],
  activate: ({ commands, shell }, { api, feed, rendermime, languages }: Services) => {
    const renderers = { rendermime, languages, language: 'python' };
    const openRun = (id: string) => commands.execute(Command.openRun, { id });

    function show(id: string, label: string, icon: typeof compareIcon, page: JSX.Element): void {
      if (![...shell.widgets('main')].some(widget => widget.id === id)) {
        const widget = new MainAreaWidget({ content: ReactWidget.create(page) });
        widget.id = id;
        widget.content.addClass('nbrail-Report');
        Object.assign(widget.title, { label, icon });
        shell.add(widget, 'main');
      }
      shell.activateById(id);
    }

    addRunCommand(commands, Command.compareRuns, 'Compare', async (id, _, other) => {
      const { ComparisonPage } = await import('./comparison');
      const comparison = await api.compare(id, other);
      show(
        `nbrail-compare-${comparison.first.id}-${id}`,
        `Compare: ${comparison.second.name}`,
        compareIcon,
        <ComparisonPage comparison={comparison} renderers={renderers} onOpen={openRun} />,
      );
    });
    addRunCommand(commands, Command.showHistory, 'History', async id => {
      const { HistoryPage } = await import('./history');
      const path = (await api.get(id)).path ?? '';
      show(
        `nbrail-history-${encodeURIComponent(path)}`,
        `History: ${PathExt.basename(path)}`,
        historyIcon,
        <HistoryPage path={path} api={api} feed={feed} onOpen={openRun} />,
      );
    });
  },
};
