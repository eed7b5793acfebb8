import { expect, test } from 'vitest';

import { StepRecords } from './records';
import type { StepRun } from './types';

const step = (id: number, name: string, ...order: number[]) => ({ id, name, order }) as StepRun;

test('steps go by id, and come out in the order of the file', () => {
  const records = new StepRecords();
  records.update({ 0: step(0, 'train', 2), 1: step(1, 'report', 10) });
  const steps = records.update({
    0: step(0, 'train[a]', 2, 0),
    2: step(2, 'train[k]', 2, 10),
    3: step(3, 'train[c]', 2, 2),
  });
  expect(steps.map(({ name }) => name)).toEqual(['train[a]', 'train[c]', 'train[k]', 'report']);
});
