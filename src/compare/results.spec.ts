import { expect, test } from 'vitest';

import type { StepRun } from '../api/types';
import { columnsOf, sortedBy, toCsv } from './results';

const item = (name: string, given: unknown, score?: unknown) =>
  ({
    name,
    status: 'succeeded',
    item: { given },
    returns: score === undefined ? {} : { score },
  }) as unknown as StepRun;

test('numbers sort as numbers, and missing values come last', () => {
  const items = [item('a', 1, 0.25), item('b', 2), item('c', 3, -3), item('d', 4, 0.3)];
  const score = columnsOf(items)[3]!;
  const order = (descending: boolean) => sortedBy(items, score, descending).map(({ name }) => name);
  expect([order(false).join(''), order(true).join('')]).toEqual(['cadb', 'dacb']);
});

test('a spreadsheet finds no formula in the CSV', () => {
  const items = [item('a', '=1+1', -2), item('b', ' @x', [1, 2]), item('c', 'say "hi"\n', null)];
  expect(toCsv(items, columnsOf(items)).split('\r\n')).toEqual([
    '\ufeffStep,State,given,score',
    "a,succeeded,'=1+1,-2",
    'b,succeeded,\' @x,"[1,2]"',
    'c,succeeded,"say ""hi""\n",',
    '',
  ]);
});
