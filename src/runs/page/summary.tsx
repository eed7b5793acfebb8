import { PathExt } from '@jupyterlab/coreutils';
import type { ICell, ICodeCell, IMimeBundle } from '@jupyterlab/nbformat';
import { type ReactNode, useMemo, useState } from 'react';

import { isActive } from '../../api/client';
import type { StepRun } from '../../api/types';
import { Phases } from '../../kedro/phases';
import { folderOfStep } from '../../kedro/projects';
import type { Services } from '../../services';
import { Notices } from '../../ui/components';
import { formatValues } from '../../ui/format';

const FILES_SHOWN_AT_FIRST = 20;

interface SummaryProps {
  step: StepRun;
  cells: ICell[];
  services: Services;
}

/** What a step was given, and what it made. */
export function StepSummary({ step, cells, services }: SummaryProps) {
  const plots = useMemo(() => plotsIn(cells), [cells]);
  const open = (file: string) =>
    services.commands.execute('filebrowser:open-path', {
      path: PathExt.join(folderOfStep(step), file),
    });
  const parts: [title: string, count: number, content: ReactNode][] = [
    [
      'Returned',
      Object.keys(step.returns).length,
      <Values label="Returned values" values={step.returns} />,
    ],
    ['Time', step.phases.length, <Phases step={step} />],
    ['Plots', plots.length, <Plots sources={plots} />],
    ['Files written', step.writes.length, <Files files={step.writes} onOpen={open} />],
    ['Files read', step.reads.length, <Files files={step.reads} onOpen={open} />],
    [
      'Parameters',
      Object.keys(step.params).length,
      <Values label="Parameters of the step" values={step.params} />,
    ],
  ];
  const filled = parts.filter(([, count]) => count > 0);
  return (
    <div
      className="nbrail-Summary nbrail-RunPage-body"
      role="region"
      aria-label="Summary"
      tabIndex={0}
    >
      <Notices notices={step.left_over.map(file => `${file} is left over from an earlier run.`)} />
      {filled.map(([title, , content]) => (
        <div key={title}>
          <h4>{title}</h4>
          {content}
        </div>
      ))}
      {!filled.length && (
        <p className="nbrail-Empty">
          No values, plots or files{isActive(step) || step.status === 'pending' ? ' yet' : ''}.
        </p>
      )}
    </div>
  );
}

export function Values({ label, values }: { label: string; values: Record<string, unknown> }) {
  const texts = formatValues(values);
  return texts.length ? (
    <ul className="nbrail-Parameters" aria-label={label}>
      {texts.map(text => (
        <li key={text} title={text}>
          {text}
        </li>
      ))}
    </ul>
  ) : null;
}

function Files({ files, onOpen }: { files: string[]; onOpen: (file: string) => unknown }) {
  const [limit, setLimit] = useState(FILES_SHOWN_AT_FIRST);
  return (
    <div className="nbrail-Summary-files">
      {files.slice(0, limit).map(file => (
        <button key={file} className="nbrail-Link" onClick={() => onOpen(file)}>
          {file}
        </button>
      ))}
      {files.length > limit && (
        <button className="nbrail-Plain nbrail-Hint" onClick={() => setLimit(Infinity)}>
          and {files.length - limit} more…
        </button>
      )}
    </div>
  );
}

function Plots({ sources }: { sources: string[] }) {
  const [enlarged, setEnlarged] = useState(-1);
  return (
    <div className="nbrail-Summary-plots">
      {sources.map((source, index) => (
        <button
          key={index}
          className="nbrail-Plain"
          aria-pressed={index === enlarged}
          onClick={() => setEnlarged(index === enlarged ? -1 : index)}
        >
          <img src={source} alt={`Plot ${index + 1}`} />
        </button>
      ))}
    </div>
  );
}

/** As addresses for `img`, in which even an SVG runs no script. */
function plotsIn(cells: ICell[]): string[] {
  const outputs = cells.flatMap(cell => (cell as ICodeCell).outputs ?? []);
  return outputs.flatMap(output => {
    const data = (output.data ?? {}) as IMimeBundle;
    const type = ['image/png', 'image/jpeg', 'image/svg+xml'].find(each => each in data);
    if (!type) {
      return [];
    }
    const content = encodeURIComponent([data[type]].flat().join(''));
    return `data:${type}${type === 'image/svg+xml' ? '' : ';base64'},${content}`;
  });
}
