/** The order of steps. */
import type { PipelineDocument } from '../../api/types';
import { type Edit, stepsIn } from './items';

/** The ids of a step and of one that runs after it, or of a comment and of what it is attached to. */
export type Pair = [from: string, to: string];

/** These steps, and all that lead to them. */
function upstreamOf({ steps }: PipelineDocument, ids: string[]): Set<string> {
  const needs = new Map(steps.map(step => [step.id, step.needs]));
  const found = new Set(ids);
  for (const id of found) {
    needs.get(id)?.forEach(need => found.add(need));
  }
  return found;
}

/** This step, and all that follow from it. */
export function downstreamOf({ steps }: PipelineDocument, id: string): Set<string> {
  const found = new Set([id]);
  for (const each of found) {
    steps.filter(({ needs }) => needs.includes(each)).forEach(step => found.add(step.id));
  }
  return found;
}

export function closesCycle(document: PipelineDocument, [from, to]: Pair): boolean {
  return upstreamOf(document, [from]).has(to);
}

/** What a line from one box to another stands for. A group is left by its last steps, and entered by its first. */
export function pairsBetween(document: PipelineDocument, source: string, target: string): Pair[] {
  if (document.comments.some(({ id }) => id === source)) {
    return [[source, target]];
  }
  const [before, after] = [stepsIn(document, [source]), stepsIn(document, [target])];
  const last = before.filter(({ id }) => !before.some(({ needs }) => needs.includes(id)));
  const first = after.filter(({ needs }) => !after.some(({ id }) => needs.includes(id)));
  return last.flatMap(from => first.map((to): Pair => [from.id, to.id]));
}

/** Leaves out any pair that would close a cycle. */
export function link(pairs: Pair[]): Edit {
  const add = (ids: string[], id: string) => [...new Set([...ids, id])];
  return document =>
    pairs.reduce((linked, [from, to]) => {
      if (linked.comments.some(({ id }) => id === from)) {
        const comments = linked.comments.map(each =>
          each.id === from ? { ...each, attached_to: add(each.attached_to, to) } : each,
        );
        return { ...linked, comments };
      }
      const steps = linked.steps.map(step =>
        step.id === to ? { ...step, needs: add(step.needs, from) } : step,
      );
      return closesCycle(linked, [from, to]) ? linked : { ...linked, steps };
    }, document);
}

export function unlinkWhere(unwanted: (...pair: Pair) => boolean): Edit {
  return document => ({
    ...document,
    steps: document.steps.map(step => ({
      ...step,
      needs: step.needs.filter(need => !unwanted(need, step.id)),
    })),
    comments: document.comments.map(comment => ({
      ...comment,
      attached_to: comment.attached_to.filter(id => !unwanted(comment.id, id)),
    })),
  });
}

export function unlink(pairs: Pair[]): Edit {
  return unlinkWhere((from, to) => pairs.some(pair => pair[0] === from && pair[1] === to));
}
