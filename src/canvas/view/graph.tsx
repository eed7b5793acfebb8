import {
  type Connection,
  MiniMap,
  type NodeChange,
  type OnEdgesChange,
  type OnNodesChange,
  ReactFlow,
  SelectionMode,
} from '@xyflow/react';
import { type MouseEvent as ReactMouseEvent, useMemo, useRef, useState } from 'react';

import type { Comment, Position } from '../../api/types';
import type { CardFacts } from '../../graph/cards';
import { Dots, FIT_PADDING, FLOW_SETTINGS, selectionAfter } from '../../graph/flow';
import type { Size } from '../../graph/geometry';
import type { Editor } from '../model/editor';
import { chain, shift, update } from '../model/edits';
import { closesCycle, link, pairsBetween } from '../model/links';
import { boxesOf } from '../model/scene';
import type { MENUS } from './actions';
import { NODE_TYPES } from './cards';
import { useSession } from './context';
import { type CanvasEdge, type CanvasNode, keeper, nodesOf } from './elements';
import { DrawnLine, EDGE_TYPES } from './lines';

const FIT = { maxZoom: 1, padding: FIT_PADDING } as const;

interface GraphProps {
  cards: Map<string, CardFacts>;
  edges: CanvasEdge[];
  minimap: boolean;
  onMenu: (menu: keyof typeof MENUS, event: ReactMouseEvent | MouseEvent) => void;
}

export function Graph({ cards, edges, minimap, onMenu }: GraphProps) {
  const session = useSession();
  const { editor } = session;
  const [keep] = useState(keeper<CanvasNode>);
  const [fitAtFirst] = useState(cards.size > 0);
  const [drawing, setDrawing] = useState('');
  const { preview, onNodesChange } = useGestures(editor);
  const handlers = useMemo(() => {
    const pairs = ({ source, target }: Connection | CanvasEdge) =>
      pairsBetween(editor.document, source, target);
    const menuFor =
      (menu: keyof typeof MENUS) =>
      (event: ReactMouseEvent, { id }: { id: string }) => {
        editor.select(editor.selection.has(id) ? editor.selection : [id]);
        onMenu(menu, event);
      };
    return {
      isValidConnection: (line: Connection | CanvasEdge) =>
        !pairs(line).some(pair => closesCycle(editor.document, pair)),
      onConnect: (line: Connection) => editor.edit(link(pairs(line))),
      onEdgesChange: (changes =>
        editor.select(
          selectionAfter(editor.selection, changes.getByType('select')),
        )) satisfies OnEdgesChange<CanvasEdge>,
      onNodeDoubleClick: (_: unknown, { id, type }: CanvasNode) => {
        const step = editor.document.steps.find(each => each.id === id);
        if (step) {
          session.openFile(step);
        } else if (type !== 'comment') {
          editor.setCollapsed(id, type === 'frame');
        } else if (editor.editable) {
          editor.typeIn(id);
        }
      },
      onNodeContextMenu: menuFor('selection'),
      onEdgeContextMenu: menuFor('line'),
      onSelectionContextMenu: (event: ReactMouseEvent) => onMenu('selection', event),
      onPaneContextMenu: (event: ReactMouseEvent | MouseEvent) => {
        editor.select([]);
        onMenu('background', event);
      },
      onPaneClick: () => editor.select([]),
      onConnectStart: (_: unknown, { handleType }: { handleType: string | null }) =>
        setDrawing(handleType ?? ''),
      onConnectEnd: () => setDrawing(''),
    };
  }, [editor, session, onMenu]);

  return (
    <ReactFlow
      {...FLOW_SETTINGS}
      {...handlers}
      data-drawing-from={drawing || undefined}
      nodes={keep(nodesOf(preview(editor.document), cards, editor))}
      edges={edges}
      onNodesChange={onNodesChange}
      nodeTypes={NODE_TYPES}
      edgeTypes={EDGE_TYPES}
      connectionLineComponent={DrawnLine}
      nodesDraggable={editor.editable}
      nodesConnectable={editor.editable}
      fitView={fitAtFirst}
      fitViewOptions={FIT}
      selectionMode={SelectionMode.Full}
    >
      <Dots />
      {minimap && (
        <MiniMap
          pannable
          zoomable
          width={150}
          height={96}
          ariaLabel="Minimap"
          nodeClassName={classOnMap}
        />
      )}
    </ReactFlow>
  );
}

const classOnMap = ({ type, data }: CanvasNode) =>
  `nbrail-mod-${type === 'step' || type === 'stack' ? data.progress?.status : type}`;

/** A drag or a resize is only shown while it lasts, and becomes one edit when it ends. */
function useGestures(editor: Editor) {
  const [offsets, setOffsets] = useState<Map<string, Position>>();
  const [resized, setResized] = useState<{ id: string; size: Size }>();
  const places = useRef(new Map<string, Position>());
  const onNodesChange = useMemo<OnNodesChange<CanvasNode>>(() => {
    function move(changes: Extract<NodeChange, { type: 'position' }>[]): void {
      changes.forEach(({ id, position }) => position && places.current.set(id, position));
      const moved = new Map<string, Position>();
      for (const { item, x, y } of boxesOf(editor.document)) {
        const to = places.current.get(item.id);
        if (to && (to.x !== x || to.y !== y)) {
          moved.set(item.id, { x: to.x - x, y: to.y - y });
        }
      }
      const lasting = changes.some(({ dragging }) => dragging);
      setOffsets(lasting ? moved : undefined);
      if (!lasting) {
        places.current.clear();
        if (moved.size) {
          editor.arrange(shift(moved));
        }
      }
    }
    return changes => {
      editor.select(selectionAfter(editor.selection, changes.getByType('select')));
      if (changes.getByType('position').length) {
        move(changes.getByType('position'));
      }
      for (const { id, dimensions, resizing } of changes.getByType('dimensions')) {
        setResized(resizing && dimensions ? { id, size: dimensions } : undefined);
      }
    };
  }, [editor]);
  const edits = [offsets && shift(offsets), resized && update<Comment>([resized.id], resized.size)];
  return { onNodesChange, preview: chain(...edits.filter(edit => edit !== undefined)) };
}
