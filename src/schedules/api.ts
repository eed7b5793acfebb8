import { Signal } from '@lumino/signaling';

import type { Api } from '../api/client';
import type {
  CronPreview,
  Deployments,
  Run,
  RunRequest,
  ScheduleSettings,
  ScheduleState,
  Tick,
  Version,
} from '../api/types';

export class SchedulesApi {
  /** This page has changed a schedule or a deployment. */
  readonly changed = new Signal<this, void>(this);

  constructor(readonly api: Api) {}

  /** An open sidebar asks all day, which must not keep a hub from culling an idle server. */
  list(search: string, limit: number): Promise<ScheduleState[]> {
    const query = { search, limit: String(limit), no_track_activity: '1' };
    return this.api.request('GET', 'schedules', undefined, query);
  }

  previewCron(cron: string, timezone: string): Promise<CronPreview> {
    return this.api.request('GET', 'cron', undefined, { cron, timezone: timezone || undefined });
  }

  save(settings: ScheduleSettings, id?: string): Promise<ScheduleState> {
    return this.change(id ? 'PUT' : 'POST', `schedules/${id ?? ''}`, settings);
  }

  pause(id: string, paused: boolean): Promise<ScheduleState> {
    return this.change('PATCH', `schedules/${id}`, { paused });
  }

  remove(id: string): Promise<void> {
    return this.change('DELETE', `schedules/${id}`);
  }

  runNow(id: string): Promise<Tick> {
    return this.change('POST', `schedules/${id}/run`);
  }

  backfill(id: string, range: { from: string; to: string }): Promise<Tick[]> {
    return this.change('POST', `schedules/${id}/backfill`, range);
  }

  deployments(target: string): Promise<Deployments> {
    return this.api.request('GET', 'deployments', undefined, { target });
  }

  deploy(target: string, reason: string): Promise<Version> {
    return this.change('POST', 'deployments', { reason }, target);
  }

  /** Gives the test run, whose last act is to deploy. */
  deployIfItRuns(run: RunRequest, reason: string): Promise<Run> {
    return this.api.request('POST', 'deployments/test', { run, reason });
  }

  rollBack(target: string, current: number): Promise<Version> {
    return this.change('PATCH', 'deployments', { current }, target);
  }

  archiveUrl({ target, number }: Version): string {
    return this.api.fileUrl('deployments/download', { target, version: String(number) });
  }

  private async change<Reply>(method: string, route: string, body?: object, target?: string) {
    const reply = await this.api.request<Reply>(method, route, body, { target });
    this.changed.emit();
    return reply;
  }
}
