import { Signal } from '@lumino/signaling';

import type { Api } from '../../api/client';
import type { PipelineDocument, Reading } from '../../api/types';
import { messageOf } from '../../ui/format';
import { type Edit, withIds } from './items';
import { Scale } from './scale';

const UNDO_STEPS = 200;

/** The open file, whose text is the only truth. */
interface TextFile {
  path(): string;
  text(): string;
  replace(text: string): void;
  markDirty(): void;
}

/**
 * Keeps a document in step with a file's text. An edit shows at once, and waits in a queue until Python has
 * turned it into text. If the text changes meanwhile, the answer is dropped and the edit applied to the new text.
 */
export class DocumentSync {
  readonly changed = new Signal<this, void>(this);
  /** A write gave steps other ids: from the old to the new. */
  readonly renamed = new Signal<this, Map<string, string>>(this);
  /** Of the latest text. */
  reading: Reading | null = null;
  /** With the edits that wait. While the text is broken, the last one that could be read. */
  document: PipelineDocument | null = null;
  /** Why the server could not be asked, or refused. The edits are kept. */
  failure = '';
  /** Fields that hold text not yet handed over. Each function hands it over. */
  readonly drafts = new Set<() => void>();
  private written: PipelineDocument | null = null;
  private pending: Edit[] = [];
  private outdated = true;
  private working: Promise<void> | null = null;
  private scale = new Scale('');
  // Not the text model's history, which JupyterLab clears when a text editor opens on the file.
  private past: string[] = [];
  private future: string[] = [];

  constructor(
    private readonly api: Pick<Api, 'readPipeline' | 'writePipeline'>,
    readonly file: TextFile,
  ) {}

  get broken(): boolean {
    return this.reading?.document === null;
  }

  get hasUnwrittenEdits(): boolean {
    return this.pending.length > 0;
  }

  get canUndo(): boolean {
    return !this.broken && this.past.length + this.pending.length > 0;
  }

  get canRedo(): boolean {
    return !this.broken && this.future.length > 0;
  }

  edit(edit: Edit): void {
    // An edit that was refused goes along with the next, which may mend it.
    const refused = this.failure ? this.pending.splice(0) : [];
    this.pending.push(document =>
      [...refused, edit].reduce((edited, each) => each(edited), document),
    );
    this.document &&= edit(this.document);
    this.file.markDirty();
    this.changed.emit();
    void this.catchUp();
  }

  /** Reads the same text again, since its problems depend on other files too. */
  refresh(): Promise<void> {
    this.outdated = true;
    return this.catchUp();
  }

  /** Resolves once text and document agree, or it is clear that they cannot. */
  catchUp(): Promise<void> {
    return (this.working ??= this.work());
  }

  /** Resolves once the text holds all that was typed. */
  async settle(): Promise<void> {
    this.drafts.forEach(handOver => handOver());
    await this.catchUp();
    if (this.failure && this.pending.length) {
      throw new Error(`The last change could not be written. ${this.failure}`);
    }
  }

  discardEdits(): void {
    [this.pending, this.document, this.failure] = [[], this.written, ''];
    this.changed.emit();
  }

  async undo(): Promise<void> {
    await this.catchUp();
    return this.pending.length ? this.discardEdits() : this.travel(this.past, this.future);
  }

  async redo(): Promise<void> {
    await this.catchUp();
    return this.travel(this.future, this.past);
  }

  private async travel(from: string[], to: string[]): Promise<void> {
    const text = this.broken ? undefined : from.pop();
    if (text !== undefined && this.reading) {
      to.push(this.file.text());
      this.reading = { ...this.reading, text }; // So that reading it counts as no new change.
      this.file.replace(text);
      await this.refresh();
    }
  }

  private async work(): Promise<void> {
    await Promise.resolve(); // `working` must be set before anything here can ask for more.
    try {
      for (let next = this.nextTask(); next; next = this.nextTask()) {
        await next;
      }
      this.failure = '';
    } catch (error) {
      this.failure = messageOf(error);
    }
    this.working = null;
    this.changed.emit();
  }

  private nextTask(): Promise<void> | null {
    const [text, edit] = [this.file.text(), this.pending[0]];
    if (this.outdated || text !== this.reading?.text) {
      return this.read(text);
    }
    return edit && this.written && !this.broken ? this.write(text, edit(this.written)) : null;
  }

  private async read(text: string): Promise<void> {
    this.outdated = false;
    const reading = await this.api.readPipeline(this.file.path(), text);
    if (text === this.file.text()) {
      this.adopt({ ...reading, text });
    }
  }

  private async write(text: string, edited: PipelineDocument): Promise<void> {
    const reading = await this.api.writePipeline(this.file.path(), text, this.scale.toFile(edited));
    if (text !== this.file.text()) {
      return;
    }
    if (!reading.document) {
      throw new Error(reading.problems[0]?.message ?? 'It would break the file.');
    }
    const ids = changedIds(edited, reading.document);
    const back = new Map([...ids].map(([before, after]) => [after, before]));
    this.pending = this.pending
      .slice(1)
      .map(edit => (ids.size ? document => withIds(edit(withIds(document, back)), ids) : edit));
    this.renamed.emit(ids);
    this.file.replace(reading.text);
    this.adopt(reading);
  }

  private adopt(reading: Reading): void {
    if (this.reading?.document && this.reading.text !== reading.text) {
      this.past = [...this.past, this.reading.text].slice(-UNDO_STEPS);
      this.future = [];
    }
    this.reading = reading;
    if (reading.document) {
      this.scale = new Scale(this.file.path(), this.scale);
      this.written = this.scale.toCanvas(reading.document);
      this.document = this.pending.reduce((edited, edit) => edit(edited), this.written);
    }
    this.changed.emit();
  }
}

/** In a native file, a step's id follows its name. */
function changedIds(sent: PipelineDocument, received: PipelineDocument): Map<string, string> {
  const ids = new Set(received.steps.map(({ id }) => id));
  return new Map(
    sent.steps
      .filter(({ id, name }) => !ids.has(id) && ids.has(name))
      .map(({ id, name }) => [id, name]),
  );
}
