import { expect, test } from 'vitest';

import { appendToLog, EMPTY_LOG, LOG_TAIL } from './log';

const logOf = (...texts: string[]) =>
  texts.reduce((log, text) => appendToLog(log, { text, start: 0 }), EMPTY_LOG);

test('a redrawn line shows its latest state', () => {
  expect(logOf('a\n\r10%', '\r50%\r', '99%\r\nb\r', '\n').text).toBe('a\n99%\r\nb\r\n');
});

test('only the tail is kept, and the log knows', () => {
  expect(logOf('a\n'.repeat(LOG_TAIL), 'end')).toMatchObject({
    cut: true,
    text: expect.stringMatching(/end$/),
  });
  expect(logOf('a\n'.repeat(LOG_TAIL)).text).toHaveLength(LOG_TAIL);
  expect(appendToLog(EMPTY_LOG, { text: 'late', start: 9 }).cut).toBe(true);
});
