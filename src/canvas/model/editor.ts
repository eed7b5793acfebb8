import { UUID } from '@lumino/coreutils';
import { Signal } from '@lumino/signaling';

import type {
  Comment,
  DocumentStep,
  Group,
  PipelineDocument,
  Position,
  Problem,
  StepRun,
} from '../../api/types';
import { boundsOf, type Rect } from '../../graph/geometry';
import { chain, extract, group, insert, remove, shift, update } from './edits';
import type { RunHistory } from './history';
import {
  type Edit,
  EMPTY_DOCUMENT,
  groupsAround,
  itemsOf,
  nameForFile,
  namer,
  newStep,
  stepsIn,
  withIds,
} from './items';
import { placer } from './layout';
import { unlink } from './links';
import { fromPipeline, fromRoot } from './paths';
import { isElyra } from './scale';
import { boxesOf, CARD, freePlace, linesOf, sizeOfComment } from './scene';
import type { DocumentSync } from './sync';

/** Shared by all canvases of the page. Its steps name their files from the root. */
let clipboard: PipelineDocument | null = null;

/** One canvas: what it shows, what is selected, and the edits that need to know either. */
export class Editor {
  readonly changed = new Signal<this, void>(this);
  /** Asks the view to bring these boxes into sight. */
  readonly revealed = new Signal<this, string[]>(this);
  /** Ids of boxes and lines. */
  selection: ReadonlySet<string> = new Set();
  /** Counts the user's changes of selection, so that a form can outlive a change of its step's id. */
  selections = 0;
  /** The comment that is being typed in. */
  typingIn: string | null = null;
  /** The id of the record whose results show, where the selected step has several. */
  record: number | null = null;
  private readonly place = placer();
  private shown = { source: EMPTY_DOCUMENT, placed: EMPTY_DOCUMENT };

  constructor(
    readonly sync: DocumentSync,
    readonly history: RunHistory,
  ) {
    sync.changed.connect(() => this.changed.emit(), this);
    history.changed.connect(() => this.changed.emit(), this);
    sync.renamed.connect((_, ids) => {
      this.selection = new Set([...this.selection].map(id => ids.get(id) ?? id));
    }, this);
  }

  dispose(): void {
    Signal.clearData(this);
    this.history.dispose();
  }

  get path(): string {
    return this.sync.file.path();
  }

  /** With a position for everything. */
  get document(): PipelineDocument {
    const source = this.history.past?.document ?? this.sync.document ?? EMPTY_DOCUMENT;
    this.shown = source === this.shown.source ? this.shown : { source, placed: this.place(source) };
    return this.shown.placed;
  }

  get editable(): boolean {
    return this.sync.document !== null && !this.sync.broken && !this.history.past;
  }

  get selectedIds(): string[] {
    return itemsOf(this.document).flatMap(({ id }) => (this.selection.has(id) ? id : []));
  }

  /** Those inside selected groups too. */
  get selectedSteps(): DocumentStep[] {
    return stepsIn(this.document, this.selection);
  }

  /** Those of the present text, which an earlier run has nothing to do with. */
  get problems(): Problem[] {
    return this.history.past ? [] : (this.sync.reading?.problems ?? []);
  }

  get canPaste(): boolean {
    return clipboard !== null;
  }

  select(ids: Iterable<string>): void {
    const selection = new Set(ids);
    if (
      selection.size !== this.selection.size ||
      [...selection].some(id => !this.selection.has(id))
    ) {
      this.selection = selection;
      this.selections++;
      this.record = null;
      this.changed.emit();
    }
  }

  /** Selects an item and shows it, or the collapsed group that hides it. */
  reveal(id: string): void {
    const item = itemsOf(this.document).find(each => each.id === id);
    if (item) {
      this.select([id]);
      this.revealed.emit([
        id,
        ...groupsAround(this.document, item).flatMap(each => (each.collapsed ? each.id : [])),
      ]);
    }
  }

  revealNamed(name: string | null): void {
    this.reveal(this.document.steps.find(step => step.name === name)?.id ?? '');
  }

  showRecord(id: number): void {
    this.record = id;
    this.changed.emit();
  }

  revealRecord({ id, node }: StepRun): void {
    this.revealNamed(node);
    this.showRecord(id);
  }

  typeIn(comment: string | null): void {
    this.typingIn = comment;
    this.changed.emit();
  }

  /** For an edit that moves nothing. It writes no positions into a file that has none. */
  edit(edit: Edit): void {
    if (this.editable) {
      this.sync.edit(edit);
    }
  }

