import {
  BaseEdge,
  type ConnectionLineComponentProps,
  EdgeLabelRenderer,
  type EdgeProps,
  getBezierPath,
  useInternalNode,
} from '@xyflow/react';

import type { Position } from '../../api/types';
import type { Rect } from '../../graph/geometry';
import { link } from '../model/links';
import { useSession } from './context';
import type { CanvasEdge } from './elements';

/** A link that lineage suggests. One click accepts it. */
function SuggestedLine(props: EdgeProps<CanvasEdge>) {
  const { editor } = useSession();
  const [path, x, y] = getBezierPath(props);
  const accept = () => editor.edit(link(props.data?.pairs ?? []));
  return (
    <>
      <g onClick={accept}>
        <BaseEdge path={path} markerEnd={props.markerEnd} />
      </g>
      <EdgeLabelRenderer>
        <button
          className="nbrail-Suggestion nodrag nopan"
          style={{ left: x, top: y }}
          title={`One of these steps reads ${props.data?.file}, which the other writes.`}
          onClick={accept}
        >
          Add link
        </button>
      </EdgeLabelRenderer>
    </>
  );
}

function useRect(id: string): Rect {
  const { position = { x: 0, y: 0 }, width = 0, height = 0 } = useInternalNode(id) ?? {};
  return { ...position, width, height };
}

/** Joins a comment to its subject by the shortest way, rather than by ports. */
function AttachmentLine({ source, target }: EdgeProps<CanvasEdge>) {
  const [comment, subject] = [useRect(source), useRect(target)];
  const nearest = ({ x, y, width, height }: Rect, to: Position) => ({
    x: Math.min(Math.max(to.x, x), x + width),
    y: Math.min(Math.max(to.y, y), y + height),
  });
  const end = nearest(subject, {
    x: comment.x + comment.width / 2,
    y: comment.y + comment.height / 2,
  });
  const start = nearest(comment, end);
  return <BaseEdge path={`M${start.x},${start.y} L${end.x},${end.y}`} />;
}

/** The line under the pointer. It says so when it would be refused. */
export function DrawnLine(props: ConnectionLineComponentProps) {
  const {
    fromX,
    fromY,
    fromPosition,
    fromHandle,
    toX,
    toY,
    toPosition,
    toHandle,
    connectionStatus,
  } = props;
  const [path] = getBezierPath({
    sourceX: fromX,
    sourceY: fromY,
    sourcePosition: fromPosition,
    targetX: toX,
    targetY: toY,
    targetPosition: toPosition,
  });
  const refused =
    connectionStatus !== 'valid' &&
    toHandle !== null &&
    toHandle.type !== fromHandle.type &&
    toHandle.nodeId !== fromHandle.nodeId;
  return (
    <g className="nbrail-DrawnLine" data-refused={refused || undefined}>
      <path d={path} />
      {refused && (
        <text x={toX} y={toY - 40}>
          This would close a cycle
        </text>
      )}
    </g>
  );
}

export const EDGE_TYPES = { suggestion: SuggestedLine, attachment: AttachmentLine };
