import type { RunSummary, StepRun } from '../api/types';

export interface Timed {
  started_at: string | null;
  ended_at: string | null;
}

/** How long a run or step took, or has taken by `now`. */
export function elapsedSeconds({ started_at, ended_at }: Timed, now: number): number | null {
  if (!started_at) {
    return null;
  }
  return Math.max(0, ((ended_at ? Date.parse(ended_at) : now) - Date.parse(started_at)) / 1000);
}

export function formatDuration(seconds: number): string {
  if (seconds < 0.9995) {
    return `${Math.round(seconds * 1000)} ms`;
  }
  if (seconds < 59.5) {
    return `${seconds.toFixed(seconds < 9.95 ? 1 : 0)} s`;
  }
  const whole = Math.round(seconds);
  const minutes = Math.floor(whole / 60);
  return minutes < 60
    ? `${minutes} min ${whole % 60} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** As a stopwatch shows it. */
export function formatClock(seconds: number): string {
  const part = (unit: number) => String(Math.floor(seconds / unit) % 60).padStart(2, '0');
  return seconds < 3600
    ? `${Math.floor(seconds / 60)}:${part(1)}`
    : `${Math.floor(seconds / 3600)}:${part(60)}:${part(1)}`;
}

export type Counted = Pick<StepRun, 'status' | 'completed_cells' | 'total_cells'> &
  Partial<
    Pick<RunSummary, 'is_pipeline' | 'completed_steps' | 'total_steps'> & Pick<StepRun, 'kind'>
  >;

/** A pipeline counts its steps, a Kedro node its phases, and anything else its cells. */
export function progressOf(of: Counted): { done: number; total: number; unit: string } {
  return of.is_pipeline
    ? { done: of.completed_steps ?? 0, total: of.total_steps ?? 0, unit: 'step' }
    : {
        done: of.completed_cells,
        total: of.total_cells,
        unit: of.kind === 'node' ? 'phase' : 'cell',
      };
}

/** "2 of 5 cells". Empty for a script, which has nothing to count. */
export function formatProgress(of: Counted): string {
  const { done, total, unit } = progressOf(of);
  return total ? `${done} of ${plural(total, unit)}` : '';
}

export function formatStatus(status: StepRun['status']): string {
  return status === 'cached' ? 'Reused' : capitalise(status);
}

/** Each as `name = value`. */
export function formatValues(values: Record<string, unknown>): string[] {
  return Object.entries(values).map(([name, value]) => `${name} = ${JSON.stringify(value)}`);
}

/** Text as it is, and anything else as JSON. */
export function textOf(value: unknown): string {
  return typeof value === 'string' ? value : (JSON.stringify(value) ?? '');
}

export function formatBytes(bytes: number): string {
  return bytes < 1e9 ? `${Math.round(bytes / 1e6)} MB` : `${(bytes / 1e9).toFixed(1)} GB`;
}

/** The time alone for today, and with the date otherwise. */
export function formatMoment(iso: string): string {
  const moment = new Date(iso);
  const today = moment.toDateString() === new Date().toDateString();
  return moment.toLocaleString(undefined, {
    dateStyle: today ? undefined : 'medium',
    timeStyle: 'short',
  });
}

export function capitalise(word: string): string {
  return word.charAt(0).toUpperCase() + word.slice(1);
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

export function withoutColours(text: string): string {
  // eslint-disable-next-line no-control-regex
  return text.replace(/\x1b\[[0-?]*[ -/]*[@-~]/g, '');
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The items of a list that was typed with `separator` between them. */
export function listIn(text: string, separator = ','): string[] {
  return text
    .split(separator)
    .map(item => item.trim())
    .filter(Boolean);
}
