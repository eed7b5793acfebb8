import type { CronPreview, ScheduleState } from '../api/types';
import { EngineField } from '../engines/field';
import type { RunDraft } from '../run/draft';
import { KedroFields } from '../run/kedro';
import { Parameters } from '../run/parameters';
import { Checkbox, Notices, Problem } from '../ui/components';
import { FormDialog } from '../ui/dialog';
import { SelectField, TextField } from '../ui/fields';
import { formatMoment, plural } from '../ui/format';
import { useUpdates } from '../ui/hooks';
import { warnOf } from '../ui/notices';
import type { SchedulesApi } from './api';
import { ScheduleDraft } from './draft';
import { hostNotices, PRESETS } from './fields';

const TIME_ZONES = [...new Set(['UTC', ...Intl.supportedValuesOf('timeZone')])];

type Props = { draft: ScheduleDraft };

/** The schedule, if it was saved. */
export async function editSchedule(run: RunDraft, api: SchedulesApi, earlier?: ScheduleState) {
  const draft = new ScheduleDraft(run, api, earlier);
  await draft.load();
  const saved = await new FormDialog({
    title: earlier ? `Edit ${earlier.name}` : 'Schedule',
    label: earlier ? 'Save' : 'Schedule',
    body: <ScheduleForm draft={draft} />,
    submit: () => draft.save(),
  }).ask();
  warnOf(saved?.notices ?? []);
  return saved;
}

function ScheduleForm({ draft }: Props) {
  const { run } = draft;
  useUpdates(draft.changed);
  useUpdates(run.changed);
  const problem = draft.fields.deployed || draft.earlier?.definition ? '' : run.visibleProblem;
  return (
    <div className="nbrail-Form nbrail-ScheduleForm">
      <Notices notices={hostNotices()} />
      {!draft.earlier?.definition && (
        <TextField
          label="Target"
          value={run.target}
          placeholder="The top folder"
          onChange={target => draft.setTarget(target)}
        />
      )}
      {problem && <Problem>{problem}</Problem>}
      <TextField label="Name" placeholder={run.description?.name ?? ''} {...draft.bind('name')} />
      {!draft.earlier?.definition && <Source draft={draft} />}
      <Trigger draft={draft} />
      <KedroFields draft={run} />
      {run.description && !draft.earlier?.definition && (
        <Parameters draft={run} description={run.description} sweep={false} />
      )}
      {draft.otherParameters.map(name => (
        <TextField
          key={name}
          label={<code>{name}</code>}
          placeholder="Dropped"
          help="The target does not declare it. Empty it to drop it."
          value={run.edits.get(name) ?? ''}
          onChange={text => run.edit(name, text)}
        />
      ))}
      {run.takesArguments && (
        <TextField
          label="Arguments"
          placeholder='{"day": "{{ tick.date }}"}'
          value={run.jobArguments}
          onChange={jobArguments => run.choose({ jobArguments })}
        />
      )}
      {(run.takesArguments || Boolean(run.description?.parameters.length)) && (
        <p className="nbrail-Hint">
          A value can hold <code>{'{{ tick.date }}'}</code> or{' '}
          <code>{draft.fields.trigger === 'files' ? '{{ tick.files }}' : '{{ tick.time }}'}</code>.
        </p>
      )}
      <NotificationFields draft={draft} />
      <MoreOptions draft={draft} />
    </div>
  );
}

function Source({ draft }: Props) {
  const current = draft.deployments?.versions.find(version => version.current);
  const changed = draft.deployments?.moved_on.length;
  const option = (deployed: boolean, label: string, hint: string) => (
    <label className="nbrail-Choice">
      <input
        type="radio"
        name="nbrail-source"
        checked={draft.fields.deployed === deployed}
        disabled={deployed && !current}
        onChange={() => draft.edit({ deployed })}
      />
      {label}
      <span className="nbrail-Hint">{hint}</span>
    </label>
  );
  return (
    <>
      <span className="nbrail-ScheduleForm-label" id="nbrail-source">
        Runs
      </span>
      <div className="nbrail-Form-control" role="radiogroup" aria-labelledby="nbrail-source">
        {option(false, 'The working files', 'Every edit that you save reaches the next run.')}
        {option(
          true,
          'The deployed version',
          current
            ? `Now version ${current.number}, of ${formatMoment(current.created_at)}.${changed ? ` ${plural(changed, 'file')} changed since.` : ''}`
            : 'There is none yet. Choose Jobs → Deploy… first.',
        )}
      </div>
    </>
  );
}

