/** A schedule's settings as a form holds them, and back. */
import { PageConfig } from '@jupyterlab/coreutils';

import type { RunRequest, ScheduleSettings, ScheduleState } from '../api/types';
import { listIn } from '../ui/format';

export const PRESETS = [
  ['0 * * * *', 'Every hour'],
  ['0 6 * * *', 'Every day'],
  ['0 6 * * MON-FRI', 'Every weekday'],
  ['0 6 * * MON', 'Every week'],
  ['0 6 1 * *', 'Every month'],
] as const;

export function hostNotices(): string[] {
  return PageConfig.getOption('hubPrefix')
    ? ['Schedules stop when JupyterHub culls this server, and go on when it starts again.']
    : [];
}

export type Fields = ReturnType<typeof fieldsOf>;

export function fieldsOf(schedule?: ScheduleState) {
  const { notify } = schedule ?? {};
  return {
    name: schedule?.name ?? '',
    trigger: (['files', 'after'] as const).find(each => schedule?.[each]) ?? ('cron' as const),
    cron: schedule ? (schedule.cron ?? '') : (PRESETS[1][0] as string),
    timezone: schedule?.timezone ?? Intl.DateTimeFormat().resolvedOptions().timeZone,
    files: schedule?.files ?? '',
    after: schedule?.after ?? '',
    deployed: schedule?.deployed ?? false,
    overlap: schedule?.overlap ?? 'queue',
    missed: schedule?.missed ?? 'latest',
    variables: Object.entries(schedule?.env ?? {})
      .map(pair => pair.join('='))
      .join('\n'),
    urls: notify?.urls.join('\n') ?? '',
    on: notify?.on ?? ['failure', 'recovery'],
    slowMinutes: notify?.slow_after ? String(notify.slow_after / 60) : '',
    attachReport: notify?.attach_report ?? false,
    keepRuns: String(schedule?.keep_runs ?? ''),
    keepDays: String(schedule?.keep_days ?? ''),
    hold: schedule?.request.hold ?? false,
  };
}

/** Throws if a field cannot be read. What the form does not show stays as in `earlier`. */
export function settingsOf(
  fields: Fields,
  request: RunRequest,
  earlier?: ScheduleState,
): ScheduleSettings {
  const slowMinutes = numberIn(fields.slowMinutes, 'The minutes');
  const variablesAreKept = earlier && fields.variables === fieldsOf(earlier).variables;
  return {
    request: { ...request, hold: fields.hold },
    name: fields.name.trim() || null,
    [fields.trigger]: fields[fields.trigger].trim() || null,
    timezone: fields.timezone.trim() || null,
    deployed: fields.deployed,
    overlap: fields.overlap,
    missed: fields.missed,
    env: variablesAreKept
      ? earlier.env
      : Object.fromEntries(listIn(fields.variables, '\n').map(variableIn)),
    notify: {
      urls: listIn(fields.urls, '\n'),
      on: fields.on,
      slow_after: slowMinutes && slowMinutes * 60,
      attach_report: fields.attachReport,
    },
    keep_runs: numberIn(fields.keepRuns, 'The runs to keep'),
    keep_days: numberIn(fields.keepDays, 'The days to keep'),
    settle: earlier?.settle,
    paused: earlier?.paused,
  };
}

function variableIn(line: string): [string, string] {
  const [name = '', ...value] = line.split('=');
  if (!value.length) {
    throw new Error(`Write each variable as NAME=value, not as "${line}".`);
  }
  return [name.trim(), value.join('=').trim()];
}

function numberIn(text: string, what: string): number | null {
  if (text.trim() && !(Number(text) > 0)) {
    throw new Error(`${what} must be a number above zero, not "${text}".`);
  }
  return Number(text) || null;
}
