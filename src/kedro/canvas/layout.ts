/** Places a scene from top to bottom, with each layer in a band of its own. */
import { Graph, layout } from '@dagrejs/dagre';

import type { Position } from '../../api/types';
import { boundsOf, fromMiddle, MOST_BOXES_TO_OPTIMISE, type Rect } from '../../graph/geometry';
import { layerOf, namespaceId, type Scene } from './scene';

const CARD = { width: 248, height: 60 };
const DATASET = { width: 224, height: 42 };
const GAP = { between: 40, beside: 26, band: 9, label: 110 };

export interface Layout {
  boxes: Map<string, Rect>;
  /** In the order of the scene's lines. */
  routes: Position[][];
  bands: (Rect & { layer: string })[];
}

/** In the order that data flows through them. Empty if it flows back. */
export function layersInOrder({ vertices, lines }: Scene): string[] {
  const next = new Map<string, string[]>();
  lines.forEach(([from, to]) => next.set(from, [...(next.get(from) ?? []), to]));
  const layers = new Map(vertices.map(vertex => [vertex.id, layerOf(vertex)]));
  const later = new Map<string, Set<string | undefined>>();
  for (const layer of new Set(layers.values())) {
    const reached = new Set([...layers.keys()].filter(id => layers.get(id) === layer));
    if (layer) {
      reached.forEach(id => next.get(id)?.forEach(to => reached.add(to)));
      later.set(layer, new Set([...reached].map(id => layers.get(id))));
    }
  }
  const order: string[] = [];
  while (later.size) {
    const names = [...later.keys()];
    const first = names.find(name =>
      names.every(other => other === name || !later.get(other)!.has(name)),
    );
    if (!first) {
      return [];
    }
    order.push(first);
    later.delete(first);
  }
  return order;
}

export function layOut(scene: Scene): Layout {
  const { vertices, lines } = scene;
  const large = vertices.length > MOST_BOXES_TO_OPTIMISE;
  const graph = new Graph({ compound: true }).setGraph({
    ranksep: GAP.between,
    nodesep: GAP.beside,
    ranker: large ? 'tight-tree' : 'network-simplex',
  });
  for (const { id, kind } of vertices) {
    graph.setNode(id, kind === 'frame' ? {} : { ...(kind === 'dataset' ? DATASET : CARD) });
  }
  vertices.forEach(({ id, within }) => within && graph.setParent(id, namespaceId(within)));
  lines.forEach(([from, to]) => graph.setEdge(from, to, { weight: 4 }));

  const layers = layersInOrder(scene);
  const members = layers.map(layer => vertices.filter(vertex => layerOf(vertex) === layer));
  members.slice(1).forEach((below, index) => {
    // An unseen point, beneath all of one layer and above all of the next.
    const border = `border:${index}`;
    graph.setNode(border, { width: 0, height: 0 });
    members[index]!.forEach(({ id }) => graph.setEdge(id, border, { weight: 1 }));
    below.forEach(({ id }) => graph.setEdge(border, id, { weight: 1 }));
  });
  layout(graph, { disableOptimalOrderHeuristic: large && vertices.every(each => !each.within) });

  const boxes = new Map(vertices.map(({ id }) => [id, fromMiddle(graph.node(id) as Rect)]));
  const whole = boundsOf([...boxes.values()]);
  const bands = layers.map((layer, index) => {
    const { y, height } = boundsOf(members[index]!.map(({ id }) => boxes.get(id)!));
    const across = { x: whole.x - GAP.label, width: whole.width + GAP.label + GAP.beside };
    return { layer, ...across, y: y - GAP.band, height: height + 2 * GAP.band };
  });
  // A collapsed namespace can close a circle, and then the layers may have been put out of order.
  const areApart = bands.every(
    ({ y, height }, index) => y + height <= (bands[index + 1]?.y ?? Infinity),
  );
  const routes = lines.map(([from, to]) => {
    const { points } = graph.edge(from, to) as { points: Position[] };
    const [start, end] = [boxes.get(from)!, boxes.get(to)!];
    const [bottom, top] = [start.y + start.height, end.y];
    if (bottom > top) {
      return points; // Back up, into a collapsed namespace.
    }
    // From the bottom of one to the top of the other, and straight down past each row between them.
    const rows = [...boxes.values()].filter(({ y, height }) => y > bottom && y + height < top);
    const passes = points.flatMap(({ x, y }) => {
      const beside = rows.find(
        row => row.height <= CARD.height && Math.abs(row.y + row.height / 2 - y) < 1,
      );
      return beside
        ? [
            { x, y: beside.y },
            { x, y: beside.y + beside.height },
          ]
        : [];
    });
    return [
      { x: start.x + start.width / 2, y: bottom },
      ...passes,
      { x: end.x + end.width / 2, y: top },
    ];
  });
  return { boxes, routes, bands: areApart ? bands : [] };
}
