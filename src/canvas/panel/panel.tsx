import type { CommandRegistry } from '@lumino/commands';
import type { ReactNode } from 'react';

import { mostTelling } from '../../api/records';
import type { DocumentStep } from '../../api/types';
import { ResizablePanel, useTab } from '../../graph/panel';
import { StepResults } from '../../graph/results';
import { StepList } from '../../runs/page/steps';
import { ViewButtons } from '../../ui/components';
import { plural } from '../../ui/format';
import { type Item, itemsOf, titleOf } from '../model/items';
import type { ActionName } from '../view/actions';
import { useSession } from '../view/context';
import { ActionButton } from '../view/toolbar';
import { CommentForm, GroupForm, PipelineForm } from './forms';
import { StepForm } from './step';

const TABS = ['Properties', 'Results'] as const;

/** Beside the graph: the properties of what is selected, or a step's results. */
export function SidePanel({ actions }: { actions: CommandRegistry }) {
  const { editor } = useSession();
  const { run } = editor.history;
  const items = itemsOf(editor.document).filter(({ id }) => editor.selection.has(id));
  const step =
    items.length === 1 ? editor.document.steps.find(each => each === items[0]) : undefined;
  const hasRun = run?.steps.some(({ node }) => node === step?.name);
  const [tab, setTab] = useTab<(typeof TABS)[number]>(run, hasRun ? 'Results' : 'Properties');
  const [title, form] = formFor(items, actions);
  return (
    <ResizablePanel>
      <header>
        <h2 className="nbrail-Clipped">{title}</h2>
        {step && <ViewButtons names={TABS} current={tab} onPick={setTab} />}
      </header>
      {step && tab === 'Results' ? (
        <Results step={step} />
      ) : (
        <div
          key={`${editor.selections} ${editor.history.past?.id}`}
          className="nbrail-Properties"
          role="region"
          aria-label="Properties"
          tabIndex={0}
        >
          <fieldset disabled={!editor.editable}>{form}</fieldset>
        </div>
      )}
    </ResizablePanel>
  );
}

function formFor(items: Item[], actions: CommandRegistry): [title: string, form: ReactNode] {
  const buttons = (...names: ActionName[]) => (
    <div className="nbrail-Properties-actions">
      {names.map(name => (
        <ActionButton key={name} actions={actions} name={name} label={actions.label(name)} />
      ))}
    </div>
  );
  const [item, second] = items;
  if (!item) {
    return ['Pipeline', <PipelineForm />];
  }
  if (second) {
    return [
      `${plural(items.length, 'item')} selected`,
      buttons('runSelection', 'group', 'disable', 'copy', 'delete'),
    ];
  }
  if ('needs' in item) {
    return [titleOf(item), <StepForm step={item} />];
  }
  return 'text' in item
    ? ['Comment', <CommentForm comment={item} />]
    : [
        'Group',
        <>
          <GroupForm group={item} />
          {buttons('runSelection', 'ungroup')}
        </>,
      ];
}

function Results({ step }: { step: DocumentStep }) {
  const { editor, services } = useSession();
  const { run } = editor.history;
  const records = run?.steps.filter(({ node }) => node === step.name) ?? [];
  const record = records.find(({ id }) => id === editor.record) ?? mostTelling(records);
  if (!run || !record) {
    return (
      <p className="nbrail-Empty">
        {run ? 'This step was not part of the run.' : 'Run the pipeline to see results here.'}
      </p>
    );
  }
  return (
    <StepResults run={run} step={record} services={services}>
      {records.length > 1 && (
        <StepList steps={records} chosen={record} onChoose={id => editor.showRecord(id)} />
      )}
    </StepResults>
  );
}
