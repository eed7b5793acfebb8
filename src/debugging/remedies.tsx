import type { CommandRegistry } from '@lumino/commands';

import { isActive } from '../api/client';
import type { Run, RunSummary, StepRun } from '../api/types';
import { Command } from '../commands';
import { Action } from '../ui/components';
import { formatBytes, formatMoment, plural } from '../ui/format';

interface RemediesProps {
  run: Run;
  step: StepRun;
  commands: CommandRegistry;
}

/** What the user can do about a step that failed. */
export function Remedies({ run, step, commands }: RemediesProps) {
  const perform = (command: string) => () =>
    commands.execute(command, { id: run.id, step: step.id });
  const held = run.holds.some(hold => hold.step === step.id);
  const cell = step.kind === 'notebook' && step.error?.cell;
  return (
    <div className="nbrail-Remedies">
      {held && <Action primary label="Debug here" onClick={perform(Command.debugStep)} />}
      {cell && (
        <Action primary={!held} label={`Go to cell ${cell}`} onClick={perform(Command.goToCell)} />
      )}
      {step.kedro_node && (
        <Action primary={!held} label="Open as notebook" onClick={perform(Command.openKedroNode)} />
      )}
      {!held && step.in_kernel && step.started_at && (
        <Action label="Reproduce" onClick={perform(Command.reproduceStep)} />
      )}
      {!isActive(run) && (
        <>
          <Action label="Resume" onClick={perform(Command.resumeRun)} />
          <Action label="Compare with last success" onClick={perform(Command.compareRuns)} />
        </>
      )}
      {run.origin?.version && (
        <span className="nbrail-Hint">
          This ran version {run.origin.version}. Deploy a fix to its code before you resume.
        </span>
      )}
    </div>
  );
}

/** Says that a run's kernels are kept, and lets go of them. */
export function Held({ run, commands }: { run: RunSummary; commands: CommandRegistry }) {
  const [first, count] = [run.holds[0], run.holds.length];
  if (!first) {
    return null;
  }
  const memory = run.holds.reduce((sum, hold) => sum + hold.memory, 0);
  return (
    <div className="nbrail-Held" title={`Until ${formatMoment(first.until)}`}>
      <span className="nbrail-Clipped">
        {count === 1 ? 'Kernel' : plural(count, 'kernel')} held · {formatBytes(memory)}
      </span>
      <Action
        label="Release"
        onClick={() => commands.execute(Command.releaseRun, { id: run.id })}
      />
    </div>
  );
}
