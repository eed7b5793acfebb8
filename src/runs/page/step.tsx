import type { ICell } from '@jupyterlab/nbformat';
import { downloadIcon, saveIcon } from '@jupyterlab/ui-components';
import { useEffect, useMemo, useState } from 'react';

import type { Api } from '../../api/client';
import type { Run, StepRun } from '../../api/types';
import { Remedies } from '../../debugging/remedies';
import type { Services } from '../../services';
import { Action, Elapsed, StatusIcon, ViewButtons } from '../../ui/components';
import { formatBytes, formatProgress, formatStatus } from '../../ui/format';
import { Failure } from '../failure';
import { saveToProject, showDownloads } from './files';
import { appendToLog, EMPTY_LOG, LOG_TAIL, LogView } from './log';
import { NotebookView } from './notebook';
import { StepSummary } from './summary';
import { CellTimes } from './times';

interface StepProps {
  run: Run;
  step: StepRun;
  services: Services;
}

const VIEWS = ['Summary', 'Notebook', 'Cell times'] as const;
type View = (typeof VIEWS)[number];

/** Which step of a pipeline this is, and how it has fared. */
export function StepHeading({ run, step, services }: StepProps) {
  return (
    <header className="nbrail-StepHeading">
      <h3>
        <StatusIcon status={step.status} />
        {step.name}
      </h3>
      <p className="nbrail-RunPage-facts">
        <strong>{formatStatus(step.status)}</strong>
        <span>{formatProgress(step)}</span>
        <Elapsed of={step} />
        {step.attempt > 1 && <span>attempt {step.attempt}</span>}
        {step.worker && <span title="Dask worker">on {step.worker}</span>}
        {step.peak_memory && <span title="Peak memory">{formatBytes(step.peak_memory)} peak</span>}
        <span>{step.reason}</span>
      </p>
      <StepFailure run={run} step={step} services={services} />
    </header>
  );
}

export function StepFailure({ run, step, services }: StepProps) {
  return (
    step.error && (
      <Failure error={step.error}>
        <Remedies run={run} step={step} commands={services.commands} />
      </Failure>
    )
  );
}

/** One step's results, executed notebook, cell times and log. */
export function StepView({
  run,
  step,
  services,
  first = 'Notebook',
}: StepProps & { first?: View }) {
  const { cells, log } = useStepContent(services.api, run.id, step);
  const views = step.kind === 'notebook' || step.notebook ? VIEWS : VIEWS.slice(0, 1);
  const [view, setView] = useState(views.includes(first) ? first : 'Summary');
  const [picked, setPicked] = useState<string>();
  const language =
    services.documents.services.kernelspecs.specs?.kernelspecs[step.kernel ?? '']?.language;
  const renderers = useMemo(
    () => ({
      rendermime: services.rendermime,
      languages: services.languages,
      language: language ?? 'python',
    }),
    [services, language],
  );
  const show = (name: View, cellId?: string) => {
    setView(name);
    setPicked(cellId);
  };
  return (
    <>
      <div className="nbrail-RunPage-views">
        <ViewButtons names={views} current={view} onPick={show} />
        {cells.length > 0 && (
          <span>
            <Action
              compact={run.is_pipeline}
              label="Download"
              icon={downloadIcon}
              onClick={({ currentTarget }) =>
                showDownloads(services.api, run.id, step.id, currentTarget)
              }
            />
            <Action
              compact={run.is_pipeline}
              label="Save to project"
              icon={saveIcon}
              onClick={() => saveToProject(run, step, services)}
            />
          </span>
        )}
      </div>
      {view === 'Summary' ? (
        <StepSummary step={step} cells={cells} services={services} />
      ) : !cells.length ? (
        <p className="nbrail-Empty nbrail-RunPage-body">{whyEmpty(step)}</p>
      ) : view === 'Notebook' ? (
        <NotebookView cells={cells} step={step} reveal={picked} renderers={renderers} />
      ) : (
        <CellTimes cells={cells} step={step} onPick={id => show('Notebook', id)} />
      )}
      <LogView log={log} />
    </>
  );
}

function whyEmpty({ status, notebook }: StepRun): string {
  if (status === 'pending' || status === 'queued') {
    return status === 'queued' ? 'Waiting for a free worker…' : 'Waiting for its turn…';
  }
  return status === 'running' ? 'Starting the kernel…' : notebook ? '' : 'No cell ran.';
}

const NO_CONTENT = { cells: [] as ICell[], log: EMPTY_LOG };

function useStepContent(api: Api, runId: string, { id, attempt, notebook, log }: StepRun) {
  const [content, setContent] = useState(NO_CONTENT);
  // A retry starts the step's files afresh, and a step that is reused gets other ones.
  useEffect(() => {
    const following = api.followStep(runId, id, LOG_TAIL, event =>
      setContent(shown =>
        event.type === 'cells'
          ? { ...shown, cells: Object.assign([...shown.cells], event.cells) }
          : { ...shown, log: appendToLog(shown.log, event) },
      ),
    );
    return () => {
      following.dispose();
      setContent(NO_CONTENT);
    };
  }, [api, runId, id, attempt, notebook, log]);
  return content;
}
