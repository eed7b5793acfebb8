import type { StepError } from '../api/types';

/** The index of the failed cell in a notebook that may have been edited since, or -1. */
export function findCell(
  cells: { id: string; source: string }[],
  { cell, cell_id, source }: Pick<StepError, 'cell' | 'cell_id' | 'source'>,
): number {
  const byId = cells.findIndex(({ id }) => id === cell_id);
  const byPosition = (cell ?? 0) - 1;
  if (byId >= 0 || cells[byPosition]?.source === source) {
    return byId >= 0 ? byId : byPosition;
  }
  const bySource = cells.findIndex(each => each.source === source);
  // Without an id, an edited cell can only be told by its place.
  return bySource >= 0 || cell_id || byPosition >= cells.length ? bySource : byPosition;
}
