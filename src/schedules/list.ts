import { Poll } from '@lumino/polling';
import { Signal } from '@lumino/signaling';

import type { ScheduleState } from '../api/types';
import type { RunFeed } from '../runs/feed';
import { messageOf } from '../ui/format';
import type { SchedulesApi } from './api';

const PAGE_SIZE = 50;
// Ticks that start no run, and changes from the shell, are announced nowhere.
const POLL_MILLISECONDS = 5000;

/** The schedules that match a search, kept up to date while they are shown. */
export class ScheduleList {
  readonly changed = new Signal<this, void>(this);
  schedules: ScheduleState[] | null = null;
  search = '';
  problem = '';
  private limit = PAGE_SIZE;
  private isShown = false;
  private isConnected = true;
  private readonly poll = new Poll({
    auto: false,
    factory: () => this.load(),
    frequency: { interval: POLL_MILLISECONDS, backoff: false },
  });

  constructor(
    private readonly api: SchedulesApi,
    feed: RunFeed,
  ) {
    const statuses = new Map<string, string>();
    api.changed.connect(() => this.refresh());
    feed.changed.connect((_, { run }) => {
      const schedule = run.origin?.schedule;
      if (schedule && statuses.get(schedule) !== run.id + run.status) {
        statuses.set(schedule, run.id + run.status);
        setTimeout(() => this.refresh(), 100); // The tick follows its run by a moment.
      }
    });
    // Asking would start a service that the user has stopped.
    feed.lost.connect(() => this.follow({ isConnected: false }));
    feed.connected.connect(() => this.follow({ isConnected: true }));
  }

  get hasMore(): boolean {
    return this.schedules?.length === this.limit;
  }

  show(isShown: boolean): void {
    this.follow({ isShown, isConnected: true });
  }

  setSearch(search: string): void {
    [this.search, this.limit] = [search, PAGE_SIZE];
    this.changed.emit();
    this.refresh();
  }

  loadMore(): void {
    this.limit += PAGE_SIZE;
    this.refresh();
  }

  private follow(change: { isShown?: boolean; isConnected: boolean }): void {
    Object.assign(this, change);
    void (this.isShown && this.isConnected ? this.poll.start() : this.poll.stop());
  }

  private refresh(): void {
    if (this.isShown) {
      void this.poll.refresh();
    }
  }

  private async load(): Promise<void> {
    const { search } = this;
    try {
      const schedules = await this.api.list(search, this.limit);
      if (search === this.search) {
        [this.schedules, this.problem] = [schedules, ''];
      }
    } catch (error) {
      this.problem = messageOf(error);
    }
    this.changed.emit();
  }
}
