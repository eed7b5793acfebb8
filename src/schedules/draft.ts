import type { CronPreview, Deployments, RunRequest, ScheduleState } from '../api/types';
import type { RunDraft } from '../run/draft';
import { kedroChoicesOf } from '../run/kedro';
import { Draft } from '../ui/draft';
import { messageOf } from '../ui/format';
import type { SchedulesApi } from './api';
import { type Fields, fieldsOf, settingsOf } from './fields';

/** What the Schedule dialog holds. The target and its parameters are in `run`. */
export class ScheduleDraft extends Draft<Fields> {
  /** The cron expression's next times, or why it has none. */
  preview: CronPreview | string = '';
  deployments: Deployments | null = null;
  private readonly editsAtFirst: Map<string, string>;

  constructor(
    readonly run: RunDraft,
    private readonly api: SchedulesApi,
    readonly earlier?: ScheduleState,
  ) {
    super(fieldsOf(earlier));
    if (earlier) {
      const { engine, arguments: given } = earlier.request;
      Object.entries(earlier.parameter_texts).forEach(([name, text]) => run.edits.set(name, text));
      run.engine = engine ?? '';
      run.kedro = kedroChoicesOf(earlier.request);
      run.jobArguments = Object.keys(given ?? {}).length ? JSON.stringify(given) : '';
    }
    this.editsAtFirst = new Map(run.edits);
  }

  async load(): Promise<void> {
    await Promise.all([this.setTarget(this.run.target), this.loadPreview()]);
    // Whoever has deployed a target most likely means that version to run.
    this.edit(this.earlier ? {} : { deployed: Boolean(this.deployments?.versions.length) });
    await this.run.described();
  }

  async setTarget(target: string): Promise<void> {
    await this.run.update({ target, deployed: false });
    const deployments = await this.api.deployments(target).catch(() => null);
    if (target === this.run.target) {
      this.deployments = deployments;
      // A schedule that exists goes over to the working files only if the user says so.
      this.edit(this.earlier || deployments?.versions.length ? {} : { deployed: false });
    }
  }

  override edit(change: Partial<Fields>): void {
    super.edit(change);
    if ('cron' in change || 'timezone' in change) {
      void this.loadPreview();
    }
    // The form shows the parameters and defaults of the code that the schedule runs.
    const deployed = this.fields.deployed && Boolean(this.deployments?.versions.length);
    if (deployed !== this.run.deployed) {
      void this.run.update({ deployed });
    }
  }

  /** The schedule's values that the target declares no field for. Emptying one drops it. */
  get otherParameters(): string[] {
    const declared = this.run.description?.parameters.map(({ name }) => name) ?? [];
    return [...this.editsAtFirst.keys()].filter(name => !declared.includes(name));
  }

  async save(): Promise<ScheduleState> {
    await this.run.described();
    return this.api.save(settingsOf(this.fields, this.request(), this.earlier), this.earlier?.id);
  }

  /** Options and values that were set from the shell stay as they are, unless they are edited here. */
  private request(): RunRequest {
    const asked = this.run.request();
    if (!this.earlier) {
      return asked;
    }
    const { params = {}, text_params = {} } = this.earlier.request;
    const isKept = ([name]: readonly [string, unknown]) =>
      this.run.edits.get(name) === this.editsAtFirst.get(name);
    const others = this.otherParameters.map(name => [name, this.run.edits.get(name)!] as const);
    const edited = [
      ...Object.entries(asked.text_params ?? {}),
      ...others.filter(([, text]) => text),
    ].filter(entry => !isKept(entry));
    return {
      ...this.earlier.request,
      target: asked.target,
      engine: asked.engine,
      ...(this.run.takesArguments && { arguments: asked.arguments }),
      ...(asked.kedro && {
        kedro: { ...this.earlier.request.kedro, ...asked.kedro },
        from_steps: asked.from_steps,
        to_steps: asked.to_steps,
      }),
      params: Object.fromEntries(Object.entries(params).filter(isKept)),
      text_params: Object.fromEntries([...Object.entries(text_params).filter(isKept), ...edited]),
    };
  }

  private async loadPreview(): Promise<void> {
    const { cron, timezone } = this.fields;
    const preview = cron.trim() ? await this.api.previewCron(cron, timezone).catch(messageOf) : '';
    if (cron === this.fields.cron && timezone === this.fields.timezone) {
      this.preview = preview;
      this.changed.emit();
    }
  }
}
