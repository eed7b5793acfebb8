import { expect, test } from 'vitest';

import type { KedroDataset, KedroNode } from '../../api/types';
import { layersInOrder, layOut } from './layout';
import { sceneOf } from './scene';

function node(name: string, inputs: string[], outputs: string[], ...tags: string[]): KedroNode {
  const namespace = name.split('.').slice(0, -1).join('.') || null;
  const source = { file: null, line: null, source: null };
  return { name, label: name, namespace, inputs, outputs, tags, pipelines: [], ...source };
}

function project(layers: Record<string, string>) {
  const nodes = [
    node('make', ['raw', 'params:size'], ['items@dask'], 'prep'),
    node('a.b.scale', ['items@pandas'], ['prices', 'scratch']),
    node('a.sum', ['prices', 'scratch'], ['total']),
    node('report', ['prices', 'total'], []),
  ];
  const names = ['raw', 'items@dask', 'items@pandas', 'prices', 'scratch', 'total'];
  const datasets = names.map(name => ({ name, layer: layers[name] ?? null }) as KedroDataset);
  return { nodes, datasets };
}

const linesOf = (tags: string[], ...collapsed: string[]) =>
  sceneOf(project({}), tags, new Set(collapsed)).lines.map(line =>
    line.map(id => id.split(':')[1]).join(' > '),
  );

test('one dataset joins the nodes that spell it in two ways', () => {
  expect(linesOf([]).slice(0, 3)).toEqual(['raw > make', 'make > items', 'items > a.b.scale']);
  expect(linesOf(['prep'])).toEqual(['raw > make', 'make > items']);
});

test('a collapsed namespace keeps the line of an output that is also used inside it', () => {
  expect(linesOf([], 'a', 'a.b').slice(2)).toEqual([
    ...['items > a', 'a > prices', 'prices > a', 'a > total'],
    ...['prices > report', 'total > report'],
  ]);
  expect(linesOf([], 'a.b')).toContain('a.b > scratch');
});

test('layers follow the data, and have no bands if it flows back', () => {
  const layered = sceneOf(
    project({ total: 'out', raw: 'in', 'items@pandas': 'mid' }),
    [],
    new Set(),
  );
  const { bands, boxes } = layOut(layered);
  expect(bands.map(({ layer }) => layer)).toEqual(['in', 'mid', 'out']);
  expect(boxes.get('node:a.sum')!.y).toBeGreaterThan(boxes.get('namespace:a')!.y);
  const circular = project({ raw: 'in', prices: 'mid', total: 'in' });
  expect(layersInOrder(sceneOf(circular, [], new Set()))).toEqual([]);
});
