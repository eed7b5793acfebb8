import type { ICellModel } from '@jupyterlab/cells';

export type Cell = Pick<ICellModel, 'type' | 'getMetadata' | 'setMetadata' | 'deleteMetadata'>;

const JOB_TAGS = ['job', 'vdk'];
const PARAMETERS_TAGS = ['parameters'];

function tagsOf(cell: Cell): string[] {
  const tags: unknown = cell.getMetadata('tags');
  return Array.isArray(tags) ? tags : [];
}

/** Letter case is ignored, as it is in a run. */
function isOneOf(tag: string, names: string[]): boolean {
  return names.includes(String(tag).trim().toLowerCase());
}

function has(cell: Cell, names: string[]): boolean {
  return cell.type === 'code' && tagsOf(cell).some(tag => isOneOf(tag, names));
}

function remove(cell: Cell, names: string[]): void {
  const rest = tagsOf(cell).filter(tag => !isOneOf(tag, names));
  if (rest.length) {
    cell.setMetadata('tags', rest);
  } else {
    cell.deleteMetadata('tags');
  }
}

function add(cell: Cell, tag: string): void {
  cell.setMetadata('tags', [...tagsOf(cell), tag]);
}

export const isJobCell = (cell: Cell) => has(cell, JOB_TAGS);
export const isParametersCell = (cell: Cell) => has(cell, PARAMETERS_TAGS);
export const usesVdkTag = (cells: Cell[]) => cells.some(cell => has(cell, ['vdk']));

/** Tags all of the chosen code cells, or untags them if all are tagged. */
export function toggleJobCells(chosen: Cell[], tag: string): void {
  const code = chosen.filter(cell => cell.type === 'code');
  const untagged = code.filter(cell => !isJobCell(cell));
  if (untagged.length) {
    untagged.forEach(cell => add(cell, tag));
  } else {
    code.forEach(cell => remove(cell, JOB_TAGS));
  }
}

/** A notebook has one parameters cell, so the tag moves. */
export function toggleParametersCell(chosen: Cell, all: Cell[]): void {
  if (isParametersCell(chosen)) {
    remove(chosen, PARAMETERS_TAGS);
    return;
  }
  all.filter(isParametersCell).forEach(cell => remove(cell, PARAMETERS_TAGS));
  add(chosen, 'parameters');
}

/** Each job cell's place among the job cells, from 1. Null for other cells. */
export function runningNumbers(cells: Cell[]): (number | null)[] {
  let count = 0;
  return cells.map(cell => (isJobCell(cell) ? ++count : null));
}
