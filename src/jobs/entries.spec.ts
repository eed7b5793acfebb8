import { expect, test } from 'vitest';

import { changeOf } from './entries';

test('a multi-line value keeps its line breaks, and a one-line value loses a trailing one', () => {
  const entries = [
    { name: 'key', value: 'BEGIN\nabcd\nEND\n' },
    { name: 'token', value: 'abcd\n' },
  ];
  expect(changeOf(entries)).toEqual({ key: 'BEGIN\nabcd\nEND\n', token: 'abcd' });
});

test('a name that is used twice is rejected', () => {
  const entries = [
    { name: 'token', value: '', stored: '' },
    { name: 'token ', value: 'abcd' },
  ];
  expect(() => changeOf(entries)).toThrow("'token' is used twice");
});
