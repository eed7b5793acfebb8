import type { StepRun } from '../api/types';
import { Elapsed } from '../ui/components';

/** Where a node's time went: loading, its function, and saving. */
export function Phases({ step }: { step: StepRun }) {
  return (
    <ul className="nbrail-Phases" aria-label="Phases">
      {step.phases.map(phase => (
        <li key={phase.name}>
          <span className="nbrail-Clipped">{phase.name}</span>
          <Elapsed of={{ ...phase, status: phase.ended_at ? 'succeeded' : step.status }} />
        </li>
      ))}
    </ul>
  );
}
