import { expect, test } from 'vitest';

import { parseJson, parseJsonValue } from './json';

test('parseJson keeps whole floats in values, and large integers everywhere', () => {
  const values = '{"rate":2.0,"nested":[{"a":1e+16}],"id":9007199254740993,"version":"1.20"}';
  const parsed = parseJson(`{"timeout":60.0,"params":${values}}`) as Record<string, unknown>;
  expect(parsed.timeout).toBe(60);
  expect(JSON.stringify(parsed.params)).toBe(values);
  expect(JSON.stringify(parseJsonValue(values))).toBe(values);
});
