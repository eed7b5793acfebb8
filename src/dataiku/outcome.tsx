import type { ReactNode } from 'react';

import type { DataikuReport } from '../api/types';
import { Notices, Problem } from '../ui/components';
import { plural } from '../ui/format';
import type { AnyDraft } from './draft';

interface OutcomeProps {
  draft: AnyDraft;
  /** Offered with a preview that has changes. */
  proceed?: ReactNode;
  /** Shown while there is nothing to report. */
  children: ReactNode;
}

export function Outcome({ draft: { activity, problem, report }, proceed, children }: OutcomeProps) {
  return (
    <section className="nbrail-DataikuOutcome" aria-label="Outcome" aria-live="polite" tabIndex={0}>
      {activity && <p className="nbrail-Hint">{activity}</p>}
      {problem && <Problem>{problem}</Problem>}
      {report && !activity && <Report report={report} proceed={proceed} />}
      {!activity && !problem && !report && children}
    </section>
  );
}

function Report({ report, proceed }: { report: DataikuReport; proceed: ReactNode }) {
  const listed = report.changes.filter(({ action }) => action !== 'unchanged');
  const count = listed.filter(({ action }) => action !== 'keep').length;
  const changes = plural(count, 'change');
  // A new library file is no news, and there are many.
  const rows = listed.filter(({ action, kind }) => action !== 'create' || kind !== 'file');
  const newFiles = listed.length - rows.length;
  if (newFiles) {
    rows.unshift({
      action: 'create',
      kind: 'file',
      name: `${newFiles} in the library`,
      detail: '',
    });
  }
  return (
    <>
      <h3>
        {!count
          ? 'Nothing to change'
          : report.dry_run
            ? `Would make ${changes}`
            : `Made ${changes}`}
        {report.dry_run && count > 0 && proceed}
        {!report.dry_run && (
          <a href={report.url} target="_blank" rel="noreferrer">
            Open the flow
          </a>
        )}
      </h3>
      <Notices notices={report.notices} />
      <table>
        <tbody>
          {rows.map(({ action, kind, name, detail }, index) => (
            <tr key={index} data-action={action}>
              <td>{action}</td>
              <td>{kind}</td>
              <td>
                {name} <span className="nbrail-Hint">{detail}</span>
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </>
  );
}
