/** What a canvas shows of its run. */
import type { CommandRegistry } from '@lumino/commands';
import type { ReactNode } from 'react';

import type { Run, StepRun } from '../api/types';
import { Command } from '../commands';
import { StepHeading, StepView } from '../runs/page/step';
import type { Services } from '../services';
import { Elapsed, StatusIcon } from '../ui/components';
import { formatProgress, formatStatus } from '../ui/format';

export function RunFacts({ run, commands }: { run: Run; commands: CommandRegistry }) {
  return (
    <p className="nbrail-RunPage-facts">
      <StatusIcon status={run.status} />
      <strong role="status">{formatStatus(run.status)}</strong>
      <span>{formatProgress(run)}</span>
      <Elapsed of={run} />
      <button
        className="nbrail-Link"
        onClick={() => commands.execute(Command.openRun, { id: run.id })}
      >
        Open run
      </button>
    </p>
  );
}

interface ResultsProps {
  run: Run;
  step: StepRun;
  services: Services;
  children?: ReactNode;
}

export function StepResults({ children, ...props }: ResultsProps) {
  return (
    <div className="nbrail-StepPane">
      {children}
      <StepHeading {...props} />
      <StepView key={`${props.run.id} ${props.step.id}`} first="Summary" {...props} />
    </div>
  );
}
