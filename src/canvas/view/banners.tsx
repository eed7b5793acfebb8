import type { ReactNode } from 'react';

import { Action, Problem } from '../../ui/components';
import { formatMoment } from '../../ui/format';
import { useSession } from './context';

/** Says why the canvas cannot be edited just now, or why an edit has not reached the text. */
export function Banners() {
  const session = useSession();
  const { sync, history } = session.editor;
  const fault = sync.broken ? sync.reading?.problems[0] : undefined;
  return (
    <div className="nbrail-Banners">
      {history.past && (
        <div className="nbrail-PastBanner" role="status">
          <span>
            This is the pipeline as it ran
            {history.run && `: ${history.run.name}, ${formatMoment(history.run.created_at)}`}.
          </span>
          <Action label="Back to editing" onClick={() => history.pick('')} />
        </div>
      )}
      {fault && (
        <Trouble
          title={`The text cannot be read${fault.line ? ` at line ${fault.line}` : ''}`}
          message={fault.message}
        >
          <Action label="Mend the text" onClick={() => session.openText(fault.line)} />
        </Trouble>
      )}
      {sync.failure && (
        <Trouble
          title={
            sync.hasUnwrittenEdits
              ? 'Your last change is not in the file yet'
              : 'The pipeline could not be read'
          }
          message={sync.failure}
        >
          <Action label="Try again" onClick={() => sync.refresh()} />
          {sync.hasUnwrittenEdits && (
            <Action label="Discard it" onClick={() => sync.discardEdits()} />
          )}
        </Trouble>
      )}
      {history.problem && <Problem>{history.problem}</Problem>}
    </div>
  );
}

function Trouble({
  title,
  message,
  children,
}: {
  title: string;
  message: string;
  children: ReactNode;
}) {
  return (
    <Problem>
      <div className="nbrail-Failure">
        <p>
          <strong>{title}.</strong> {message}
        </p>
        {children}
      </div>
    </Problem>
  );
}
