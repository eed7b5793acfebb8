import type { ICell, ICodeCell } from '@jupyterlab/nbformat';
import { memo, type RefObject, useEffect, useRef, useState } from 'react';

import type { StepRun } from '../../api/types';
import { StatusIcon } from '../../ui/components';
import { Markdown, Outputs, type Renderers, Source } from './rendering';
import { slowestSeconds, TimeBar } from './times';

interface NotebookProps {
  cells: ICell[];
  step: StepRun;
  /** The id of a cell to scroll to. Without one, the view follows the run. */
  reveal?: string;
  renderers: Renderers;
}

export function NotebookView({ cells, step, reveal, renderers }: NotebookProps) {
  const view = useRef<HTMLDivElement>(null);
  const following = useRef(true);
  const times = new Map(step.cell_times.map(({ id, seconds }) => [id, seconds]));
  const slowest = slowestSeconds(step);
  const current = step.current_cell?.id;
  const wanted = reveal ?? current;
  const wantedIndex = cells.findIndex(({ id }) => id === wanted);

  useEffect(() => {
    const cell = view.current?.children[wantedIndex];
    if (following.current && cell instanceof HTMLElement) {
      view.current?.scrollTo(0, cell.offsetTop - view.current.clientHeight / 3);
    }
  }, [wantedIndex]);

  const stopFollowing = () => void (following.current = false);
  return (
    <div
      ref={view}
      className="nbrail-Notebook nbrail-RunPage-body"
      role="region"
      aria-label="Executed notebook"
      tabIndex={0}
      onWheel={stopFollowing}
      onPointerDown={stopFollowing}
      onKeyDown={stopFollowing}
    >
      {cells.map((cell, index) => {
        const seconds = times.get(String(cell.id));
        const status = cell.id === current ? step.status : undefined;
        return (
          <CellView
            key={index}
            {...{ cell, seconds, status, renderers }}
            slowest={seconds === undefined ? 0 : slowest}
          />
        );
      })}
    </div>
  );
}

interface CellProps {
  cell: ICell;
  seconds?: number;
  slowest: number;
  /** Set for the cell that the step is at, or ended at. */
  status?: StepRun['status'];
  renderers: Renderers;
}

const CellView = memo(function CellView({ cell, seconds, slowest, status, renderers }: CellProps) {
  const node = useRef<HTMLDivElement>(null);
  const near = useOnceNear(node);
  if (cell.cell_type === 'markdown') {
    return (
      <div ref={node} className="nbrail-Cell">
        {near ? <Markdown cell={cell} renderers={renderers} /> : <p>{cell.source}</p>}
      </div>
    );
  }
  const { execution_count: count, outputs = [] } = cell as ICodeCell;
  return (
    <div
      ref={node}
      className="nbrail-Cell"
      data-status={status ?? (count ? 'succeeded' : 'pending')}
    >
      <span className="nbrail-Cell-prompt">
        {status ? <StatusIcon status={status} /> : `[${count ?? ' '}]`}
      </span>
      <Source
        text={String(cell.source)}
        highlight={near && cell.cell_type === 'code'}
        renderers={renderers}
      />
      {seconds !== undefined && (
        <span className="nbrail-Cell-time">
          <TimeBar seconds={seconds} slowest={slowest} />
        </span>
      )}
      {near && outputs.length > 0 && <Outputs outputs={outputs} renderers={renderers} />}
    </div>
  );
});

/** Rendering waits until a cell comes near the screen, so that a long notebook opens at once. */
function useOnceNear(node: RefObject<HTMLElement>): boolean {
  const [near, setNear] = useState(false);
  useEffect(() => {
    if (near || !node.current) {
      return;
    }
    const observer = new IntersectionObserver(
      entries => setNear(entries.some(entry => entry.isIntersecting)),
      {
        root: node.current.parentElement,
        rootMargin: '1500px',
      },
    );
    observer.observe(node.current);
    return () => observer.disconnect();
  }, [node, near]);
  return near;
}
