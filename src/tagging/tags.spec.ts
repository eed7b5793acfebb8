import { expect, test } from 'vitest';

import {
  type Cell,
  runningNumbers,
  toggleJobCells,
  toggleParametersCell,
  usesVdkTag,
} from './tags';

function cell(tags?: string[], type = 'code'): Cell {
  return {
    type,
    getMetadata: () => tags,
    setMetadata: (_, value) => (tags = value),
    deleteMetadata: () => (tags = undefined),
  };
}
const tagsOf = (cells: Cell[]) => cells.map(each => each.getMetadata('tags'));

test('a mixed selection is tagged, and a tagged one untagged', () => {
  const cells = [cell(['Job']), cell(['slow']), cell(undefined, 'markdown')];
  toggleJobCells(cells, 'job');
  expect(tagsOf(cells)).toEqual([['Job'], ['slow', 'job'], undefined]);
  toggleJobCells(cells, 'job');
  expect(tagsOf(cells)).toEqual([undefined, ['slow'], undefined]);
});

test('only code cells with either tag are numbered', () => {
  const cells = [cell(), cell(['vdk']), cell(['job'], 'markdown'), cell(['job'])];
  expect(runningNumbers(cells)).toEqual([null, 1, null, 2]);
  expect([usesVdkTag(cells), usesVdkTag(cells.slice(2))]).toEqual([true, false]);
});

test('the parameters tag moves', () => {
  const cells = [cell(['parameters', 'job']), cell()];
  toggleParametersCell(cells[1]!, cells);
  expect(tagsOf(cells)).toEqual([['job'], ['parameters']]);
});
