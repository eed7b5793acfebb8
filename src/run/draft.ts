import { Signal } from '@lumino/signaling';

import { parseJsonValue } from '../api/json';
import type { Description, KedroProject, RunRequest } from '../api/types';
import { KedroApi } from '../kedro/api';
import type { Services } from '../services';
import { listFolder } from '../ui/documents';
import { isJobConfig, isRunnable } from '../ui/files';
import { messageOf } from '../ui/format';
import { getOverrides } from './fields';
import { type KedroChoices, kedroRequest } from './kedro';
import { saveTargets } from './saving';

type Options = Pick<
  RunDraft,
  | 'name'
  | 'engine'
  | 'onlyChanged'
  | 'inPlace'
  | 'swept'
  | 'sweepValues'
  | 'jobArguments'
  | 'kedro'
  | 'isDirectorySubmitted'
>;

/** What the Run dialog holds. It outlives the dialog, which closes while the file picker is open. */
export class RunDraft {
  readonly changed = new Signal<this, void>(this);
  readonly edits = new Map<string, string>();
  kernel = '';
  /** Whether to describe the target's current deployed version, rather than its working files. */
  deployed = false;
  name = '';
  /** A runtime's name. Empty for this machine. */
  engine = '';
  onlyChanged = false;
  inPlace = false;
  /** The parameter to sweep, if any, and its values as typed. */
  swept = '';
  sweepValues = '';
  /** For a data job, as typed. */
  jobArguments = '';
  project: KedroProject | null = null;
  description: Description | null = null;
  /** When the target is a folder: what can be run in it. */
  choices: string[] | null = null;
  /** Why there is no description. */
  problem = '';
  /** For a directory, `problem` is shown only once the user tries to run it, rather than one of `choices`. */
  isDirectorySubmitted = false;
  private describing = Promise.resolve();
  private latestQuestion = 0;

  constructor(
    public target: string,
    readonly services: Pick<Services, 'api' | 'documents' | 'shell'>,
    /** For a Kedro project. */
    public kedro: KedroChoices = {},
  ) {}

  update(
    change: Partial<Pick<RunDraft, 'target' | 'kernel' | 'kedro' | 'deployed'>>,
  ): Promise<void> {
    Object.assign(this, change, { isDirectorySubmitted: false });
    this.changed.emit();
    return (this.describing = this.describe());
  }

  edit(name: string, text: string): void {
    this.edits.set(name, text);
    this.choose({});
  }

  /** Changes what has no bearing on the description. */
  choose(change: Partial<Options>): void {
    Object.assign(this, change);
    this.changed.emit();
  }

  /** The reason that there is no description, if the form should show it. */
  get visibleProblem(): string {
    return this.choices && !this.isDirectorySubmitted ? '' : this.problem;
  }

  /** Only a lone notebook has a kernel to choose, or can be swept. */
  get isLoneNotebook(): boolean {
    return (
      this.description?.is_pipeline === false && this.description.steps[0]?.kind === 'notebook'
    );
  }

  get takesArguments(): boolean {
    const { is_job, steps = [] } = this.description ?? {};
    return is_job || steps.some(({ kind }) => kind === 'sql' || kind === 'job');
  }

  /** The parameter that is swept. One chosen for another target does not count. */
  get sweep(): string {
    const known = this.description?.parameters.some(({ name }) => name === this.swept);
    return this.isLoneNotebook && known ? this.swept : '';
  }

  /** What the form asks for. Throws if something in it cannot be read. */
  request(): RunRequest {
    const fixed = this.description?.parameters.filter(({ name }) => name !== this.sweep) ?? [];
    return {
      target: this.target,
      name: this.name.trim() || null,
      kernel: (this.isLoneNotebook && this.kernel) || null,
      text_params: getOverrides(fixed, this.edits),
      each: this.sweep ? { [this.sweep]: this.sweepValues } : {},
      arguments: this.takesArguments ? parseArguments(this.jobArguments) : {},
      engine: (!this.project && this.engine) || null,
      changed: this.onlyChanged,
      in_place: this.inPlace && !this.project,
      ...(this.project && kedroRequest(this.kedro)),
    };
  }

  /** Resolves once `description` is of the target as it is typed now. */
  async described(): Promise<void> {
    for (let awaited; awaited !== this.describing;) {
      await (awaited = this.describing);
    }
  }

  private async describe(): Promise<void> {
    const question = ++this.latestQuestion;
    const { target, kernel, deployed, services } = this;
    const answer: Pick<RunDraft, 'description' | 'project' | 'choices' | 'problem'> = {
      description: null,
      project: null,
      choices: null,
      problem: '',
    };
    const paths = await listFolder(services.documents, target);
    // A folder with a config.ini is meant as a job. Any other may just hold files that run alone.
    const isMeantAsJob = paths?.some(isJobConfig);
    answer.choices = paths && !isMeantAsJob ? paths.filter(isRunnable) : null;
    try {
      await saveTargets(services, [target]);
      answer.description = await services.api.describe(target, kernel, deployed);
      if (answer.description.is_kedro) {
        const kedro = { pipeline: this.kedro.pipeline || null, env: this.kedro.env || null };
        const [api, asked] = [new KedroApi(services.api), { target, kedro }];
        [answer.description, answer.choices] = [null, null];
        // In this order, so that the form can offer another pipeline if this one cannot run.
        answer.project = await api.inspect(asked);
        answer.description = await api.describe(asked);
      }
    } catch (error) {
      answer.problem = messageOf(error);
    }
    if (question === this.latestQuestion) {
      Object.assign(this, answer);
      this.changed.emit();
    }
  }
}

function parseArguments(text: string): RunRequest['arguments'] {
  try {
    return parseJsonValue(text.trim() || '{}') as RunRequest['arguments'];
  } catch (error) {
    throw new Error(`The arguments must be JSON, such as {"day": 1}. ${messageOf(error)}`, {
      cause: error,
    });
  }
}
