import type { StepRun } from '../../api/types';
import { Elapsed, ProgressBar, StatusIcon } from '../../ui/components';
import { formatProgress, formatStatus, formatValues } from '../../ui/format';
import { Listbox } from '../../ui/listbox';

interface ListProps {
  steps: StepRun[];
  chosen: StepRun;
  /** Whether the page made that choice. */
  following?: boolean;
  onChoose: (id: number) => void;
}

export function StepList({ steps, chosen, following, onChoose }: ListProps) {
  return (
    <Listbox
      label="Steps"
      className="nbrail-StepList"
      items={steps}
      rowHeight={30}
      chosen={steps.indexOf(chosen)}
      following={following}
      onChoose={({ id }) => onChoose(id)}
    >
      {step => (
        <>
          <StatusIcon status={step.status} />
          <strong className="nbrail-Clipped" title={step.label ?? step.name}>
            {step.name}
          </strong>
          <span className="nbrail-StepList-remark" title={remark(step)}>
            {step.status === 'running' && step.total_cells > 0 && <ProgressBar of={step} />}
            <span className="nbrail-Clipped">{remark(step)}</span>
          </span>
          {step.started_at && <Elapsed of={step} />}
        </>
      )}
    </Listbox>
  );
}

function remark(step: StepRun): string {
  const { status, error, reason, attempt, returns } = step;
  const parts = [
    status === 'running' ? formatProgress(step) : status !== 'succeeded' && formatStatus(status),
    attempt > 1 && `attempt ${attempt}`,
    error && `${error.name}: ${error.message}`,
    formatValues(returns).join(', '),
    reason,
  ];
  return parts.filter(Boolean).join(' · ');
}
