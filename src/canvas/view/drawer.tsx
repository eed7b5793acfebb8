import { useState } from 'react';

import { RunFacts } from '../../graph/results';
import { Action, Notices, Problem, ViewButtons } from '../../ui/components';
import { warningIcon } from '../../ui/icons';
import type { Suggestion } from '../model/lineage';
import { link } from '../model/links';
import { withoutStep } from '../model/problems';
import { useSession } from './context';
import { Timeline } from './timeline';

/** The strip beneath the graph. It opens to show the problems or the timeline. */
export function Drawer({ suggestions }: { suggestions: Suggestion[] }) {
  const { editor, services } = useSession();
  const { run, past } = editor.history;
  const [open, setOpen] = useState<'problems' | 'timeline' | null>(null);
  // A run that failed for a missing link is told of by the suggestion, until that is accepted.
  const runError = run?.missing_links.length && !past ? null : (run?.error ?? null);
  const count = editor.problems.length + suggestions.length + Number(runError !== null);
  const labels = { problems: count ? `Problems (${count})` : 'Problems', timeline: 'Timeline' };
  const toggle = (label: string) => {
    const name = label === labels.timeline ? 'timeline' : 'problems';
    setOpen(name === open ? null : name);
  };
  return (
    <div className="nbrail-Drawer">
      <div className="nbrail-Drawer-strip">
        {count > 0 && <warningIcon.react tag={null} />}
        <ViewButtons names={Object.values(labels)} current={open && labels[open]} onPick={toggle} />
        {run && <RunFacts run={run} commands={services.commands} />}
      </div>
      {open === 'problems' && (
        <Problems suggestions={suggestions} runError={runError} none={!count} />
      )}
      {open === 'timeline' &&
        (run ? (
          <Timeline run={run} />
        ) : (
          <p className="nbrail-Empty">The pipeline has not run yet.</p>
        ))}
    </div>
  );
}

interface ProblemsProps {
  suggestions: Suggestion[];
  runError: string | null;
  none: boolean;
}

function Problems({ suggestions, runError, none }: ProblemsProps) {
  const session = useSession();
  const { editor } = session;
  const { problems, history } = editor;
  return (
    <div className="nbrail-Problems" role="region" aria-label="Problems" tabIndex={0}>
      {runError && <Problem>{runError}</Problem>}
      <ul>
        {problems.map(({ step, line, message }, index) => (
          <li key={index}>
            <warningIcon.react tag={null} />
            <span>
              {step && (
                <button className="nbrail-Link" onClick={() => editor.revealNamed(step)}>
                  {step}
                </button>
              )}{' '}
              {withoutStep({ step, message })}
            </span>
            {line && (
              <button className="nbrail-Link" onClick={() => session.openText(line)}>
                Line {line}
              </button>
            )}
          </li>
        ))}
        {suggestions.map(({ reader, writer, file, pair }) => (
          <li key={pair.join()}>
            <warningIcon.react tag={null} />
            <span>
              {reader} reads {file}, which {writer} writes, but does not wait for it.
            </span>
            <Action label="Add link" onClick={() => editor.edit(link([pair]))} />
          </li>
        ))}
      </ul>
      <Notices notices={history.run?.notices ?? []} />
      {none && <p className="nbrail-Empty">No problems.</p>}
    </div>
  );
}
