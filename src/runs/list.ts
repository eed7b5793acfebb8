import { Signal } from '@lumino/signaling';

import { type Api, isActive } from '../api/client';
import type { RunDeleted, RunSummary, RunUpdated } from '../api/types';
import { messageOf } from '../ui/format';
import type { RunFeed } from './feed';

export interface RunFilter {
  search: string;
  status: RunSummary['status'][];
  /** A path from the root. */
  target?: string;
}

/** The runs that match a filter, newest first, kept up to date. */
export class RunList {
  readonly changed = new Signal<this, void>(this);
  runs: RunSummary[] = [];
  loaded = false;
  hasMore = false;
  problem = '';
  /** Changes that arrive while a page is on its way, and may be newer than it. */
  private meanwhile: (RunUpdated | RunDeleted)[] | null = null;

  constructor(
    private readonly api: Pick<Api, 'list'>,
    feed: RunFeed,
    public filter: RunFilter,
    private readonly pageSize = 50,
  ) {
    feed.connected.connect(() => void this.reload(), this);
    // Asking starts the service again, which is worth it only to learn how active runs ended.
    feed.lost.connect(() => this.runs.some(isActive) && void this.reload(), this);
    feed.changed.connect((_, event) => {
      this.meanwhile?.push(event);
      if (this.apply(event)) {
        this.changed.emit();
      }
    }, this);
  }

  dispose(): void {
    Signal.clearData(this);
  }

  setFilter(change: Partial<RunFilter>): Promise<void> {
    this.filter = { ...this.filter, ...change };
    this.changed.emit();
    return this.load(false, this.pageSize);
  }

  reload(): Promise<void> {
    return this.load(false, Math.max(this.pageSize, this.runs.length));
  }

  loadMore(): Promise<void> {
    return this.load(true, this.pageSize);
  }

  private async load(older: boolean, limit: number): Promise<void> {
    const meanwhile: RunList['meanwhile'] = (this.meanwhile = []);
    const before = older ? this.runs.at(-1)?.created_at : undefined;
    try {
      const page = await this.api.list({ ...this.filter, before, limit: String(limit) });
      if (this.meanwhile !== meanwhile) {
        return; // A later question has replaced this one.
      }
      this.runs = older ? [...this.runs, ...page] : page;
      [this.loaded, this.hasMore, this.problem] = [true, page.length === limit, ''];
      meanwhile.forEach(event => this.apply(event));
    } catch (error) {
      this.problem = this.meanwhile === meanwhile ? messageOf(error) : this.problem;
    }
    this.meanwhile = this.meanwhile === meanwhile ? null : this.meanwhile;
    this.changed.emit();
  }

  /** Whether the run concerns this list. A large canvas must not be drawn again for the runs of others. */
  private apply({ type, run }: RunUpdated | RunDeleted): boolean {
    const time = (each: RunSummary) => Date.parse(each.created_at);
    const oldest = this.runs.at(-1);
    const inLoadedPages = !this.hasMore || !oldest || time(run) >= time(oldest);
    const others = this.runs.filter(({ id }) => id !== run.id);
    const shown = type === 'run' && this.matches(run) && inLoadedPages;
    const concerns = shown || others.length < this.runs.length;
    this.runs = shown
      ? [run, ...others].sort((a, b) => time(b) - time(a) || a.id.localeCompare(b.id))
      : others;
    return concerns;
  }

  private matches(run: RunSummary): boolean {
    const { search, status, target } = this.filter;
    const fields = [run.name, run.path ?? '', run.id];
    return (
      (!target || run.path === target) &&
      (!status.length || status.includes(run.status)) &&
      fields.some(field => field.toLowerCase().includes(search.toLowerCase()))
    );
  }
}
