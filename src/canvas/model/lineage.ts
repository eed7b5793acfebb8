import { PathExt } from '@jupyterlab/coreutils';

import type { MissingLink, PipelineDocument, Run, StepRun } from '../../api/types';
import { closesCycle, type Pair } from './links';

export interface Suggestion extends MissingLink {
  pair: Pair;
}

/** Links between steps that shared a file in this run, and that the document does not order. */
export function suggestLinks(
  document: PipelineDocument,
  run: Pick<Run, 'steps' | 'missing_links'>,
): Suggestion[] {
  const fromRoot = (step: StepRun, file: string) =>
    PathExt.join(PathExt.dirname(step.path ?? ''), file);
  // A file that several steps write, such as a log, says nothing of their order.
  const writers = new Map<string, string | null>();
  for (const step of run.steps) {
    for (const path of step.writes.map(file => fromRoot(step, file))) {
      writers.set(path, writers.has(path) && writers.get(path) !== step.node ? null : step.node);
    }
  }
  const seen = run.steps.flatMap(step =>
    step.reads.flatMap(file => {
      const writer = writers.get(fromRoot(step, file));
      return writer ? [{ writer, reader: step.node, file }] : [];
    }),
  );
  const ids = new Map(document.steps.map(({ id, name }) => [name, id]));
  const distinct = new Map(
    [...seen, ...run.missing_links].map(each => [`${each.writer}\n${each.reader}`, each]),
  );
  return [...distinct.values()].flatMap(found => {
    const [from, to] = [ids.get(found.writer), ids.get(found.reader)];
    const unordered =
      from && to && !closesCycle(document, [to, from]) && !closesCycle(document, [from, to]);
    return unordered ? [{ ...found, pair: [from, to] }] : [];
  });
}
