import { isActive } from '../../api/client';
import type { Run, StepRun } from '../../api/types';
import { Elapsed, StatusIcon } from '../../ui/components';
import { formatDuration } from '../../ui/format';
import { useNow } from '../../ui/hooks';
import { Listbox } from '../../ui/listbox';
import { criticalPath } from '../model/critical';
import { useSession } from './context';

export function Timeline({ run }: { run: Run }) {
  const { editor } = useSession();
  const now = useNow(isActive(run));
  const time = (moment: string | null) => (moment ? Date.parse(moment) : now);
  const started = run.steps
    .filter(step => step.started_at)
    .sort((a, b) => time(a.started_at) - time(b.started_at));
  if (!started[0]) {
    return <p className="nbrail-Empty">No step has started in this run.</p>;
  }
  const critical = criticalPath(started);
  const start = time(started[0].started_at);
  const length = Math.max(1, ...started.map(step => time(step.ended_at) - start));
  const share = (milliseconds: number) => `${(100 * Math.max(0, milliseconds)) / length}%`;
  const row = (step: StepRun) => (
    <>
      <StatusIcon status={step.status} />
      <span className="nbrail-Clipped">{step.name}</span>
      <span className="nbrail-Timeline-mark">{critical.has(step) && 'critical'}</span>
      <span>
        <span
          className="nbrail-Timeline-bar"
          data-status={step.status}
          data-critical={critical.has(step) || undefined}
          style={{
            marginLeft: share(time(step.started_at) - start),
            width: share(time(step.ended_at) - time(step.started_at)),
          }}
        />
      </span>
      <Elapsed of={step} />
    </>
  );
  return (
    <div className="nbrail-Timeline">
      <div className="nbrail-Timeline-axis nbrail-Hint">
        <span title="The chain of steps that set the length of the run">
          Solid: the critical path
        </span>
        <span>
          <span>0</span>
          <span>{formatDuration(length / 2000)}</span>
          <span>{formatDuration(length / 1000)}</span>
        </span>
      </div>
      <Listbox
        label="Timeline"
        className="nbrail-Timeline-rows"
        items={started}
        rowHeight={24}
        chosen={started.findIndex(({ id }) => id === editor.record)}
        onChoose={step => editor.revealRecord(step)}
      >
        {row}
      </Listbox>
    </div>
  );
}
