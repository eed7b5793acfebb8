/** The frame of the panel beside a graph. */
import { type PointerEvent, type ReactNode, useState } from 'react';

import type { Run } from '../api/types';

const WIDTH = { least: 260, usual: 330, most: 900, step: 20 };

/** The tab that the user picked, until a new run brings the `usual` one to the front. */
export function useTab<Name>(run: Run | null, usual: Name): [Name, (tab: Name) => void] {
  const [picked, setPicked] = useState<{ tab: Name; run?: string }>();
  const tab = picked && picked.run === run?.id ? picked.tab : usual;
  return [tab, name => setPicked({ tab: name, run: run?.id })];
}

export function ResizablePanel({ children }: { children: ReactNode }) {
  const [width, setWidth] = useState(WIDTH.usual);
  return (
    <section className="nbrail-SidePanel" aria-label="Side panel" style={{ width }}>
      <Splitter
        width={width}
        onResize={to => setWidth(Math.round(Math.min(Math.max(to, WIDTH.least), WIDTH.most)))}
      />
      {children}
    </section>
  );
}

function Splitter({ width, onResize }: { width: number; onResize: (width: number) => void }) {
  function onPointerMove({ currentTarget, pointerId, clientX }: PointerEvent): void {
    if (currentTarget.hasPointerCapture(pointerId)) {
      onResize(currentTarget.parentElement!.getBoundingClientRect().right - clientX);
    }
  }
  return (
    <div
      className="nbrail-Splitter"
      role="separator"
      aria-label="Width of the side panel"
      aria-orientation="vertical"
      aria-valuenow={width}
      aria-valuemin={WIDTH.least}
      aria-valuemax={WIDTH.most}
      tabIndex={0}
      onPointerDown={event => event.currentTarget.setPointerCapture(event.pointerId)}
      onPointerMove={onPointerMove}
      onKeyDown={({ key }) =>
        onResize(width + ({ ArrowLeft: WIDTH.step, ArrowRight: -WIDTH.step }[key] ?? 0))
      }
    />
  );
}
