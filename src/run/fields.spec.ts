import { expect, test } from 'vitest';

import type { Parameter } from '../api/types';
import { getOverrides } from './fields';

function buildParameter(name: string, type: Parameter['type'], defaultText: string): Parameter {
  const blank = { default: null, expression: null, nullable: false, help: '' };
  return { ...blank, name, type, default_text: defaultText };
}

test('getOverrides sends each edited field as it was typed', () => {
  const parameters = [
    buildParameter('zip', 'string', '001'),
    buildParameter('label', 'string', 'x'),
    buildParameter('same', 'integer', '1'),
    buildParameter('cleared', 'integer', '1'),
    buildParameter('derived', 'string', ''),
    buildParameter('big', 'integer', '1'),
    buildParameter('unedited', 'integer', '1'),
  ];
  const edits = {
    zip: '007',
    label: '',
    same: '1',
    cleared: '',
    derived: '',
    big: '9007199254740993',
    undeclared: '1',
  };
  expect(getOverrides(parameters, new Map(Object.entries(edits)))).toEqual({
    zip: '007',
    label: '',
    same: '1',
    big: '9007199254740993',
  });
});
