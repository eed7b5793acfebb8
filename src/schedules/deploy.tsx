import { Notification } from '@jupyterlab/apputils';

import { isActive } from '../api/client';
import type { Run, Version } from '../api/types';
import type { RunDraft } from '../run/draft';
import { Parameters } from '../run/parameters';
import type { RunFeed } from '../runs/feed';
import { Checkbox } from '../ui/components';
import { FormDialog } from '../ui/dialog';
import { Draft } from '../ui/draft';
import { TextField } from '../ui/fields';
import { nameOf } from '../ui/files';
import { useUpdates } from '../ui/hooks';
import { warnOf } from '../ui/notices';
import type { SchedulesApi } from './api';

type DeployDraft = Draft<{ reason: string; test: boolean }>;

export async function askToDeploy(run: RunDraft, api: SchedulesApi, feed: RunFeed): Promise<void> {
  await run.update({});
  const draft: DeployDraft = new Draft({ reason: '', test: true as boolean });
  const answer = await new FormDialog<Run | Version>({
    title: 'Deploy',
    label: 'Deploy',
    body: <DeployForm draft={draft} run={run} />,
    submit: async () => {
      const { reason, test } = draft.fields;
      if (!reason.trim()) {
        throw new Error('Give a reason. The list of versions shows it.');
      }
      await run.described();
      return test ? api.deployIfItRuns(run.request(), reason) : api.deploy(run.target, reason);
    },
  }).ask();
  if (answer && 'steps' in answer) {
    feed.announce(answer);
    followTest(answer, api);
  } else if (answer) {
    announce(answer);
  }
}

/** Only to tell the user. The service deploys whether or not this page stays open. */
function followTest({ id, path }: Run, api: SchedulesApi): void {
  api.api.watchRun(id, async run => {
    if (run.status === 'succeeded') {
      api.changed.emit();
      const { versions } = await api.deployments(path ?? '');
      versions.filter(({ test_run }) => test_run === id).forEach(announce);
    } else if (!isActive(run)) {
      warnOf([`${nameOf(path ?? '')} was not deployed, since its test did not succeed.`]);
    }
  });
}

function announce({ target, number, cron, notices }: Version): void {
  const when = cron ? ` Its config.ini schedules it for ${cron}, in UTC.` : '';
  const message = `Deployed ${nameOf(target)} as version ${number}.${when}`;
  Notification.success(message, { autoClose: 8000 });
  warnOf(notices);
}

function DeployForm({ draft, run }: { draft: DeployDraft; run: RunDraft }) {
  useUpdates(draft.changed);
  useUpdates(run.changed);
  const { test } = draft.fields;
  return (
    <div className="nbrail-Form">
      <TextField label="Reason" placeholder="What has changed" {...draft.bind('reason')} />
      <TextField
        label="Target"
        placeholder="The top folder"
        help="Code and configuration are frozen, but not data or secrets."
        value={run.target}
        onChange={target => run.update({ target })}
      />
      <Checkbox
        label="Run it first, and deploy if that succeeds"
        checked={test}
        onChange={test => draft.edit({ test })}
      />
      {test && run.description && run.description.parameters.length > 0 && (
        <Parameters draft={run} description={run.description} sweep={false} />
      )}
    </div>
  );
}
