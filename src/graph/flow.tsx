/** How both canvases use React Flow. */
import '@xyflow/react/dist/base.css';
import '../../style/canvas.css';
import '../../style/cards.css';
import '../../style/graph.css';
import '../../style/properties.css';

import {
  Background,
  getViewportForBounds,
  MarkerType,
  type ReactFlowInstance,
  useReactFlow,
  useViewport,
} from '@xyflow/react';
import type { ReactNode } from 'react';

import { Action } from '../ui/components';
import { boundsOf, type Rect, type Size } from './geometry';
import { fitIcon, zoomInIcon, zoomOutIcon } from './icons';

/** More at the bottom, for the zoom buttons. */
export const FIT_PADDING = { x: '32px', top: '24px', bottom: '56px' } as const;
export const ARROW = { type: MarkerType.ArrowClosed, width: 14, height: 14 };
export const FLOW_SETTINGS = {
  minZoom: 0.03,
  deleteKeyCode: null,
  multiSelectionKeyCode: ['Shift', 'Control', 'Meta'],
  defaultMarkerColor: null,
  elevateNodesOnSelect: false,
  zoomOnDoubleClick: false,
};

/** Moves and zooms so that a frame of this size shows these boxes. A hidden frame has no size. */
export function showBoxes(flow: ReactFlowInstance, boxes: Rect[], frame: Size, maxZoom = 1): void {
  const { width, height } = frame;
  if (boxes.length && width) {
    const zooms = [FLOW_SETTINGS.minZoom, maxZoom] as const;
    void flow.setViewport(
      getViewportForBounds(boundsOf(boxes), width, height, ...zooms, FIT_PADDING),
    );
  }
}

export function selectionAfter(
  before: ReadonlySet<string>,
  changes: { id: string; selected: boolean }[],
): Set<string> {
  const selection = new Set(before);
  changes.forEach(({ id, selected }) => (selected ? selection.add(id) : selection.delete(id)));
  return selection;
}

/** From afar they would only be a haze. */
export function Dots() {
  return useViewport().zoom < 0.5 ? null : <Background gap={20} size={1.3} />;
}

export function ZoomButtons({ onFit, children }: { onFit: () => void; children?: ReactNode }) {
  const flow = useReactFlow();
  return (
    <div className="nbrail-Zoom">
      <Action compact label="Zoom Out" icon={zoomOutIcon} onClick={() => flow.zoomOut()} />
      <Action compact label="Zoom In" icon={zoomInIcon} onClick={() => flow.zoomIn()} />
      <Action compact label="Fit to View" icon={fitIcon} onClick={onFit} />
      {children}
    </div>
  );
}
