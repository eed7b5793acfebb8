import { ellipsesIcon, InputGroup, runIcon, searchIcon } from '@jupyterlab/ui-components';
import type { CommandRegistry } from '@lumino/commands';
import type { ReadonlyJSONObject } from '@lumino/coreutils';
import { useEffect } from 'react';

import type { ScheduleState, Tick } from '../api/types';
import { Command } from '../commands';
import { Action, Notices, Problem } from '../ui/components';
import { capitalise, formatMoment } from '../ui/format';
import { useUpdates } from '../ui/hooks';
import { beneath, openMenu, SEPARATOR } from '../ui/menu';
import { pauseIcon } from './icons';
import type { ScheduleList } from './list';

const MENU = [
  ...[Command.runScheduleNow, Command.backfill, SEPARATOR],
  ...[Command.editSchedule, Command.showVersions, SEPARATOR, Command.removeSchedule],
];

export function SchedulesTab({
  list,
  commands,
}: {
  list: ScheduleList;
  commands: CommandRegistry;
}) {
  useUpdates(list.changed);
  useEffect(() => {
    list.show(true);
    return () => list.show(false);
  }, [list]);
  return (
    <>
      <div className="nbrail-Sidebar-filter">
        <InputGroup
          type="search"
          placeholder="Filter"
          aria-label="Filter schedules by name"
          rightIcon={searchIcon}
          value={list.search}
          onChange={event => list.setSearch(event.target.value)}
        />
      </div>
      {list.problem && <Problem>{list.problem}</Problem>}
      <div className="nbrail-Sidebar-runs">
        <ul aria-label="Schedules">
          {list.schedules?.map(schedule => (
            <ScheduleRow key={schedule.id} schedule={schedule} commands={commands} />
          ))}
        </ul>
        {list.hasMore && <Action label="Show more" onClick={() => list.loadMore()} />}
        {list.schedules?.length === 0 && (
          <p className="nbrail-Empty">
            {list.search
              ? 'No schedule matches.'
              : 'No schedules yet. Open a notebook and choose Jobs → Schedule…'}
          </p>
        )}
      </div>
    </>
  );
}

function ScheduleRow({
  schedule,
  commands,
}: {
  schedule: ScheduleState;
  commands: CommandRegistry;
}) {
  const { name, paused, next_at, ticks, request } = schedule;
  const args = { schedule, target: request.target } as unknown as ReadonlyJSONObject;
  const latest = ticks.at(-1);
  return (
    <li className="nbrail-ScheduleRow" data-paused={paused}>
      <button
        className="nbrail-Plain nbrail-Clipped nbrail-ScheduleRow-name"
        title={`Edit the schedule of ${request.target}`}
        onClick={() => commands.execute(Command.editSchedule, args)}
      >
        {name}
      </button>
      <span className="nbrail-ScheduleRow-actions">
        <Action
          compact
          label={paused ? 'Resume' : 'Pause'}
          icon={paused ? runIcon : pauseIcon}
          onClick={() => commands.execute(Command.toggleSchedule, args)}
        />
        <Action
          compact
          label="More"
          icon={ellipsesIcon}
          onClick={({ currentTarget }) => openMenu(commands, MENU, beneath(currentTarget), args)}
        />
      </span>
      <span
        className="nbrail-Hint"
        title={schedule.cron ? `${schedule.cron} in ${schedule.timezone}` : ''}
      >
        {schedule.when}
        {schedule.cron && !isLocal(schedule.timezone) && ` (${schedule.timezone})`}
      </span>
      <span className="nbrail-RunRow-facts">
        {paused ? <strong>Paused</strong> : next_at && <span>Next {formatMoment(next_at)}</span>}
        <span>{sourceOf(schedule)}</span>
      </span>
      {latest && (
        <span className="nbrail-Ticks" role="group" aria-label="Recent results">
          {ticks.map(tick => (
            <TickMark key={tick.key} tick={tick} commands={commands} />
          ))}
        </span>
      )}
      <Notices notices={[...schedule.notices, ...(latest?.notes ?? [])]} />
    </li>
  );
}

function TickMark({ tick, commands }: { tick: Tick; commands: CommandRegistry }) {
  const label = [`${capitalise(tick.status)}, ${formatMoment(tick.time)}`, ...tick.notes].join(
    '\n',
  );
  return (
    <button
      className="nbrail-Tick"
      data-status={tick.status === 'refused' ? 'failed' : tick.status}
      title={label}
      aria-label={label}
      aria-disabled={!tick.run}
      onClick={() => tick.run && commands.execute(Command.openRun, { id: tick.run })}
    />
  );
}

function sourceOf({ definition, deployed, version }: ScheduleState): string {
  return definition ? 'Staged copy' : deployed ? `Version ${version}` : 'Working files';
}

function isLocal(timezone: string): boolean {
  return timezone === Intl.DateTimeFormat().resolvedOptions().timeZone;
}
