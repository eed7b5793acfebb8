import { JSONExt } from '@lumino/coreutils';
import type { IDisposable } from '@lumino/disposable';
import { Signal } from '@lumino/signaling';

import { type Api, isActive } from '../../api/client';
import type { PipelineDocument, Run, RunRequest } from '../../api/types';
import { outOfDate } from '../../graph/progress';
import type { RunFeed } from '../../runs/feed';
import { RunList } from '../../runs/list';
import { messageOf } from '../../ui/format';
import type { Edit } from './items';
import { Scale } from './scale';

const MIN_POLL_MS = 2000;
/** The pause after a poll, as a multiple of its duration. It bounds the load of a large pipeline. */
const POLL_IDLE_FACTOR = 20;

/** The runs of one pipeline, and the one that its canvas shows: the latest, unless the user picks another. */
export class RunHistory {
  readonly changed = new Signal<this, void>(this);
  readonly list: RunList;
  run: Run | null = null;
  /** The run that the user picked, and the pipeline as it was then. */
  past: { id: string; document: PipelineDocument } | null = null;
  /** Why each step that is out of date would run, by name. */
  stale = new Map<string, string>();
  problem = '';
  /** What else a run would be given. */
  options: Partial<RunRequest> = {};
  private watched: { id: string; stream: IDisposable } | null = null;
  private latestPlan = 0;
  private pollTimer: ReturnType<typeof setTimeout> | undefined;
  private isDisposed = false;
  private latestPick = '';

  constructor(
    private readonly api: Api,
    feed: RunFeed,
    private target: string,
    private readonly isVisible: () => boolean,
  ) {
    this.schedulePoll(MIN_POLL_MS);
    this.list = new RunList(api, feed, { search: '', status: [], target });
    this.list.changed.connect(() => this.follow());
    void this.list.reload();
  }

  dispose(): void {
    this.isDisposed = true;
    clearTimeout(this.pollTimer);
    this.watched?.stream.dispose();
    this.list.dispose();
  }

  retarget(target: string): void {
    this.target = target;
    void this.list.setFilter({ target });
  }

  /** An empty id goes back to the present. */
  async pick(id: string): Promise<void> {
    [this.latestPick, this.problem] = [id, ''];
    try {
      const past = id ? { id, document: await this.documentOf(id) } : null;
      this.past = id === this.latestPick ? past : this.past;
    } catch (error) {
      this.problem = messageOf(error);
    }
    this.follow();
  }

  /** Changes how an earlier pipeline is shown, and nothing else. */
  rearrange(edit: Edit): void {
    this.past &&= { ...this.past, document: edit(this.past.document) };
    this.changed.emit();
  }

  /** Asks which steps are out of date. Before the first run all are, which is no news. */
  async plan(): Promise<void> {
    const question = ++this.latestPlan;
    const settled = this.run && !isActive(this.run);
    // A pipeline that cannot be planned has problems, and those are shown already.
    const plan = settled
      ? await this.api
          .plan({ ...this.options, target: this.target, changed: true })
          .catch(() => null)
      : null;
    const stale = outOfDate(plan);
    if (question === this.latestPlan && !JSONExt.deepEqual([...stale], [...this.stale])) {
      this.stale = stale;
      this.changed.emit();
    }
  }

  /** Data and modules change outside JupyterLab too, and no event reports that. */
  private async pollPlan(): Promise<void> {
    const startTime = performance.now();
    if (this.isVisible() && !document.hidden) {
      await this.plan();
    }
    this.schedulePoll(Math.max(MIN_POLL_MS, POLL_IDLE_FACTOR * (performance.now() - startTime)));
  }

  private schedulePoll(delayMs: number): void {
    if (!this.isDisposed) {
      this.pollTimer = setTimeout(() => void this.pollPlan(), delayMs);
    }
  }

  private async documentOf(id: string): Promise<PipelineDocument> {
    const { document } = await this.api.readPipeline(this.target, await this.api.source(id));
    if (!document) {
      throw new Error('The pipeline of that run can no longer be read.');
    }
    return new Scale(this.target).toCanvas(document);
  }

  private follow(): void {
    const { runs } = this.list;
    this.past = runs.some(({ id }) => id === this.past?.id) ? this.past : null;
    const id = this.past?.id ?? runs[0]?.id;
    if (id !== this.watched?.id) {
      this.watched?.stream.dispose();
      [this.run, this.stale] = [null, new Map()];
      this.latestPlan++;
      this.watched = id ? { id, stream: this.api.watchRun(id, run => this.show(run)) } : null;
    }
    this.changed.emit();
  }

  private show(run: Run): void {
    this.run = run;
    this.changed.emit();
    if (!isActive(run)) {
      void this.plan();
    }
  }
}
