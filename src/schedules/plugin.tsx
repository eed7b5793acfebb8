import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette, Notification } from '@jupyterlab/apputils';

import type { ScheduleState } from '../api/types';
import { Command } from '../commands';
import { RunDraft } from '../run/draft';
import type { KedroChoices } from '../run/kedro';
import { targetOf } from '../run/target';
import { ISidebarTabs, type SidebarTabs } from '../runs/tabs';
import { IServices, type Services } from '../services';
import { type Args, commandAdder } from '../ui/commands';
import { confirm } from '../ui/dialog';
import { SchedulesApi } from './api';
import { scheduleIcon } from './icons';
import { ScheduleList } from './list';
import { SchedulesTab } from './tab';

const dialogs = () => import('./dialogs');
const scheduleIn = (args: Args) => args.schedule as unknown as ScheduleState;

export const schedulesPlugin: JupyterFrontEndPlugin<void> = {
  id: 'nbrail:schedules',
  description: 'Schedules, and deployed versions.',
  autoStart: true,
  requires: [IServices, ISidebarTabs],
  optional: [ICommandPalette],
  activate: (
    { commands },
    services: Services,
    tabs: SidebarTabs,
    palette: ICommandPalette | null,
  ) => {
    const { feed } = services;
    const api = new SchedulesApi(services.api);
    tabs.add('Schedules', {
      command: Command.schedule,
      content: <SchedulesTab list={new ScheduleList(api, feed)} commands={commands} />,
    });
    const draftOf = async (args: Args) =>
      new RunDraft(await targetOf(args, services), services, args.kedro as KedroChoices);

    const add = commandAdder(commands, palette);
    add(
      Command.schedule,
      'Schedule…',
      async args =>
        (await (await dialogs()).editSchedule(await draftOf(args), api)) && tabs.open('Schedules'),
      { icon: scheduleIcon, caption: 'Run by the clock, as files arrive, or after another target' },
    );
    add(Command.showSchedules, 'Show Schedules', () => tabs.open('Schedules'));
    add(Command.deploy, 'Deploy…', async args =>
      (await dialogs()).askToDeploy(await draftOf(args), api, feed),
    );
    add(Command.showVersions, 'Versions and Downloads…', async args =>
      (await dialogs()).showVersions(await targetOf(args, services), api),
    );

    const addForRow = commandAdder(commands);
    addForRow(Command.editSchedule, 'Edit…', async args =>
      (await dialogs()).editSchedule(await draftOf(args), api, scheduleIn(args)),
    );
    addForRow(Command.toggleSchedule, 'Pause or Resume', args =>
      api.pause(scheduleIn(args).id, !scheduleIn(args).paused),
    );
    addForRow(Command.runScheduleNow, 'Run Now', async args => {
      const { run } = await api.runNow(scheduleIn(args).id);
      return run
        ? feed.announce(await services.api.get(run))
        : Notification.info('It will start once the run under way has ended.', { autoClose: 5000 });
    });
    addForRow(
      Command.backfill,
      'Backfill…',
      async args => (await dialogs()).askToBackfill(scheduleIn(args), api),
      { isEnabled: args => Boolean(scheduleIn(args)?.cron) },
    );
    addForRow(Command.removeSchedule, 'Remove…', async args => {
      const { id, name } = scheduleIn(args);
      const body = 'Its runs stay in the history.';
      return (await confirm(`Remove the schedule ${name}?`, body, 'Remove')) && api.remove(id);
    });
  },
};
