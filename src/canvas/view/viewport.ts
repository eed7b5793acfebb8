import type { ReactFlowInstance } from '@xyflow/react';

import type { Position } from '../../api/types';
import { showBoxes } from '../../graph/flow';
import { boundsOf, type Rect } from '../../graph/geometry';
import type { Editor } from '../model/editor';
import { boxesOf, CARD, frameAround } from '../model/scene';

const READABLE_ZOOM = 0.6;

/** The part of the graph that is in sight. It goes by the document, which is ahead of what has been drawn. */
export class Viewport {
  private frame: HTMLElement | null = null;
  private size = { width: 0, height: 0 };

  constructor(
    readonly flow: ReactFlowInstance,
    private readonly editor: Editor,
  ) {}

  /** Follows the size of the element around the graph, until the function that it gives is called. */
  attach(frame: HTMLElement): () => void {
    this.frame = frame;
    const observer = new ResizeObserver(() => this.resize(frame.clientWidth, frame.clientHeight));
    observer.observe(frame);
    return () => observer.disconnect();
  }

  focus(): void {
    this.frame?.focus();
  }

  /** Where a card must go to be in the middle. */
  centre(): Position {
    const { x, y, width, height } = this.inSight();
    return { x: x + (width - CARD.width) / 2, y: y + (height - CARD.height) / 2 };
  }

  fit(): void {
    showBoxes(this.flow, boxesOf(this.editor.document), this.size);
  }

  /** It moves only if one of these boxes is out of sight, or too small to read. */
  reveal(ids: string[]): void {
    const boxes = boxesOf(this.editor.document).filter(({ item }) => ids.includes(item.id));
    const zoom = this.flow.getZoom();
    if (!this.shows(boxes) || zoom < READABLE_ZOOM / 2) {
      showBoxes(this.flow, boxes, this.size, Math.max(zoom, READABLE_ZOOM));
    }
  }

  /** A panel that opens must not push the graph out of sight. A hidden tab has no size, and changes nothing. */
  private resize(width: number, height: number): void {
    if (!width || !height) {
      return;
    }
    const boxes = boxesOf(this.editor.document);
    const [before, whole] = [this.size, this.shows(boxes)];
    this.size = { width, height };
    if (
      before.width &&
      boxes.length &&
      whole &&
      (!this.shows([frameAround(boxes)]) || this.flow.getZoom() < READABLE_ZOOM)
    ) {
      this.fit();
    }
  }

  private shows(boxes: Rect[]): boolean {
    const sight = this.inSight();
    const both = boundsOf([sight, ...boxes]);
    return both.width <= sight.width + 1 && both.height <= sight.height + 1;
  }

  private inSight(): Rect {
    const { x, y, zoom } = this.flow.getViewport();
    const { width, height } = this.size;
    return { x: -x / zoom, y: -y / zoom, width: width / zoom, height: height / zoom };
  }
}
