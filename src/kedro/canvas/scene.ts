/** What is drawn for a project: nodes, datasets, and namespaces that are open or stand in for what they hold. */
import type { KedroDataset, KedroNode, KedroProject } from '../../api/types';

interface Placed {
  id: string;
  title: string;
  /** The namespace that it is drawn in. Empty for none. */
  within: string;
}

export type Vertex =
  | (Placed & { kind: 'node'; node: KedroNode })
  /** Several spellings, where one node writes `items@dask` and another reads `items@pandas`. */
  | (Placed & { kind: 'dataset'; spellings: KedroDataset[]; writers: string[]; readers: string[] })
  | (Placed & { kind: 'stack' | 'frame'; namespace: string; nodes: string[] });

export interface Scene {
  vertices: Vertex[];
  lines: [source: string, target: string][];
}

export const isParameter = (name: string) => name === 'parameters' || name.startsWith('params:');
export const namespaceId = (namespace: string) => `namespace:${namespace}`;
export const datasetId = (name: string) => `dataset:${name.split('@')[0]}`;
export const nodeId = (name: string) => `node:${name}`;

export function layerOf(vertex: Vertex): string | undefined {
  const layers = vertex.kind === 'dataset' ? vertex.spellings.map(({ layer }) => layer) : [];
  return layers.find(layer => layer !== null);
}

/** The names of the nodes that a box stands for. */
export function nodesOf(vertex: Vertex): string[] {
  return vertex.kind === 'node' ? [vertex.node.name] : 'nodes' in vertex ? vertex.nodes : [];
}

/** `a`, `a.b` for `a.b`. */
export function prefixesOf(namespace: string | null): string[] {
  const parts = namespace ? namespace.split('.') : [];
  return parts.map((_, index) => parts.slice(0, index + 1).join('.'));
}

export function sceneOf(
  { nodes: all, datasets }: Pick<KedroProject, 'nodes' | 'datasets'>,
  tags: string[],
  collapsed: ReadonlySet<string>,
): Scene {
  const nodes = all.filter(node => !tags.length || node.tags.some(tag => tags.includes(tag)));
  const vertices = new Map<string, Vertex>();
  const homes = new Map(nodes.map(({ name, namespace }) => [name, prefixesOf(namespace)]));
  const lines: Scene['lines'] = [];
  for (const node of nodes) {
    const { name, label: title, namespace } = node;
    const id = nodeId(name);
    vertices.set(id, { kind: 'node', id, title, within: namespace ?? '', node });
    prefixesOf(namespace).forEach((prefix, depth, prefixes) => {
      const group = vertices.get(namespaceId(prefix));
      vertices.set(namespaceId(prefix), {
        kind: collapsed.has(prefix) ? 'stack' : 'frame',
        id: namespaceId(prefix),
        title: prefix.split('.').at(-1)!,
        within: prefixes[depth - 1] ?? '',
        namespace: prefix,
        nodes: [...(group ? nodesOf(group) : []), name],
      });
    });
    for (const [role, names] of [
      ['readers', node.inputs],
      ['writers', node.outputs],
    ] as const) {
      for (const each of names.filter(each => !isParameter(each))) {
        const dataset = datasetFor(vertices, datasets, each);
        dataset[role].push(name);
        lines.push(role === 'readers' ? [dataset.id, id] : [id, dataset.id]);
      }
    }
  }
  for (const vertex of vertices.values()) {
    // A namespace hides only what passes between its own nodes, so that it keeps each line that leaves it.
    if (vertex.kind === 'dataset' && vertex.writers.length && vertex.readers.length) {
      const [first = [], ...others] = [...vertex.writers, ...vertex.readers].map(user =>
        homes.get(user)!,
      );
      vertex.within = first.findLast(each => others.every(home => home.includes(each))) ?? '';
    }
  }
  const shownAs = (id: string) => {
    const hiding = prefixesOf(vertices.get(id)!.within).find(prefix => collapsed.has(prefix));
    return hiding ? namespaceId(hiding) : id;
  };
  const shown = lines.map(([from, to]): [string, string] => [shownAs(from), shownAs(to)]);
  return {
    vertices: [...vertices.values()].filter(({ id }) => shownAs(id) === id),
    lines: [...new Map(shown.map(line => [JSON.stringify(line), line])).values()].filter(
      ([from, to]) => from !== to,
    ),
  };
}

function datasetFor(vertices: Map<string, Vertex>, datasets: KedroDataset[], name: string) {
  const id = datasetId(name);
  const known = vertices.get(id);
  if (known?.kind === 'dataset') {
    return known;
  }
  const dataset: Vertex = {
    kind: 'dataset',
    id,
    title: name.split('@')[0]!,
    within: '',
    spellings: datasets.filter(each => datasetId(each.name) === id),
    writers: [],
    readers: [],
  };
  vertices.set(id, dataset);
  return dataset;
}
