/** What is drawn for a document: boxes and lines, with collapsed groups standing in for what they hold. */
import type { Comment, PipelineDocument, Position } from '../../api/types';
import { boundsOf, type Rect, type Size } from '../../graph/geometry';
import { groupsAround, type Item, itemsOf } from './items';
import type { Pair } from './links';

export const CARD: Size = { width: 208, height: 60 };
export const FRAME = { side: 20, top: 44 };
const NOTE: Size = { width: 208, height: 72 };

export interface Box extends Rect {
  /** A group is a `frame` while open, and a `stack` while collapsed. */
  kind: 'step' | 'comment' | 'frame' | 'stack';
  item: Item;
  /** How many groups are around it. */
  depth: number;
}

export interface Line {
  id: string;
  kind: 'link' | 'attachment' | 'suggestion';
  source: string;
  target: string;
  /** Several, where a collapsed group hides their ends. */
  pairs: Pair[];
}

export function sizeOfComment({ width, height }: Comment): Size {
  return { width: width ?? NOTE.width, height: height ?? NOTE.height };
}

export function frameAround(rects: Rect[]): Rect {
  const { x, y, width, height } = boundsOf(rects);
  const { side, top } = FRAME;
  return { x: x - side, y: y - top, width: width + 2 * side, height: height + top + side };
}

/** The id of the box that shows each item: its own, or that of the outermost collapsed group around it. */
function standIns(document: PipelineDocument): Map<string, string> {
  const standIn = (item: Item) =>
    groupsAround(document, item).findLast(({ collapsed }) => collapsed) ?? item;
  return new Map(itemsOf(document).map(item => [item.id, standIn(item).id]));
}

export function boxesOf(document: PipelineDocument): Box[] {
  const shownAs = standIns(document);
  const shown = itemsOf(document)
    .filter(({ id }) => shownAs.get(id) === id)
    .map(item => ({ item, depth: groupsAround(document, item).length }));
  const boxes: Box[] = [];
  // From the inside out, since a frame takes its size from what it holds.
  for (const { item, depth } of shown.sort((a, b) => b.depth - a.depth)) {
    const card = { item, depth, ...CARD, ...(item.position ?? { x: 0, y: 0 }) };
    if ('needs' in item) {
      boxes.push({ ...card, kind: 'step' });
    } else if ('text' in item) {
      boxes.push({ ...card, ...sizeOfComment(item), kind: 'comment' });
    } else {
      const held = boxes.filter(box => box.item.group === item.id);
      boxes.push(
        held.length ? { ...card, ...frameAround(held), kind: 'frame' } : { ...card, kind: 'stack' },
      );
    }
  }
  return boxes;
}

export function pairsOf({
  steps,
  comments,
}: PipelineDocument): Record<'link' | 'attachment', Pair[]> {
  return {
    link: steps.flatMap(({ id, needs }) => needs.map((need): Pair => [need, id])),
    attachment: comments.flatMap(({ id, attached_to }) => attached_to.map((to): Pair => [id, to])),
  };
}

export function linesOf(document: PipelineDocument, suggestion: Pair[] = []): Line[] {
  const shownAs = standIns(document);
  const lines = new Map<string, Line>();
  for (const [kind, pairs] of Object.entries({ ...pairsOf(document), suggestion })) {
    for (const pair of pairs) {
      const [source, target] = pair.map(id => shownAs.get(id));
      if (source && target && source !== target) {
        const id = `${kind} ${source} → ${target}`;
        const earlier = lines.get(id)?.pairs ?? [];
        lines.set(id, {
          id,
          kind: kind as Line['kind'],
          source,
          target,
          pairs: [...earlier, pair],
        });
      }
    }
  }
  return [...lines.values()];
}

/** The nearest place at or below `wanted` where something of that size covers none of the boxes. */
export function freePlace(boxes: Rect[], wanted: Position, { width, height } = CARD): Position {
  const gap = 24;
  const x = Math.round(wanted.x);
  let y = Math.round(wanted.y);
  const inColumn = boxes.filter(box => box.x < x + width && x < box.x + box.width);
  for (const box of inColumn.sort((a, b) => a.y - b.y)) {
    if (box.y < y + height + gap && y < box.y + box.height + gap) {
      y = Math.ceil(box.y + box.height + gap);
    }
  }
  return { x, y };
}
