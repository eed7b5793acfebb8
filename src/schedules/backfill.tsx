import { Notification } from '@jupyterlab/apputils';

import type { ScheduleState } from '../api/types';
import { FormDialog } from '../ui/dialog';
import { Draft } from '../ui/draft';
import { TextField } from '../ui/fields';
import { plural } from '../ui/format';
import { useUpdates } from '../ui/hooks';
import type { SchedulesApi } from './api';

export async function askToBackfill({ id, name }: ScheduleState, api: SchedulesApi): Promise<void> {
  const draft = new Draft({ from: '', to: '' });
  const ticks = await new FormDialog({
    title: `Backfill ${name}`,
    label: 'Backfill',
    body: <BackfillForm draft={draft} />,
    submit: () => api.backfill(id, draft.fields),
  }).ask();
  if (ticks) {
    Notification.info(`${plural(ticks.length, 'tick')} queued.`, { autoClose: 5000 });
  }
}

function BackfillForm({ draft }: { draft: Draft<{ from: string; to: string }> }) {
  useUpdates(draft.changed);
  return (
    <div className="nbrail-Form">
      <TextField type="date" label="First day" {...draft.bind('from')} />
      <TextField type="date" label="Last day" {...draft.bind('to')} />
      <p className="nbrail-Hint">
        Each tick of those days runs, one at a time. Pausing drops those that wait.
      </p>
    </div>
  );
}
