/** How a run stands for a box, which may have many records: a fan-out, an included pipeline, a group. */
import { isActive } from '../api/client';
import type { Run, StepRun } from '../api/types';

/** Of the states in a box, the earliest here is the one that it shows. */
const PRECEDENCE: StepRun['status'][] = [
  'running',
  'failed',
  'interrupted',
  'stopped',
  'queued',
  'pending',
  'succeeded',
  'cached',
  'skipped',
];

export type Progress = Pick<
  StepRun,
  | 'status'
  | 'completed_cells'
  | 'total_cells'
  | 'started_at'
  | 'ended_at'
  | 'attempt'
  | 'reason'
  | 'kind'
> & {
  /** "37 of 100". Empty for a plain step. */
  items: string;
  error: string;
};

export function recordsByNode(run: Pick<Run, 'steps'> | null): Map<string, StepRun[]> {
  const byNode = new Map<string, StepRun[]>();
  for (const record of run?.steps ?? []) {
    const records = byNode.get(record.node) ?? [];
    records.push(record);
    byNode.set(record.node, records);
  }
  return byNode;
}

export function summarise(records: StepRun[]): Progress | null {
  const status = PRECEDENCE.find(each => records.some(record => record.status === each));
  const telling = records.find(record => record.status === status);
  if (!telling) {
    return null;
  }
  const unfinished = records.filter(record => isActive(record) || record.status === 'pending');
  const sum = (key: 'completed_cells' | 'total_cells') =>
    records.reduce((total, record) => total + record[key], 0);
  const times = (key: 'started_at' | 'ended_at') =>
    records.flatMap(record => record[key] ?? []).sort((a, b) => Date.parse(a) - Date.parse(b));
  const passed = records.filter(({ status }) => status === 'succeeded' || status === 'cached');
  const many = records.length > 1 || telling.name !== telling.node;
  const started_at = times('started_at')[0] ?? null;
  return {
    // Between two items of a fan-out, the box as a whole is still under way.
    status:
      unfinished.length && started_at && telling.status !== 'failed' ? 'running' : telling.status,
    completed_cells: sum('completed_cells'),
    total_cells: sum('total_cells'),
    started_at,
    ended_at: unfinished.length ? null : (times('ended_at').at(-1) ?? null),
    kind: telling.kind,
    attempt: telling.attempt,
    reason: telling.reason,
    items: many ? `${passed.length} of ${records.length}` : '',
    error: telling.error ? `${telling.error.name}: ${telling.error.message}` : '',
  };
}

/** Why each step that is out of date would run, by name. */
export function outOfDate(plan: Pick<Run, 'steps'> | null): Map<string, string> {
  const pending = plan?.steps.filter(({ status }) => status === 'pending') ?? [];
  return new Map(pending.reverse().map(({ node, reason }) => [node, reason ?? '']));
}
