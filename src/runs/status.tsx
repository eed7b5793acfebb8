import type { CommandRegistry } from '@lumino/commands';
import { useEffect, useState } from 'react';

import { isActive } from '../api/client';
import type { RunDeleted, RunSummary, RunUpdated } from '../api/types';
import { Command } from '../commands';
import { Elapsed, ProgressBar, StatusIcon } from '../ui/components';
import { progressOf } from '../ui/format';
import { useUpdates } from '../ui/hooks';
import type { RunFeed } from './feed';
import type { RunList } from './list';

interface StatusProps {
  active: RunList;
  feed: RunFeed;
  commands: CommandRegistry;
}

/** The run under way, or else the last one to end. */
export function StatusButton({ active, feed, commands }: StatusProps) {
  useUpdates(active.changed);
  const lastEnded = useLastEnded(feed);
  const run = active.runs.find(({ status }) => status === 'running') ?? active.runs[0] ?? lastEnded;
  if (!run) {
    return null;
  }
  const { done, total } = progressOf(run);
  const others = active.runs.length - 1;
  const open = () =>
    commands.execute(others > 0 ? Command.showRuns : Command.openRun, { id: run.id });
  return (
    <button
      className="nbrail-StatusButton"
      title={others > 0 ? 'Show all runs' : 'Show this run'}
      onClick={open}
    >
      <StatusIcon status={run.status} />
      <span className="nbrail-StatusButton-name">{run.name}</span>
      {isActive(run) && <ProgressBar of={run} />}
      {total > 0 && (
        <span>
          {done}/{total}
        </span>
      )}
      <Elapsed of={run} />
      {others > 0 && <span>+{others} more</span>}
    </button>
  );
}

function useLastEnded(feed: RunFeed): RunSummary | null {
  const [last, setLast] = useState<RunSummary | null>(null);
  useEffect(() => {
    function onChanged(_: RunFeed, { type, run }: RunUpdated | RunDeleted): void {
      setLast(shown => {
        if (type === 'deleted') {
          return shown?.id === run.id ? null : shown;
        }
        return run.ended_at && run.ended_at >= (shown?.ended_at ?? '') ? run : shown;
      });
    }
    feed.changed.connect(onChanged);
    return () => void feed.changed.disconnect(onChanged);
  }, [feed]);
  return last;
}
