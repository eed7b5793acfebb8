import { Dialog } from '@jupyterlab/apputils';
import { downloadIcon } from '@jupyterlab/ui-components';
import { useState } from 'react';

import type { Deployments, Version } from '../api/types';
import { Action, Notices, Problem } from '../ui/components';
import { WideDialog } from '../ui/dialog';
import { nameOf } from '../ui/files';
import { formatMoment, messageOf } from '../ui/format';
import type { SchedulesApi } from './api';

export async function showVersions(target: string, api: SchedulesApi): Promise<void> {
  await new WideDialog({
    title: `Versions of ${nameOf(target)}`,
    body: <Versions target={target} api={api} atFirst={await api.deployments(target)} />,
    buttons: [Dialog.cancelButton({ label: 'Close' })],
  }).launch();
}

interface VersionsProps {
  target: string;
  api: SchedulesApi;
  atFirst: Deployments;
}

function Versions({ target, api, atFirst }: VersionsProps) {
  const [{ versions, moved_on, schedules, problem }, setDeployments] = useState(atFirst);
  const [refusal, setRefusal] = useState('');
  const [notices, setNotices] = useState<string[]>([]);
  const current = versions.find(version => version.current);
  async function makeCurrent({ number }: Version): Promise<void> {
    try {
      setNotices((await api.rollBack(target, number)).notices);
      setDeployments(await api.deployments(target));
      setRefusal('');
    } catch (error) {
      setRefusal(messageOf(error));
    }
  }
  if (!current) {
    return <p className="nbrail-Empty">It has not been deployed. Choose Jobs → Deploy…</p>;
  }
  const changes = `Changed since version ${current.number}: ${moved_on.join(', ')}`;
  return (
    <div className="nbrail-Form nbrail-Versions">
      <Notices
        notices={[...(problem ? [problem] : moved_on.length ? [changes] : []), ...notices]}
      />
      <ul aria-label="Versions">
        {versions.map(version => (
          <li key={version.number}>
            <strong>{version.number}</strong>
            <span>
              {version.reason}
              <span className="nbrail-Hint">{factsOf(version)}</span>
            </span>
            {version.current ? (
              <span className="nbrail-Versions-current">Current</span>
            ) : (
              <Action
                label={version.number < current.number ? 'Roll back' : 'Make current'}
                onClick={() => makeCurrent(version)}
              />
            )}
            <a href={api.archiveUrl(version)} download title={`Download version ${version.number}`}>
              <downloadIcon.react tag={null} />
            </a>
          </li>
        ))}
      </ul>
      <p className="nbrail-Hint">
        {schedules.length
          ? `Schedules that run the current version: ${schedules.join(', ')}`
          : 'No schedule runs the current version.'}
      </p>
      {refusal && <Problem>{refusal}</Problem>}
    </div>
  );
}

function factsOf({ created_at, commit, uncommitted, test_run, cron }: Version): string {
  const git = commit && `${commit.slice(0, 8)}${uncommitted ? ' with changes' : ''}`;
  return [formatMoment(created_at), git, test_run && 'tested', cron].filter(Boolean).join(' · ');
}
