import { deleteIcon, refreshIcon, stopIcon } from '@jupyterlab/ui-components';
import { useState } from 'react';

import { isActive } from '../../api/client';
import { mostTelling } from '../../api/records';
import type { Run } from '../../api/types';
import { Command } from '../../commands';
import { isItem } from '../../compare/results';
import { ResultsTable } from '../../compare/table';
import { Held } from '../../debugging/remedies';
import { EngineLink } from '../../engines/link';
import type { Services } from '../../services';
import {
  Action,
  Elapsed,
  Notices,
  Problem,
  ProgressBar,
  StatusIcon,
  ViewButtons,
} from '../../ui/components';
import { openPath } from '../../ui/documents';
import {
  capitalise,
  elapsedSeconds,
  formatBytes,
  formatDuration,
  formatMoment,
  formatProgress,
} from '../../ui/format';
import { useCalmed, useNow } from '../../ui/hooks';
import { historyIcon } from '../../ui/icons';
import { StepFailure, StepHeading, StepView } from './step';
import { StepList } from './steps';
import { Values } from './summary';

const VIEWS = ['Steps', 'Table'] as const;

interface PageProps {
  run: Run;
  /** The id of the step that the user chose. Until then, the page picks one. */
  chosen: number | undefined;
  onChoose: (step: number) => void;
  services: Services;
}

export function RunPage({ run, chosen, onChoose, services }: PageProps) {
  const perform = (command: string) => () => services.commands.execute(command, { id: run.id });
  // Short steps would otherwise be loaded and drawn many times a second.
  const telling = useCalmed(mostTelling(run.steps)?.id, isActive(run));
  const step = run.steps.find(({ id }) => id === (chosen ?? telling)) ?? mostTelling(run.steps);
  const lone = run.is_pipeline ? undefined : step;
  const [view, setView] = useState<(typeof VIEWS)[number]>('Steps');
  const showStep = (id: number) => {
    onChoose(id);
    setView('Steps');
  };
  return (
    <>
      <header className="nbrail-RunPage-header">
        <div className="nbrail-RunPage-title">
          <StatusIcon status={run.status} />
          <h2>{run.name}</h2>
          {isActive(run) ? (
            <Action label="Stop" icon={stopIcon} onClick={perform(Command.stopRun)} />
          ) : (
            <>
              {run.status !== 'succeeded' && !step?.error && (
                <Action label="Resume" onClick={perform(Command.resumeRun)} />
              )}
              <Action label="Run again" icon={refreshIcon} onClick={perform(Command.runAgain)} />
              <Action
                compact
                label="History"
                icon={historyIcon}
                onClick={perform(Command.showHistory)}
              />
              <Action
                compact
                label="Delete"
                icon={deleteIcon}
                onClick={perform(Command.deleteRun)}
              />
            </>
          )}
        </div>
        <p className="nbrail-RunPage-facts">
          <strong role="status">{capitalise(run.status)}</strong>
          <span>{formatProgress(run)}</span>
          <Elapsed of={run} />
          <TimeLeft run={run} />
          {lone?.peak_memory && (
            <span title="Peak memory">{formatBytes(lone.peak_memory)} peak</span>
          )}
          <span>{formatMoment(run.created_at)}</span>
          <button
            className="nbrail-Link"
            onClick={() => openPath(services.commands, run.path ?? '')}
          >
            {run.path}
          </button>
          {run.origin?.tick && <span>for the tick of {formatMoment(run.origin.tick)}</span>}
          {run.origin?.version && <span>version {run.origin.version}</span>}
          <EngineLink run={run} />
          {run.resumed_from && (
            <button
              className="nbrail-Link"
              title="Show the run that this one went on from"
              onClick={() => services.commands.execute(Command.openRun, { id: run.resumed_from })}
            >
              Resumed from {run.resumed_from.slice(0, 6)}
            </button>
          )}
        </p>
        <ProgressBar of={run} />
        <Values label="Parameters" values={run.params} />
        <Notices notices={run.notices} />
        {run.error && <Problem>{run.error}</Problem>}
        {lone && <StepFailure run={run} step={lone} services={services} />}
        <Held run={run} commands={services.commands} />
      </header>
      {lone && <StepView run={run} step={lone} services={services} />}
      {run.steps.some(isItem) && (
        <div className="nbrail-RunPage-views">
          <ViewButtons names={VIEWS} current={view} onPick={setView} />
        </div>
      )}
      {view === 'Table' && <ResultsTable run={run} onChoose={showStep} />}
      {view === 'Steps' && run.is_pipeline && step && (
        <div className="nbrail-RunPage-pipeline">
          <StepList
            steps={run.steps}
            chosen={step}
            following={chosen === undefined}
            onChoose={onChoose}
          />
          <section className="nbrail-StepPane" aria-label="Chosen step">
            <StepHeading run={run} step={step} services={services} />
            <StepView key={step.id} run={run} step={step} services={services} />
          </section>
        </div>
      )}
    </>
  );
}

function TimeLeft({ run }: { run: Run }) {
  const running = run.status === 'running';
  const left = (run.estimated_seconds ?? 0) - (elapsedSeconds(run, useNow(running)) ?? 0);
  return running && left >= 2 ? (
    <span>about {formatDuration(Math.round(left)).replace('.0', '')} left</span>
  ) : null;
}
