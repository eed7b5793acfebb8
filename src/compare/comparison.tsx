import type { IOutput } from '@jupyterlab/nbformat';

import type { CellComparison, Comparison, Difference, StepComparison } from '../api/types';
import { Outputs, type Renderers } from '../runs/page/rendering';
import { Elapsed, StatusIcon } from '../ui/components';
import { formatDuration, formatMoment } from '../ui/format';

interface PageProps {
  comparison: Comparison;
  renderers: Renderers;
  onOpen: (run: string) => unknown;
}

/** Every row has the same three columns: what it is, the earlier run, and the later run. */
export function ComparisonPage({ comparison, renderers, onOpen }: PageProps) {
  const { first, second, params, packages, steps } = comparison;
  return (
    <div className="nbrail-Comparison">
      <header className="nbrail-Comparison-row">
        <span />
        {[first, second].map((run, side) => (
          <div key={side}>
            <button className="nbrail-Link" onClick={() => onOpen(run.id)}>
              <StatusIcon status={run.status} />
              {run.name}
            </button>
            <span className="nbrail-Hint">
              {formatMoment(run.created_at)} · {run.id} · <Elapsed of={run} />
            </span>
          </div>
        ))}
      </header>
      <Differences title="Parameters" differences={params} same="The parameters are the same." />
      <Differences title="Packages" differences={packages} same="The packages are the same." />
      {steps.map(step => (
        <Step key={step.name} step={step} withParams={second.is_pipeline} renderers={renderers} />
      ))}
    </div>
  );
}

function Differences(props: { title: string; differences: Difference[]; same?: string }) {
  if (!props.differences.length) {
    return props.same ? <p className="nbrail-Hint">{props.same}</p> : null;
  }
  const absent = props.title === 'Parameters' ? '(default)' : '(none)';
  return (
    <section aria-label={props.title}>
      <h4>{props.title}</h4>
      {props.differences.map(({ name, first, second }) => (
        <div key={name} className="nbrail-Comparison-row">
          <code>{name}</code>
          <code data-change="-">{first ?? absent}</code>
          <code data-change="+">{second ?? absent}</code>
        </div>
      ))}
    </section>
  );
}

const time = (seconds: number | null) => (seconds === null ? '–' : formatDuration(seconds));

function Step(props: { step: StepComparison; withParams: boolean; renderers: Renderers }) {
  const { step, renderers } = props;
  return (
    <section className="nbrail-Comparison-step" aria-label={step.name}>
      <div className="nbrail-Comparison-row">
        <h3>{step.name}</h3>
        {(['first', 'second'] as const).map(side => {
          const status = step[`${side}_status`];
          return (
            <span key={side} className="nbrail-Comparison-outcome">
              {status ? <StatusIcon status={status} /> : 'Not in this run'}
              {status && time(step[`${side}_seconds`])}
            </span>
          );
        })}
      </div>
      {props.withParams && <Differences title="Parameters" differences={step.params} />}
      <Differences title="Returned" differences={step.returns} />
      <CodeDiff lines={step.code_diff} />
      {step.cells.length > 0 && <h4>Cells</h4>}
      {step.cells.map((cell, index) => (
        <Cell key={index} cell={cell} renderers={renderers} />
      ))}
    </section>
  );
}

function Cell({ cell, renderers }: { cell: CellComparison; renderers: Renderers }) {
  const outputs = [cell.first_outputs, cell.second_outputs] as IOutput[][];
  return (
    <>
      <div className="nbrail-Comparison-row">
        <code className="nbrail-Clipped" title={cell.first_line}>
          [{cell.second ?? cell.first}] {cell.first_line}
        </code>
        <span>{cell.first === null ? 'Not in this run' : time(cell.first_seconds)}</span>
        <span>{cell.second === null ? 'Not in this run' : time(cell.second_seconds)}</span>
      </div>
      <CodeDiff lines={cell.code_diff} />
      {outputs.some(side => side.length) && (
        <div className="nbrail-Comparison-row">
          <span className="nbrail-Hint">Outputs differ</span>
          {outputs.map((side, index) => (
            <Outputs key={index} outputs={side} renderers={renderers} />
          ))}
        </div>
      )}
    </>
  );
}

function CodeDiff({ lines }: { lines: string[] }) {
  return lines.length ? (
    <div className="nbrail-Comparison-row">
      <span className="nbrail-Hint">Code differs</span>
      <pre className="nbrail-Diff">
        {lines.map((line, index) => (
          <span key={index} data-change={line[0]}>
            {line}
          </span>
        ))}
      </pre>
    </div>
  ) : null;
}
