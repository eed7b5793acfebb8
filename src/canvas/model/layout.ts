import { Graph, layout } from '@dagrejs/dagre';

import type { PipelineDocument, Position } from '../../api/types';
import {
  boundsOf,
  fromMiddle,
  MOST_BOXES_TO_OPTIMISE,
  type Rect,
  type Size,
} from '../../graph/geometry';
import { type Edit, filterItems, groupsAround, type Item, itemsOf, mapItems } from './items';
import { boxesOf, CARD, FRAME, frameAround, freePlace, pairsOf, sizeOfComment } from './scene';

const COLUMN_GAP = 64;
const ROW_GAP = 28;

type Places = Map<string, Position>;

/** Places the items of one group, or of none, with its corner at the origin. */
function arrange(
  document: PipelineDocument,
  group: string | undefined,
): { places: Places; size: Size } {
  const graph = new Graph().setGraph({ rankdir: 'LR', ranksep: COLUMN_GAP, nodesep: ROW_GAP });
  const inner = new Map<string, Places>();
  const memberFor = new Map<string, string>();
  for (const item of itemsOf(document)) {
    const path: Item[] = [item, ...groupsAround(document, item)];
    const member = group ? path[path.findIndex(({ id }) => id === group) - 1] : path.at(-1);
    if (member) {
      memberFor.set(item.id, member.id);
    }
    if (member === item) {
      let size = 'text' in item ? sizeOfComment(item) : CARD;
      if ('collapsed' in item) {
        const held = arrange(document, item.id);
        inner.set(item.id, held.places);
        size =
          item.collapsed || !held.places.size ? CARD : frameAround([{ x: 0, y: 0, ...held.size }]);
      }
      graph.setNode(item.id, { width: size.width, height: size.height });
    }
  }
  for (const pair of Object.values(pairsOf(document)).flat()) {
    const [from, to] = pair.map(id => memberFor.get(id));
    if (from && to && from !== to) {
      graph.setEdge(from, to, {});
    }
  }
  const large = graph.nodeCount() > MOST_BOXES_TO_OPTIMISE;
  graph.graph().ranker = large ? 'tight-tree' : 'network-simplex';
  layout(graph, { disableOptimalOrderHeuristic: large });

  const rects = graph.nodes().map(id => ({ id, ...fromMiddle(graph.node(id) as Rect) }));
  const bounds = boundsOf(rects);
  const places: Places = new Map();
  for (const rect of rects) {
    const [x, y] = [Math.round(rect.x - bounds.x), Math.round(rect.y - bounds.y)];
    places.set(rect.id, { x, y });
    inner
      .get(rect.id)
      ?.forEach((at, id) => places.set(id, { x: x + FRAME.side + at.x, y: y + FRAME.top + at.y }));
  }
  return { places, size: bounds };
}

export const layOut: Edit = document => {
  const { places } = arrange(document, undefined);
  return mapItems(document, item => ({ ...item, position: places.get(item.id) ?? item.position }));
};

/** Where to show the items that the file gives no position. Those that have one stay. */
function missingPlaces(document: PipelineDocument): Places {
  const placed = filterItems(document, ({ position }) => position !== null);
  if (!placed.steps.length && !placed.comments.length) {
    return arrange(document, undefined).places;
  }
  // With the groups left out, so that what a collapsed one holds keeps its room.
  const boxes: (Rect & { item: Item })[] = boxesOf({ ...placed, groups: [] });
  const { x, y } = boundsOf(boxes);
  const places: Places = new Map();
  for (const item of itemsOf(document).filter(({ position }) => !position)) {
    const held = boxes.filter(box => box.item.group === item.id);
    if (held.length) {
      const { x, y } = frameAround(held);
      places.set(item.id, { x, y });
      continue;
    }
    const related = 'needs' in item ? item.needs : 'text' in item ? item.attached_to : [];
    const before = boxes.filter(box => related.includes(box.item.id)).sort((a, b) => b.x - a.x)[0];
    const step = 'needs' in item ? CARD.width + COLUMN_GAP : 0;
    const place = freePlace(boxes, before ? { x: before.x + step, y: before.y } : { x, y });
    places.set(item.id, place);
    boxes.push({ item, ...CARD, ...place });
  }
  return places;
}

/** Gives each item a position. It lays out again only when the shape of the graph has changed. */
export function placer(): Edit {
  let last = { shape: '', places: new Map() as Places };
  return document => {
    const items = itemsOf(document);
    if (items.every(({ position }) => position)) {
      return document;
    }
    const boxes = items.map(item => [
      item.id,
      item.group,
      item.position,
      'collapsed' in item && item.collapsed,
    ]);
    const shape = JSON.stringify([boxes, pairsOf(document)]);
    last = shape === last.shape ? last : { shape, places: missingPlaces(document) };
    return mapItems(document, item => ({
      ...item,
      position: item.position ?? last.places.get(item.id) ?? null,
    }));
  };
}
