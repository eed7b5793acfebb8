import type { DataikuChoices, DataikuReport } from '../api/types';
import type { Services } from '../services';
import { Draft } from '../ui/draft';
import { messageOf } from '../ui/format';

/** What a dialog holds that works on a DSS project. */
export abstract class DssDraft<Fields extends { project: string }> extends Draft<Fields> {
  choices: DataikuChoices | null = null;
  report: DataikuReport | null = null;
  problem = '';
  /** What is under way, in words. */
  activity = '';

  constructor(
    fields: Fields,
    protected readonly services: Services,
  ) {
    super(fields);
  }

  abstract submit(isPreview: boolean): Promise<void>;

  override edit(change: Partial<Fields>): void {
    [this.report, this.problem] = [null, ''];
    super.edit(change);
  }

  connect(instance?: string): Promise<void> {
    return this.attempt('Asking DSS…', async () => {
      this.choices = await this.services.api.request<DataikuChoices>('GET', 'dataiku', undefined, {
        instance,
      });
      const { projects, problem } = this.choices;
      this.problem = problem ?? '';
      if (!projects.includes(this.fields.project)) {
        this.fields.project = (projects.length === 1 && projects[0]) || '';
      }
      await this.readProject();
    });
  }

  chooseProject(project: string): Promise<void> {
    this.fields.project = project;
    return this.attempt('Asking DSS…', () => this.readProject());
  }

  protected async readProject(): Promise<void> {}

  /** Sends a request about the chosen project. */
  protected async send(route: string, request: object): Promise<DataikuReport> {
    const { project } = this.fields;
    if (!project) {
      throw new Error('Choose a DSS project.');
    }
    const body = { ...request, project, instance: this.choices?.instance };
    return (this.report = await this.services.api.request<DataikuReport>('POST', route, body));
  }

  protected async attempt(activity: string, act: () => Promise<void>): Promise<void> {
    if (this.activity) {
      return;
    }
    this.activity = activity;
    this.edit({});
    await act().catch(error => (this.problem = messageOf(error)));
    this.activity = '';
    this.changed.emit();
  }
}

export type AnyDraft = Omit<DssDraft<{ project: string }>, 'bind' | 'edit'>;
