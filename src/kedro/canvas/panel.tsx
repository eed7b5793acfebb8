import type { CommandRegistry } from '@lumino/commands';
import { type ReactNode, useMemo } from 'react';

import type { KedroNode, KedroProject } from '../../api/types';
import { Command } from '../../commands';
import { ResizablePanel, useTab } from '../../graph/panel';
import { StepResults } from '../../graph/results';
import { Source } from '../../runs/page/rendering';
import { Action, ViewButtons } from '../../ui/components';
import { plural } from '../../ui/format';
import { ACTIONS } from './actions';
import { Preview } from './preview';
import { datasetId, isParameter, nodeId, nodesOf, type Vertex } from './scene';
import type { KedroSession } from './session';

const TABS = ['Source', 'Results'] as const;

interface PanelProps {
  session: KedroSession;
  project: KedroProject;
  actions: CommandRegistry;
}

/** Beside the graph: what is selected, or else the project. */
export function Panel({ session, project, actions }: PanelProps) {
  const { selected, services } = session;
  const { run } = session.history;
  const only = selected.length === 1 ? selected[0] : undefined;
  const record = only?.kind === 'node' ? session.records.get(only.node.name)?.[0] : undefined;
  const [tab, setTab] = useTab<(typeof TABS)[number]>(run, 'Results');
  const title = selected.length > 1 ? `${selected.length} selected` : (only?.title ?? project.name);
  return (
    <ResizablePanel>
      <header>
        <h2 className="nbrail-Clipped">{title}</h2>
        {record && <ViewButtons names={TABS} current={tab} onPick={setTab} />}
      </header>
      <div className="nbrail-Properties-actions">
        {ACTIONS.filter(name => actions.isVisible(name)).map(name => (
          <Action key={name} label={actions.label(name)} onClick={() => actions.execute(name)} />
        ))}
      </div>
      {run && record && tab === 'Results' ? (
        <StepResults run={run} step={record} services={services} />
      ) : (
        <div
          className="nbrail-Properties nbrail-KedroFacts"
          role="region"
          aria-label="Details"
          tabIndex={0}
        >
          {only && <Details key={only.id} session={session} vertex={only} />}
          {!selected.length && <Overview session={session} project={project} />}
        </div>
      )}
    </ResizablePanel>
  );
}

function Facts({ rows }: { rows: [label: string, value: ReactNode][] }) {
  return (
    <dl>
      {rows
        .filter(([, value]) => (Array.isArray(value) ? value.length : value))
        .map(([label, value]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

function Overview({ session, project }: Omit<PanelProps, 'actions'>) {
  const { target, services } = session;
  const holds = `${plural(project.nodes.length, 'node')}, ${plural(project.datasets.length, 'dataset')}`;
  return (
    <>
      <Facts
        rows={[
          ['Kedro', project.version],
          ['Pipeline', holds],
        ]}
      />
      <p className="nbrail-Hint">
        Select a node to see its source or run from it, or a dataset to preview it. The graph
        follows your code.
      </p>
      <Action
        label="Register a kernel for notebooks"
        onClick={() => services.commands.execute(Command.registerKedroKernel, { target })}
      />
    </>
  );
}

function Details({ session, vertex }: { session: KedroSession; vertex: Vertex }) {
  const links = (names: string[], idOf: (name: string) => string) =>
    names.map(name => (
      <button key={name} className="nbrail-Link" onClick={() => session.select([idOf(name)])}>
        {name}
      </button>
    ));
  if (vertex.kind === 'node') {
    const { name, tags, inputs, outputs, file, line } = vertex.node;
    const datasets = inputs.filter(each => !isParameter(each));
    return (
      <>
        <Facts
          rows={[
            ['Name', name],
            ['Tags', tags.join(', ')],
            ['Reads', links(datasets, datasetId)],
            ['Parameters', inputs.filter(isParameter).join(', ').replaceAll('params:', '')],
            ['Writes', links(outputs, datasetId)],
            ['File', file && `${file}, line ${line}`],
          ]}
        />
        <Code session={session} node={vertex.node} />
      </>
    );
  }
  if (vertex.kind !== 'dataset') {
    return <Facts rows={[['Nodes', nodesOf(vertex).join(', ')]]} />;
  }
  const { spellings, writers, readers } = vertex;
  const all = (key: 'type' | 'layer' | 'location') =>
    [...new Set(spellings.flatMap(each => each[key] ?? []))].join(', ');
  return (
    <>
      <Facts
        rows={[
          ['Type', all('type')],
          ['Layer', all('layer')],
          ['Location', all('location')],
          ['Versioned', spellings.some(({ versioned }) => versioned) && 'Yes'],
          ['Written by', links(writers, nodeId)],
          ['Read by', links(readers, nodeId)],
        ]}
      />
      <Preview session={session} spellings={spellings} />
    </>
  );
}

function Code({ session, node: { source } }: { session: KedroSession; node: KedroNode }) {
  const { rendermime, languages } = session.services;
  const renderers = useMemo(
    () => ({ rendermime, languages, language: 'python' }),
    [rendermime, languages],
  );
  return source ? (
    <Source text={source} highlight renderers={renderers} />
  ) : (
    <p className="nbrail-Hint">Its function is built in or generated, and has no source.</p>
  );
}
