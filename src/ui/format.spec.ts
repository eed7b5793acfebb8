import { expect, test } from 'vitest';

import { formatClock, formatDuration } from './format';

test('durations round into the next unit', () => {
  expect([0.0124, 0.9999, 9.97, 59.7, 3599.8].map(formatDuration)).toEqual([
    '12 ms',
    '1.0 s',
    '10 s',
    '1 min 0 s',
    '1 h 0 min',
  ]);
  expect([5.9, 61, 3661].map(formatClock)).toEqual(['0:05', '1:01', '1:01:01']);
});
