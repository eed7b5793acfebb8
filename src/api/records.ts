/** The records of a run's steps. */
import type { Run, StepRun } from './types';

/** Gathers the changes of a stream. Ids never change, while a fan-out adds steps in the middle. */
export class StepRecords {
  private readonly byId = new Map<number, StepRun>();

  /** All the steps so far, in the order of the file. */
  update(changed: Record<string, StepRun>): StepRun[] {
    Object.values(changed).forEach(step => this.byId.set(step.id, step));
    return [...this.byId.values()].sort(({ order: a }, { order: b }) => {
      const differing = a.findIndex((place, depth) => place !== b[depth]);
      return differing < 0 ? a.length - b.length : (a[differing] ?? 0) - (b[differing] ?? -1);
    });
  }
}

export function firstFailure({ steps }: Pick<Run, 'steps'>): StepRun | undefined {
  return (
    steps.find(({ status, error }) => error && status === 'failed') ??
    steps.find(({ error }) => error)
  );
}

/** The step with this id, or else the first that failed. */
export function stepOrFailure(run: Run, id: number | undefined): StepRun | undefined {
  return run.steps.find(step => step.id === id) ?? firstFailure(run);
}

/** The step to show until the user chooses one. */
export function mostTelling(steps: StepRun[]): StepRun | undefined {
  return (
    firstFailure({ steps }) ??
    steps.find(({ status }) => status === 'running') ??
    steps.findLast(({ started_at }) => started_at) ??
    steps[0]
  );
}
