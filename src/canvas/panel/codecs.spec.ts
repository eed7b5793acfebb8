import { expect, test } from 'vitest';

import { AS_TEXT, mapOf, parametersLike, recordsWith } from './codecs';

test('parametersLike passes defaults on as text, without parsing them', () => {
  const rows = ['2.0', '"1.20"', 'False', ''].map((text, index) => [`p${index}`, text, '']);
  const { show, parse } = parametersLike([]);
  expect(parse(rows).map(parameter => parameter.default)).toEqual(['2.0', '"1.20"', 'False', null]);
  expect(show(parse(rows))).toEqual(rows);
});

test('rows that would lose a value are refused', () => {
  const { parse } = mapOf(AS_TEXT);
  expect(() => parse([['', 'secret']])).toThrow('needs a name');
  expect(() =>
    parse([
      ['A', '1'],
      ['A ', '2'],
    ]),
  ).toThrow('A is there twice');
});

test("Elyra's records keep keys that have no column", () => {
  const before = [{ key: 'team', other: 1 }];
  const { show, parse } = recordsWith(['key', 'value'], before);
  expect(parse([...show(before), ['tier', 'gold']])).toEqual([
    ...before,
    { key: 'tier', value: 'gold' },
  ]);
});
