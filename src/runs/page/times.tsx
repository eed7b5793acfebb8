import type { ICell } from '@jupyterlab/nbformat';

import type { StepRun } from '../../api/types';
import { formatDuration } from '../../ui/format';

interface TimesProps {
  cells: ICell[];
  step: StepRun;
  onPick: (cellId: string) => void;
}

export function slowestSeconds({ cell_times }: StepRun): number {
  return cell_times.reduce((most, { seconds }) => Math.max(most, seconds), 1e-6);
}

export function TimeBar({ seconds, slowest }: { seconds: number; slowest: number }) {
  return (
    <>
      <span className="nbrail-TimeBar">
        <span style={{ width: `${(100 * seconds) / slowest}%` }} />
      </span>
      <span className="nbrail-Elapsed">{formatDuration(seconds)}</span>
    </>
  );
}

export function CellTimes({ cells, step, onPick }: TimesProps) {
  const sources = new Map(cells.map(({ id, source }) => [id, String(source)]));
  const slowest = slowestSeconds(step);
  return (
    <ol className="nbrail-CellTimes nbrail-RunPage-body" aria-label="Cell times">
      {step.cell_times.map(({ cell, id, seconds }) => (
        <li key={id}>
          <button onClick={() => onPick(id)}>
            <span>Cell {cell}</span>
            <code>{sources.get(id)?.trimStart().split('\n', 1)}</code>
            <TimeBar seconds={seconds} slowest={slowest} />
          </button>
        </li>
      ))}
    </ol>
  );
}
