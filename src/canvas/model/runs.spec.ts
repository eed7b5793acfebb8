import { expect, test, vi } from 'vitest';

import type { StepRun } from '../../api/types';
import { summarise } from '../../graph/progress';
import { criticalPath } from './critical';
import { EMPTY_DOCUMENT, newStep } from './items';
import { suggestLinks } from './lineage';

vi.mock('@jupyterlab/services', () => ({}));

function record(name: string, fields: Partial<StepRun>, [start, end]: number[] = []): StepRun {
  const time = (second?: number) =>
    second === undefined ? null : new Date(1000 * second).toISOString();
  const usual = { node: name.replace(/\[.*/, ''), path: `${name}.py`, reads: [], writes: [] };
  return { name, started_at: time(start), ended_at: time(end), ...usual, ...fields } as StepRun;
}

test('a fan-out is under way until its last item ends', () => {
  const done = record('fit[1]', { status: 'succeeded' }, [0, 1]);
  expect(summarise([done, record('fit[2]', { status: 'queued' })])).toMatchObject({
    status: 'running',
    items: '1 of 2',
    ended_at: null,
  });
  expect(summarise([done, record('fit[2]', { status: 'failed' }, [1, 2])])).toMatchObject({
    status: 'failed',
    items: '1 of 2',
  });
});

test('the critical path leaves out what ran alongside', () => {
  const times = { load: [0, 1], quick: [1, 2], slow: [1, 5], reused: [], report: [5] };
  const path = criticalPath(Object.entries(times).map(([name, span]) => record(name, {}, span)));
  expect([...path].map(({ name }) => name)).toEqual(['report', 'slow', 'load']);
});

test('a link is suggested only where nothing orders a writer and its reader', () => {
  const steps = [newStep({ id: 'a' }), newStep({ id: 'b', needs: ['a'] }), newStep({ id: 'c' })];
  const records = [
    record('a', { writes: ['data.csv', 'log'] }),
    record('b', { reads: ['data.csv'], writes: ['log'] }),
    record('c', { path: 'sub/c.py', reads: ['../data.csv', '../log'] }),
  ];
  const found = suggestLinks({ ...EMPTY_DOCUMENT, steps }, { steps: records, missing_links: [] });
  expect(found.map(({ pair }) => pair)).toEqual([['a', 'c']]);
});
