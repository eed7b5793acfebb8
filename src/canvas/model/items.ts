/** The things that a document holds, and how they nest. */
import type { Comment, DocumentStep, Group, PipelineDocument, Settings } from '../../api/types';

export type Item = DocumentStep | Comment | Group;

/** Changes a document without touching it. It may be applied again to a newer one. */
export type Edit = (document: PipelineDocument) => PipelineDocument;

export const NO_SETTINGS: Settings = {
  label: null,
  kernel: null,
  env: null,
  inputs: null,
  include_subfolders: null,
  outputs: null,
  returns: null,
  retries: null,
  retry_delay: null,
  timeout: null,
  cell_timeout: null,
  cpu: null,
  memory: null,
  gpu: null,
  image: null,
  disabled: null,
  reuse: null,
  kubernetes: null,
};

export const EMPTY_DOCUMENT: PipelineDocument = {
  name: null,
  description: null,
  parameters: [],
  defaults: NO_SETTINGS,
  parallel: true,
  steps: [],
  comments: [],
  groups: [],
};

export function newStep(fields: Partial<DocumentStep> & Pick<DocumentStep, 'id'>): DocumentStep {
  return {
    ...NO_SETTINGS,
    name: fields.id,
    run: '',
    component: null,
    needs: [],
    params: {},
    env_params: [],
    args: [],
    for_each: {},
    concurrency: null,
    condition: null,
    always: false,
    position: null,
    group: null,
    ...fields,
  };
}

export const titleOf = (step: DocumentStep) => step.label || step.name;

export function itemsOf({ steps, comments, groups }: PipelineDocument): Item[] {
  return [...steps, ...comments, ...groups];
}

export function mapItems(
  document: PipelineDocument,
  change: <Each extends Item>(item: Each) => Each,
): PipelineDocument {
  const { steps, comments, groups } = document;
  return {
    ...document,
    steps: steps.map(change),
    comments: comments.map(change),
    groups: groups.map(change),
  };
}

export function filterItems(
  document: PipelineDocument,
  keep: (item: Item) => boolean,
): PipelineDocument {
  const { steps, comments, groups } = document;
  return {
    ...document,
    steps: steps.filter(keep),
    comments: comments.filter(keep),
    groups: groups.filter(keep),
  };
}

/** The groups around an item, from the inside out. */
export function groupsAround({ groups }: PipelineDocument, item: Item): Group[] {
  const around: Group[] = [];
  const parentOf = (child: Item) => groups.find(({ id }) => id === child.group);
  // A file written by hand may put a group inside itself.
  for (
    let group = parentOf(item);
    group && group !== item && !around.includes(group);
    group = parentOf(group)
  ) {
    around.push(group);
  }
  return around;
}

/** These items, and all that the groups among them hold. */
export function withContents(document: PipelineDocument, ids: Iterable<string>): Set<string> {
  const chosen = new Set(ids);
  const held = (item: Item) =>
    [item, ...groupsAround(document, item)].some(({ id }) => chosen.has(id));
  return new Set(
    itemsOf(document)
      .filter(held)
      .map(({ id }) => id),
  );
}

export function stepsIn(document: PipelineDocument, ids: Iterable<string>): DocumentStep[] {
  const all = withContents(document, ids);
  return document.steps.filter(({ id }) => all.has(id));
}

/** Gives items other ids, wherever they are named. */
export function withIds(document: PipelineDocument, ids: Map<string, string>): PipelineDocument {
  const renamed = (id: string) => ids.get(id) ?? id;
  return mapItems(document, item => ({
    ...item,
    id: renamed(item.id),
    group: item.group && renamed(item.group),
    ...('needs' in item && { needs: item.needs.map(renamed) }),
    ...('attached_to' in item && { attached_to: item.attached_to.map(renamed) }),
  }));
}

/** Hands out names that nothing in the document has, as a name or as an id. */
export function namer(document: PipelineDocument): (wanted: string) => string {
  const taken = new Set([
    ...itemsOf(document).map(({ id }) => id),
    ...document.steps.map(({ name }) => name),
  ]);
  return wanted => {
    let name = wanted;
    for (let number = 2; taken.has(name); number++) {
      name = `${wanted.replace(/_\d+$/, '')}_${number}`;
    }
    taken.add(name);
    return name;
  };
}

/** A name that an expression can use: `steps.load_data.rows`. */
export function nameForFile(path: string): string {
  const stem = path.replace(/^.*\//, '').replace(/(\.rail)?\.[^.]*$/, '');
  const name = stem.replace(/[^\p{L}\p{N}]+/gu, '_').replace(/^_|_$/g, '');
  return /^\p{L}/u.test(name) ? name : `step_${name}`.replace(/_$/, '');
}