function Trigger({ draft }: Props) {
  const { trigger, cron } = draft.fields;
  const preset = PRESETS.find(([expression]) => expression === cron)?.[0] ?? 'cron';
  const choose = (value: string) =>
    draft.edit(
      value === 'files' || value === 'after' || value === 'cron'
        ? { trigger: value, ...(value === 'cron' && trigger === 'cron' && { cron: `${cron} ` }) }
        : { trigger: 'cron', cron: value },
    );
  return (
    <>
      <SelectField
        label="When"
        value={trigger === 'cron' ? preset : trigger}
        options={[
          ...PRESETS,
          ['cron', 'At other times'],
          ['files', 'When files arrive'],
          ['after', 'After another target succeeds'],
        ]}
        onChange={choose}
      />
      {trigger === 'files' && (
        <TextField
          label="Files"
          placeholder="incoming/*.csv"
          help="From the top folder. A file counts once it has stopped changing."
          {...draft.bind('files')}
        />
      )}
      {trigger === 'after' && (
        <TextField
          label="After"
          placeholder="load.ipynb"
          help="From the top folder."
          {...draft.bind('after')}
        />
      )}
      {trigger === 'cron' && (
        <>
          <TextField
            label="Cron"
            placeholder="minute hour day month weekday"
            {...draft.bind('cron')}
          />
          <TextField
            label="Time zone"
            placeholder="UTC"
            offers={TIME_ZONES}
            {...draft.bind('timezone')}
          />
          <Upcoming preview={draft.preview} />
        </>
      )}
    </>
  );
}

function Upcoming({ preview }: { preview: CronPreview | string }) {
  const isProblem = typeof preview === 'string' && preview !== '';
  return (
    <div className="nbrail-Upcoming" role="status" data-problem={isProblem || undefined}>
      <strong>{typeof preview === 'string' ? preview : preview.words}</strong>
      {typeof preview !== 'string' && (
        <ol aria-label="Next times">
          {preview.times.map(time => (
            <li key={time}>
              {/* The server's wall-clock time, since the browser may not know the zone. */}
              {new Date(`${time.slice(0, 19)}Z`).toLocaleString(undefined, {
                dateStyle: 'full',
                timeStyle: 'short',
                timeZone: 'UTC',
              })}
            </li>
          ))}
        </ol>
      )}
    </div>
  );
}

function NotificationFields({ draft }: Props) {
  const { on, urls, attachReport } = draft.fields;
  return (
    <details>
      <summary>Notifications{urls.trim() && ': on'}</summary>
      <div className="nbrail-Form">
        <TextField
          type="lines"
          label="Send to"
          placeholder="mailtos://user:password@example.org"
          help="Apprise URLs, one a line: mail, Slack, Teams, webhooks and more. They are never shown again."
          {...draft.bind('urls')}
        />
        {(['failure', 'recovery', 'success'] as const).map(occasion => (
          <Checkbox
            key={occasion}
            label={`On ${occasion}`}
            checked={on.includes(occasion)}
            onChange={checked =>
              draft.edit({
                on: checked ? [...on, occasion] : on.filter(each => each !== occasion),
              })
            }
          />
        ))}
        <Checkbox
          label="Attach the notebook as HTML"
          checked={attachReport}
          onChange={draft.bind('attachReport').onChange}
        />
        <TextField label="If it takes over" placeholder="minutes" {...draft.bind('slowMinutes')} />
      </div>
    </details>
  );
}

function MoreOptions({ draft }: Props) {
  return (
    <details>
      <summary>More options</summary>
      <div className="nbrail-Form">
        <EngineField draft={draft.run} />
        <SelectField
          label="If still running"
          options={[
            ['queue', 'Queue one run'],
            ['skip', 'Skip the tick'],
            ['allow', 'Run side by side'],
          ]}
          {...draft.bind('overlap')}
        />
        <SelectField
          label="After a downtime"
          options={[
            ['latest', 'Run the latest missed tick'],
            ['all', 'Run every missed tick'],
            ['none', 'Run none'],
          ]}
          {...draft.bind('missed')}
        />
        <TextField
          type="lines"
          label="Variables"
          placeholder="TOKEN={{ secrets.token }}"
          help="Beside those of the project's .env. None come from JupyterLab."
          {...draft.bind('variables')}
        />
        <TextField label="Runs to keep" placeholder="All" {...draft.bind('keepRuns')} />
        <TextField label="Days to keep" placeholder="All" {...draft.bind('keepDays')} />
        <Checkbox
          label="Hold the kernel of a step that fails"
          checked={draft.fields.hold}
          onChange={draft.bind('hold').onChange}
        />
      </div>
    </details>
  );
}
