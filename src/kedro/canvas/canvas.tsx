import { type MouseEvent, useState } from 'react';

import { isActive } from '../../api/client';
import { Command } from '../../commands';
import { RunFacts } from '../../graph/results';
import { withDefault } from '../../run/kedro';
import { Action, Notices, Problem } from '../../ui/components';
import { useUpdates } from '../../ui/hooks';
import { runJobIcon } from '../../ui/icons';
import { openMenu } from '../../ui/menu';
import { ACTIONS, createActions } from './actions';
import { Graph } from './graph';
import { Panel } from './panel';
import type { KedroSession } from './session';
// After the styles that it adds to.
import '../../../style/kedro-canvas.css';

export function KedroCanvas({ session }: { session: KedroSession }) {
  useUpdates(session.changed);
  const [actions] = useState(() => createActions(session));
  const { project, problem, history, services } = session;
  function onMenu(event: MouseEvent): void {
    event.preventDefault();
    event.stopPropagation();
    openMenu(actions, ACTIONS, { x: event.clientX, y: event.clientY });
  }
  return (
    <div className="nbrail-Canvas-layout">
      <Toolbar session={session} />
      <div className="nbrail-Banners">
        {problem && <Problem>{problem}</Problem>}
        {!problem && project?.problem && (
          <Notices notices={[`The configuration could not be read. ${project.problem}`]} />
        )}
      </div>
      <div className="nbrail-Canvas-body">
        <div className="nbrail-Canvas-main">
          <div
            className="nbrail-Graph"
            role="region"
            aria-label="Graph"
            data-broken={Boolean(problem) || undefined}
          >
            {project?.nodes.length ? (
              <Graph session={session} onMenu={onMenu} />
            ) : (
              <p className="nbrail-Empty">
                {project ? 'This pipeline has no nodes.' : !problem && 'Reading the project…'}
              </p>
            )}
          </div>
          {history.run && (
            <div className="nbrail-Drawer nbrail-Drawer-strip">
              <RunFacts run={history.run} commands={services.commands} />
            </div>
          )}
        </div>
        {project && <Panel session={session} project={project} actions={actions} />}
      </div>
    </div>
  );
}

function Toolbar({ session }: { session: KedroSession }) {
  const { project, options, tags, history, services } = session;
  const known = [...new Set(project?.nodes.flatMap(node => node.tags))].sort();
  const { run } = history;
  const select = (name: 'pipeline' | 'env', label: string, names: string[] = []) => (
    <label>
      {label}
      <select
        value={options[name] ?? ''}
        onChange={({ target }) => session.choose({ [name]: target.value || null })}
      >
        {withDefault([...new Set([...names, options[name] ?? []].flat())]).map(([value, title]) => (
          <option key={value} value={value}>
            {title}
          </option>
        ))}
      </select>
    </label>
  );
  return (
    <div className="nbrail-Toolbar" role="group" aria-label="Kedro toolbar">
      {select('pipeline', 'Pipeline', project?.pipelines)}
      {select('env', 'Environment', project?.environments)}
      {known.length > 0 && (
        <span className="nbrail-Tags" role="group" aria-label="Tags">
          Tags
          {known.map(tag => (
            <button
              key={tag}
              aria-pressed={tags.includes(tag)}
              onClick={() =>
                session.filter(known.filter(each => tags.includes(each) !== (each === tag)))
              }
            >
              {tag}
            </button>
          ))}
        </span>
      )}
      <span className="nbrail-Toolbar-run">
        {run && isActive(run) ? (
          <Action
            label="Stop"
            onClick={() => services.commands.execute(Command.stopRun, { id: run.id })}
          />
        ) : (
          <Action
            label="Run what changed"
            disabled={!project}
            onClick={() => session.run({ changed: true })}
          />
        )}
        <Action
          label="Schedule…"
          disabled={!project}
          onClick={() => session.ask(Command.schedule)}
        />
        <Action
          primary
          label="Run…"
          icon={runJobIcon}
          disabled={!project}
          onClick={() => session.ask(Command.run)}
        />
      </span>
    </div>
  );
}
