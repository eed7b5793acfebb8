import type { Position } from '../api/types';

/** Beyond this many boxes, the search for the shortest lines and fewest crossings takes too long. */
export const MOST_BOXES_TO_OPTIMISE = 150;

export interface Size {
  width: number;
  height: number;
}

export type Rect = Position & Size;

export function boundsOf(rects: Rect[]): Rect {
  if (!rects.length) {
    return { x: 0, y: 0, width: 0, height: 0 };
  }
  const [x, y] = [Math.min(...rects.map(each => each.x)), Math.min(...rects.map(each => each.y))];
  const width = Math.max(...rects.map(each => each.x + each.width)) - x;
  return { x, y, width, height: Math.max(...rects.map(each => each.y + each.height)) - y };
}

/** The layout library gives the middle of a box. */
export function fromMiddle({ x, y, width, height }: Rect): Rect {
  return { x: x - width / 2, y: y - height / 2, width, height };
}
