import { expect, test, vi } from 'vitest';

import type { RunSummary } from '../api/types';
import { RunFeed } from './feed';
import { type RunFilter, RunList } from './list';

vi.mock('@jupyterlab/services', () => ({}));

function run(second: number, status: RunSummary['status']): RunSummary {
  const created_at = `2027-01-01T00:00:0${second}Z`;
  return { id: `r${second}`, name: 'job', path: 'job.ipynb', status, created_at } as RunSummary;
}

function setUp(status: RunFilter['status']) {
  const feed = new RunFeed({ watchRuns: () => ({ isDisposed: false, dispose() {} }) });
  const answers: ((page: RunSummary[]) => void)[] = [];
  const list = new RunList({ list: () => new Promise(resolve => answers.push(resolve)) }, feed, {
    search: '',
    status,
  });
  const push = (changed: RunSummary) => feed.changed.emit({ type: 'run', run: changed, steps: {} });
  return { list, answers, push, shown: () => list.runs.map(each => `${each.id} ${each.status}`) };
}

test('a change that overtakes the listing is not undone by it', async () => {
  const { list, answers, push, shown } = setUp([]);
  const loading = list.reload();
  push(run(1, 'succeeded'));
  push(run(2, 'queued'));
  answers[0]?.([run(1, 'running')]);
  await loading;
  expect(shown()).toEqual(['r2 queued', 'r1 succeeded']);
});

test('the answer to an earlier filter is dropped, and runs leave when they stop matching', async () => {
  const { list, answers, push, shown } = setUp([]);
  const loading = [list.reload(), list.setFilter({ status: ['running'] })];
  answers[1]?.([run(2, 'running')]);
  answers[0]?.([run(1, 'failed')]);
  await Promise.all(loading);
  expect(shown()).toEqual(['r2 running']);
  push(run(2, 'succeeded'));
  expect(shown()).toEqual([]);
});

test('a run that is not listed causes no redraw', () => {
  const { list, push } = setUp(['running']);
  const redraw = vi.fn();
  list.changed.connect(redraw);
  push(run(1, 'queued'));
  expect(redraw).not.toHaveBeenCalled();
  push(run(1, 'running'));
  push(run(1, 'succeeded'));
  expect(redraw).toHaveBeenCalledTimes(2);
});
