import { pythonIcon, spreadsheetIcon } from '@jupyterlab/ui-components';
import {
  BaseEdge,
  type Edge,
  type EdgeProps,
  type Node,
  type NodeProps,
  ReactFlow,
  useReactFlow,
} from '@xyflow/react';
import { type MouseEvent, useEffect, useMemo, useRef } from 'react';

import type { Position } from '../../api/types';
import { Card, Frame, Ports, spokenLabel, Toggle } from '../../graph/cards';
import {
  ARROW,
  Dots,
  FLOW_SETTINGS,
  selectionAfter,
  showBoxes,
  ZoomButtons,
} from '../../graph/flow';
import type { Rect } from '../../graph/geometry';
import { type Progress, summarise } from '../../graph/progress';
import { plural } from '../../ui/format';
import { layerOf, nodesOf, prefixesOf, type Vertex } from './scene';
import type { KedroSession } from './session';

type Box = Node<{
  vertex: Vertex;
  session: KedroSession;
  progress: Progress | null;
  stale: string | null;
}>;
type Band = Node<{ layer: string }>;
type Line = Edge<{ route: Position[] }>;

function boxesOf(session: KedroSession): (Box | Band)[] {
  const { scene, layout, selection, history, records } = session;
  const placed = ({ x, y, width, height }: Rect) => ({
    position: { x, y },
    ...{ width, height, measured: { width, height } },
  });
  const bands = layout.bands.map(band => ({
    ...placed(band),
    ...{ id: `layer:${band.layer}`, type: 'band', data: { layer: band.layer } },
    ...{ zIndex: -200, selectable: false, focusable: false },
  }));
  const boxes = scene.vertices.map(vertex => {
    const { id, kind, title, within } = vertex;
    const own = nodesOf(vertex).flatMap(name => records.get(name) ?? []);
    const progress = summarise(own);
    if (progress?.status === 'running' && kind === 'node') {
      progress.items = own[0]?.phases.at(-1)?.name ?? 'Running';
    }
    const stale = nodesOf(vertex).flatMap(name => history.stale.get(name) ?? [])[0] ?? null;
    return {
      ...placed(layout.boxes.get(id)!),
      ...{
        id,
        type: kind,
        data: { vertex, session, progress, stale },
        selected: selection.has(id),
      },
      zIndex: kind === 'frame' ? prefixesOf(within).length - 100 : 1,
      ariaLabel: spokenLabel(title, progress),
    };
  });
  return [...bands, ...boxes];
}

function NamespaceToggle({ vertex, session }: Box['data']) {
  return (
    'namespace' in vertex && (
      <Toggle
        name={vertex.namespace}
        collapsed={vertex.kind === 'stack'}
        onChange={collapsed => session.setCollapsed(vertex.namespace, collapsed)}
      />
    )
  );
}

function NodeCard({ data }: NodeProps<Box>) {
  const { vertex, progress, stale } = data;
  const subtitle =
    vertex.kind === 'node'
      ? vertex.node.tags.join(', ') || (vertex.node.file?.replace(/^.*\//, '') ?? '')
      : plural(nodesOf(vertex).length, 'node');
  return (
    <>
      <Card title={vertex.title} {...{ subtitle, progress, stale }}>
        {vertex.kind === 'node' ? <pythonIcon.react tag={null} /> : <NamespaceToggle {...data} />}
      </Card>
      <Ports downward />
    </>
  );
}

function Dataset({ data: { vertex } }: NodeProps<Box>) {
  const spellings = vertex.kind === 'dataset' ? vertex.spellings : [];
  const inMemory = spellings.every(({ in_memory }) => in_memory);
  const types = spellings.map(({ type }) => type?.replace(/^.*\.|Dataset$/g, ''));
  const facts = [inMemory ? 'In memory' : types.join(', '), layerOf(vertex)];
  return (
    <div className="nbrail-Dataset" data-in-memory={inMemory || undefined} title={vertex.title}>
      <spreadsheetIcon.react tag={null} />
      <span className="nbrail-Clipped">{vertex.title}</span>
      <small className="nbrail-Clipped">{facts.filter(Boolean).join(' · ')}</small>
      <Ports downward />
    </div>
  );
}

/** Along the way that the layout has kept free for it. */
function Routed({ data, markerEnd }: EdgeProps<Line>) {
  const route = data?.route ?? [];
  const path = route.map(({ x, y }, index) => {
    const last = route[index - 1];
    const middle = last && (last.y + y) / 2;
    return last ? `C${last.x},${middle} ${x},${middle} ${x},${y}` : `M${x},${y}`;
  });
  return <BaseEdge path={path.join(' ')} markerEnd={markerEnd} interactionWidth={0} />;
}

const NODE_TYPES = {
  node: NodeCard,
  stack: NodeCard,
  dataset: Dataset,
  frame: ({ data }: NodeProps<Box>) => (
    <Frame title={data.vertex.title} toggle={<NamespaceToggle {...data} />} />
  ),
  band: ({ data }: NodeProps<Band>) => <div className="nbrail-Band">{data.layer}</div>,
};
const EDGE_TYPES = { default: Routed };

interface GraphProps {
  session: KedroSession;
  onMenu: (event: MouseEvent) => void;
}

export function Graph({ session, onMenu }: GraphProps) {
  const { scene, layout, selection, views } = session;
  const flow = useReactFlow();
  const element = useRef<HTMLDivElement>(null);
  const lines = useMemo(() => {
    const titles = new Map(scene.vertices.map(({ id, title }) => [id, title]));
    return scene.lines.map(([source, target], index): Line => ({
      ...{ id: JSON.stringify([source, target]), source, target },
      data: { route: layout.routes[index]! },
      markerEnd: ARROW,
      className: selection.has(source) || selection.has(target) ? 'selected' : undefined,
      ariaLabel: `From ${titles.get(source)} to ${titles.get(target)}`,
      ...{ selectable: false, focusable: false },
    }));
  }, [scene, layout, selection]);

  function fit(): void {
    const { clientWidth: width = 0, clientHeight: height = 0 } = element.current ?? {};
    showBoxes(flow, [...session.layout.boxes.values(), ...session.layout.bands], { width, height });
  }
  useEffect(fit, [views, session, flow]);

  return (
    <>
      <ReactFlow<Box | Band, Line>
        {...FLOW_SETTINGS}
        ref={element}
        nodes={boxesOf(session)}
        edges={lines}
        nodeTypes={NODE_TYPES}
        edgeTypes={EDGE_TYPES}
        onInit={fit}
        onNodesChange={changes => {
          const picks = changes.getByType('select');
          return picks.length > 0 && session.select(selectionAfter(session.selection, picks));
        }}
        onNodeDoubleClick={(_, { data }) =>
          'vertex' in data && data.vertex.kind === 'node' && session.openSource(data.vertex.node)
        }
        onNodeContextMenu={(event, { id }) => {
          session.select(selection.has(id) ? selection : [id]);
          onMenu(event);
        }}
        onSelectionContextMenu={onMenu}
        nodesDraggable={false}
        nodesConnectable={false}
      >
        <Dots />
      </ReactFlow>
      <ZoomButtons onFit={fit} />
    </>
  );
}
