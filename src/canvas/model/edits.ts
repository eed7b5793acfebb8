import type { PipelineDocument, Position } from '../../api/types';
import {
  type Edit,
  EMPTY_DOCUMENT,
  filterItems,
  groupsAround,
  type Item,
  itemsOf,
  mapItems,
  withContents,
} from './items';
import { unlinkWhere } from './links';

export function chain(...edits: Edit[]): Edit {
  return document => edits.reduce((edited, edit) => edit(edited), document);
}

export function update<Kind extends Item>(ids: string[], change: Partial<Kind>): Edit {
  return document =>
    mapItems(document, item => (ids.includes(item.id) ? { ...item, ...change } : item));
}

export function insert({
  steps = [],
  comments = [],
  groups = [],
}: Partial<PipelineDocument>): Edit {
  return document => ({
    ...document,
    steps: [...document.steps, ...steps],
    comments: [...document.comments, ...comments],
    groups: [...document.groups, ...groups],
  });
}

/** A group goes with all that it holds. */
export function remove(ids: Iterable<string>): Edit {
  return document => {
    const gone = withContents(document, ids);
    const unlinked = unlinkWhere((from, to) => gone.has(from) || gone.has(to))(document);
    return filterItems(unlinked, ({ id }) => !gone.has(id));
  };
}

/** These items as a document of their own, with the links among them. */
export function extract(document: PipelineDocument, ids: Iterable<string>): PipelineDocument {
  const kept = withContents(document, ids);
  const unlinked = unlinkWhere((from, to) => !kept.has(from) || !kept.has(to))(document);
  const part = mapItems(
    filterItems(unlinked, ({ id }) => kept.has(id)),
    item => (item.group && !kept.has(item.group) ? { ...item, group: null } : item),
  );
  return insert(part)(EMPTY_DOCUMENT);
}

/** Moves each item by its offset. What a group holds moves with it. */
export function shift(offsets: Map<string, Position>): Edit {
  return document =>
    mapItems(document, item => {
      const by = [item, ...groupsAround(document, item)]
        .map(({ id }) => offsets.get(id))
        .findLast(Boolean);
      const { position } = item;
      return by && position
        ? {
            ...item,
            position: { x: Math.round(position.x + by.x), y: Math.round(position.y + by.y) },
          }
        : item;
    });
}

/** Puts a new group around these items, inside the group that holds the first. */
export function group(ids: string[], id: string): Edit {
  return document => {
    const members = itemsOf(document).filter(
      item =>
        ids.includes(item.id) &&
        !groupsAround(document, item).some(around => ids.includes(around.id)),
    );
    const { position = null, group = null } = members[0] ?? {};
    return chain(
      update(
        members.map(member => member.id),
        { group: id },
      ),
      insert({ groups: [{ id, label: 'Group', collapsed: false, position, group }] }),
    )(document);
  };
}

/** Takes a group away, and leaves what it held. */
export function ungroup(id: string): Edit {
  return document => {
    const group = document.groups.find(each => each.id === id)?.group ?? null;
    return remove([id])(
      mapItems(document, item => (item.group === id ? { ...item, group } : item)),
    );
  };
}
