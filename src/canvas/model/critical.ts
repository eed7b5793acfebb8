import type { StepRun } from '../../api/types';

/**
 * The records that set the length of a run: the last to end, the last to end before that one started, and so on.
 * It goes by time rather than by links, because a step waits for a free worker as well as for what it needs.
 */
export function criticalPath(records: StepRun[]): Set<StepRun> {
  const end = ({ ended_at }: StepRun) => (ended_at ? Date.parse(ended_at) : Number.MAX_VALUE);
  const path = new Set<StepRun>();
  let start = Infinity;
  for (const record of records.toReversed().sort((a, b) => end(b) - end(a))) {
    if (record.started_at && end(record) <= start) {
      path.add(record);
      start = Date.parse(record.started_at);
    }
  }
  return path;
}