  /** For an edit of places. It first fixes everything where it is shown, so that nothing else jumps. */
  arrange(edit: Edit): void {
    this.edit(chain(this.place, edit));
  }

  /** Takes paths from the root, and puts the steps in a column. */
  addFiles(paths: string[], at: Position): void {
    const name = namer(this.document);
    const taken = this.obstacles();
    const steps = paths.map(path => {
      const position = freePlace(taken, at);
      taken.push({ ...position, ...CARD });
      const own = name(nameForFile(path));
      return newStep({
        id: this.idFor(own),
        name: own,
        run: fromPipeline(this.path, path),
        position,
      });
    });
    this.add({ steps });
  }

  /** It is attached to what is selected, and then goes above that. */
  addComment(at: Position): void {
    const boxes = boxesOf(this.document).filter(
      ({ kind, item }) => kind !== 'comment' && this.selection.has(item.id),
    );
    const id = this.idFor(namer(this.document)('comment'));
    const attached_to = boxes.map(({ item }) => item.id);
    const comment: Comment = {
      id,
      text: '',
      position: null,
      width: null,
      height: null,
      attached_to,
      group: null,
    };
    const size = sizeOfComment(comment);
    const { x, y } = boundsOf(boxes);
    const position = freePlace(
      this.obstacles(),
      boxes.length ? { x, y: y - size.height - 40 } : at,
      size,
    );
    this.add({ comments: [{ ...comment, position }] });
    this.typeIn(id);
  }

  groupSelection(): void {
    const id = this.idFor(namer(this.document)('group'));
    this.arrange(group(this.selectedIds, id));
    this.select([id]);
  }

  /** A group collapses into the corner of its frame. */
  setCollapsed(id: string, collapsed: boolean): void {
    if (this.history.past) {
      return this.history.rearrange(update<Group>([id], { collapsed }));
    }
    const box = boxesOf(this.document).find(({ item }) => item.id === id);
    const corner = collapsed && box && { position: { x: Math.round(box.x), y: Math.round(box.y) } };
    this.arrange(update<Group>([id], { collapsed, ...corner }));
  }

  deleteSelection(): void {
    const pairs = linesOf(this.document).flatMap(line =>
      this.selection.has(line.id) ? line.pairs : [],
    );
    const ids = this.selectedIds;
    this.select([]);
    this.edit(chain(unlink(pairs), remove(ids)));
  }

  copy(): void {
    clipboard = withFiles(extract(this.document, this.selection), run => fromRoot(this.path, run));
    this.changed.emit();
  }

  /** Without a place, it goes beneath where it came from. */
  paste(at?: Position): void {
    if (!clipboard) {
      return;
    }
    const name = namer(this.document);
    const steps = clipboard.steps.map(step => ({ ...step, name: name(step.name) }));
    const ids = new Map([
      ...steps.map(step => [step.id, this.idFor(step.name)] as const),
      ...clipboard.comments.map(({ id }) => [id, this.idFor(name('comment'))] as const),
      ...clipboard.groups.map(({ id }) => [id, this.idFor(name('group'))] as const),
    ]);
    const copy = withFiles(withIds({ ...clipboard, steps }, ids), path =>
      fromPipeline(this.path, path),
    );
    const bounds = boundsOf(boxesOf(copy));
    const place = freePlace(this.obstacles(), at ?? bounds, bounds);
    const by = { x: place.x - bounds.x, y: place.y - bounds.y };
    this.add(shift(new Map([...ids.values()].map(id => [id, by])))(copy));
  }

  private add(items: Partial<PipelineDocument>): void {
    const ids = itemsOf({ ...EMPTY_DOCUMENT, ...items }).map(({ id }) => id);
    this.arrange(insert(items));
    this.select(ids);
    this.revealed.emit(ids);
  }

  private obstacles(): Rect[] {
    return boxesOf(this.document);
  }

  /** The id that the file will give a new item, so that it need not change with the write. */
  private idFor(name: string): string {
    return isElyra(this.path) ? UUID.uuid4() : name;
  }
}

function withFiles(
  document: PipelineDocument,
  convert: (path: string) => string,
): PipelineDocument {
  const isRelative = (path: string) => path && !path.startsWith('/');
  return {
    ...document,
    steps: document.steps.map(step =>
      isRelative(step.run) ? { ...step, run: convert(step.run) } : step,
    ),
  };
}
