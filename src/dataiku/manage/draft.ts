import type { DataikuCleaning, DataikuObject, DataikuPull } from '../../api/types';
import { saveTargets } from '../../run/saving';
import type { Services } from '../../services';
import { openDocuments } from '../../ui/documents';
import { listIn } from '../../ui/format';
import { DssDraft } from '../draft';

export type Kind = DataikuObject['kind'];
export type Task = 'pull' | 'clear' | 'delete';

export const KINDS_FOR: Record<Task, Kind[]> = {
  pull: [],
  clear: ['dataset', 'folder'],
  delete: ['recipe', 'dataset', 'folder', 'zone', 'file'],
};
const UNDER_WAY: Record<Task, string> = {
  pull: 'Pulling…',
  clear: 'Clearing…',
  delete: 'Deleting…',
};

interface Fields {
  project: string;
  /** The export. */
  name: string;
  task: Task;
  target: string;
  kinds: Kind[];
  exclude: string;
  force: boolean;
}

/** What the dialog for earlier exports holds. */
export class ManageDraft extends DssDraft<Fields> {
  /** All that nbrail has made in the project. Null until it is known. */
  objects: DataikuObject[] | null = null;

  constructor(target: string, services: Services) {
    super(
      { project: '', name: '', task: 'pull', target, kinds: [], exclude: '', force: false },
      services,
    );
  }

  get exports(): string[] {
    return [...new Set(this.objects?.map(each => each.export))];
  }

  /** Consent to overwrite is not carried from one task to another. */
  chooseTask(task: Task): void {
    this.edit({ task, kinds: KINDS_FOR[task], force: false });
  }

  submit(isPreview: boolean): Promise<void> {
    const { task, name, force } = this.fields;
    return this.attempt(isPreview ? 'Comparing…' : UNDER_WAY[task], async () => {
      const request = { name: name || null, force, dry_run: isPreview };
      await (task === 'pull' ? this.pull(request) : this.clean(request));
    });
  }

  protected override async readProject(): Promise<void> {
    const { project, name } = this.fields;
    this.objects = null;
    if (project) {
      this.objects = await this.services.api.request('GET', 'dataiku/objects', undefined, {
        project,
        instance: this.choices?.instance ?? undefined,
      });
    }
    this.fields.name = this.exports.includes(name) ? name : (this.exports[0] ?? '');
  }

  private async pull(request: Partial<DataikuPull>): Promise<void> {
    const target = this.fields.target.trim() || '.';
    // An unsaved edit must count as a change made here.
    await saveTargets(this.services, [target]);
    const { changes, dry_run } = await this.send('dataiku/pull', { ...request, target });
    const pulled = changes.filter(({ action }) => action === 'pull' && !dry_run);
    const outdated = openDocuments(this.services).filter(
      ({ path, model }) =>
        !model.dirty && pulled.some(({ name }) => `/${path}`.endsWith(`/${name}`)),
    );
    await Promise.all(outdated.map(context => context.revert()));
  }

  private async clean(request: Partial<DataikuCleaning>): Promise<void> {
    const { task, kinds, exclude } = this.fields;
    if (!kinds.length) {
      throw new Error('Choose at least one kind.'); // To the server, none means all.
    }
    await this.send(`dataiku/${task}`, { ...request, kinds, exclude: listIn(exclude) });
    if (task === 'delete' && !request.dry_run) {
      await this.readProject();
    }
  }
}
