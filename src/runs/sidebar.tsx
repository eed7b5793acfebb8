import {
  closeIcon,
  deleteIcon,
  HTMLSelect,
  InputGroup,
  refreshIcon,
  searchIcon,
  stopIcon,
} from '@jupyterlab/ui-components';
import type { CommandRegistry } from '@lumino/commands';
import { type KeyboardEvent, memo, useEffect, useState } from 'react';

import { isActive } from '../api/client';
import type { RunSummary } from '../api/types';
import { Command } from '../commands';
import { Held } from '../debugging/remedies';
import { EngineLink } from '../engines/link';
import { Action, Elapsed, Problem, ProgressBar, StatusIcon } from '../ui/components';
import { formatMoment, formatProgress, formatValues } from '../ui/format';
import { useUpdates } from '../ui/hooks';
import { compareIcon } from '../ui/icons';
import type { RunFilter, RunList } from './list';

const STATUS_FILTERS: Record<string, RunFilter['status']> = {
  All: [],
  Active: ['queued', 'running'],
  Succeeded: ['succeeded'],
  Failed: ['failed', 'interrupted'],
  Stopped: ['stopped'],
};

export function RunsTab({ list, commands }: { list: RunList; commands: CommandRegistry }) {
  useUpdates(list.changed);
  useEffect(() => void list.reload(), [list]);
  const filtered = Boolean(list.filter.search || list.filter.status.length);
  const [compared, setCompared] = useState<RunSummary | null>(null);
  return (
    <>
      <div className="nbrail-Sidebar-filter">
        <InputGroup
          type="search"
          placeholder="Filter"
          aria-label="Filter runs by name"
          rightIcon={searchIcon}
          value={list.filter.search}
          onChange={event => list.setFilter({ search: event.target.value })}
        />
        <HTMLSelect
          aria-label="Filter runs by state"
          options={Object.keys(STATUS_FILTERS)}
          value={Object.keys(STATUS_FILTERS).find(
            name => STATUS_FILTERS[name] === list.filter.status,
          )}
          onChange={event => list.setFilter({ status: STATUS_FILTERS[event.target.value] })}
        />
      </div>
      {list.problem && <Problem>{list.problem}</Problem>}
      {compared && (
        <div className="nbrail-Choosing" role="status">
          Choose a run to compare with {compared.name}
          <Action compact label="Cancel" icon={closeIcon} onClick={() => setCompared(null)} />
        </div>
      )}
      <div className="nbrail-Sidebar-runs">
        <ul aria-label="Runs" onKeyDown={moveFocus}>
          {list.runs.map(run => (
            <RunRow
              key={run.id}
              run={run}
              commands={commands}
              compared={compared}
              onCompare={setCompared}
            />
          ))}
        </ul>
        {list.hasMore && <Action label="Show older runs" onClick={() => list.loadMore()} />}
        {list.loaded && !list.runs.length && (
          <p className="nbrail-Empty">
            {filtered ? 'No run matches.' : 'No runs yet. Open a notebook and choose Jobs → Run…'}
          </p>
        )}
      </div>
    </>
  );
}

interface RowProps {
  run: RunSummary;
  commands: CommandRegistry;
  /** The first of two runs to compare, while the user chooses the second. */
  compared: RunSummary | null;
  onCompare: (run: RunSummary | null) => void;
}

const RunRow = memo(function RunRow({ run, commands, compared, onCompare }: RowProps) {
  function compare(): void {
    onCompare(compared ? null : run);
    if (compared && compared.id !== run.id) {
      const inOrder = Date.parse(compared.created_at) < Date.parse(run.created_at);
      const [earlier, later] = inOrder ? [compared, run] : [run, compared];
      void commands.execute(Command.compareRuns, { id: later.id, other: earlier.id });
    }
  }
  const perform = (command: string) => () => commands.execute(command, { id: run.id });
  return (
    <li className="nbrail-RunRow">
      <button
        className="nbrail-RunRow-open"
        title={[run.path, ...formatValues(run.params)].join('\n')}
        onClick={compared ? compare : perform(Command.openRun)}
      >
        <StatusIcon status={run.status} />
        <span className="nbrail-RunRow-name">{run.name}</span>
        <span className="nbrail-RunRow-facts">
          <span>{formatMoment(run.created_at)}</span>
          <span>{formatProgress(run).replace(' of ', '/')}</span>
          {run.origin?.schedule && <span>scheduled</span>}
          {run.origin?.version && <span>v{run.origin.version}</span>}
          {run.engine && <span>{run.engine}</span>}
          {run.resumed_from && <span>resumed</span>}
          <Elapsed of={run} />
        </span>
        {isActive(run) && <ProgressBar of={run} />}
      </button>
      <Held run={run} commands={commands} />
      <span className="nbrail-RunRow-actions">
        <EngineLink compact run={run} />
        {isActive(run) ? (
          <Action compact label="Stop" icon={stopIcon} onClick={perform(Command.stopRun)} />
        ) : (
          <>
            <Action
              compact
              label="Run again"
              icon={refreshIcon}
              onClick={perform(Command.runAgain)}
            />
            <Action
              compact
              label="Compare"
              icon={compareIcon}
              pressed={compared?.id === run.id}
              onClick={compare}
            />
            <Action compact label="Delete" icon={deleteIcon} onClick={perform(Command.deleteRun)} />
          </>
        )}
      </span>
    </li>
  );
});

function moveFocus(event: KeyboardEvent): void {
  const row = (event.target as Element).closest('li');
  const next = { ArrowDown: row?.nextElementSibling, ArrowUp: row?.previousElementSibling }[
    event.key
  ];
  if (next) {
    event.preventDefault();
    next.querySelector('button')?.focus();
  }
}
