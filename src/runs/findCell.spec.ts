import { expect, test } from 'vitest';

import { findCell } from './findCell';

const cells = ['new', 'same', 'same', 'edited'].map((source, index) => ({
  id: `c${index}`,
  source,
}));

test.each([
  ['by id, wherever it has moved', { cell: 1, cell_id: 'c3', source: 'old' }, 3],
  ['by place, among cells that read alike', { cell: 3, cell_id: null, source: 'same' }, 2],
  ['by source, when it has moved and has no id', { cell: 1, cell_id: null, source: 'edited' }, 3],
  ['by place, when it is edited and has no id', { cell: 4, cell_id: null, source: 'old' }, 3],
  ['not at all, when it is deleted', { cell: 1, cell_id: 'gone', source: 'old' }, -1],
])('the failed cell is found %s', (_, error, index) => {
  expect(findCell(cells, error)).toBe(index);
});
