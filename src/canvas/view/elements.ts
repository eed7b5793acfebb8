/** The scene in React Flow's terms. The data is plain, so that what has not changed need not be drawn again. */
import { JSONExt, type ReadonlyPartialJSONValue } from '@lumino/coreutils';
import { type Edge, type Node, Position as Side } from '@xyflow/react';

import type { PipelineDocument } from '../../api/types';
import { type CardFacts, spokenLabel } from '../../graph/cards';
import { ARROW } from '../../graph/flow';
import { recordsByNode, summarise } from '../../graph/progress';
import { plural } from '../../ui/format';
import type { Editor } from '../model/editor';
import { stepsIn, titleOf } from '../model/items';
import type { Suggestion } from '../model/lineage';
import type { Pair } from '../model/links';
import { withoutStep } from '../model/problems';
import { type Box, boxesOf, linesOf } from '../model/scene';

export type CardNode = Node<CardFacts, 'step' | 'stack' | 'frame'>;
export type CommentNode = Node<{ text: string; typing: boolean; editable: boolean }, 'comment'>;
export type CanvasNode = CardNode | CommentNode;
export type CanvasEdge = Edge<{ pairs: Pair[]; file?: string }>;

/** What each step and group says, by id. It does not depend on places, so a drag need not work it out again. */
export function cardsOf({ document, history, problems }: Editor): Map<string, CardFacts> {
  const records = recordsByNode(history.run);
  const stale = history.past ? new Map<string, string>() : history.stale;
  const stateOf = (names: string[]) => ({
    problems: problems.filter(({ step }) => step !== null && names.includes(step)).map(withoutStep),
    stale: names.map(name => stale.get(name)).find(reason => reason !== undefined) ?? null,
    progress: summarise(names.flatMap(name => records.get(name) ?? [])),
  });
  const cards = new Map<string, CardFacts>();
  for (const step of document.steps) {
    const marks = [
      Object.keys(step.for_each).length > 0 && 'each',
      step.condition !== null && 'if',
      step.always && 'always',
    ];
    cards.set(step.id, {
      title: titleOf(step),
      subtitle: step.component ? `Component ${step.component}` : step.run.replace(/^.*\//, ''),
      file: step.run,
      marks: marks.filter(mark => mark !== false),
      disabled: Boolean(step.disabled ?? document.defaults.disabled),
      ...stateOf([step.name]),
    });
  }
  for (const { id, label } of document.groups) {
    const names = stepsIn(document, [id]).map(({ name }) => name);
    cards.set(id, {
      title: label,
      subtitle: plural(names.length, 'step'),
      ...stateOf(names),
    });
  }
  return cards;
}

/** Told rather than measured, which makes a large graph open sooner. */
function portsOf({ kind, width, height }: Box): Node['handles'] {
  const port = (type: 'source' | 'target', position: Side, x: number) => ({
    type,
    position,
    x: x - 5,
    y: height / 2 - 5,
    width: 10,
    height: 10,
  });
  const out = port('source', Side.Right, width);
  return kind === 'comment' ? [out] : [port('target', Side.Left, 0), out];
}

export function nodesOf(
  document: PipelineDocument,
  cards: Map<string, CardFacts>,
  editor: Editor,
): CanvasNode[] {
  return boxesOf(document).flatMap((box): CanvasNode[] => {
    const { kind, item, x, y, width, height, depth } = box;
    const selected = editor.selection.has(item.id);
    const node = {
      id: item.id,
      position: { x, y },
      width,
      height,
      measured: { width, height },
      handles: portsOf(box),
      selected,
      zIndex: kind === 'frame' ? depth - 100 : selected ? 2 : Number(kind === 'step'),
    };
    if ('text' in item) {
      const data = {
        text: item.text,
        typing: editor.typingIn === item.id,
        editable: editor.editable,
      };
      return [{ ...node, type: 'comment', data, ariaLabel: `Comment: ${item.text}` }];
    }
    const data = cards.get(item.id);
    return data && kind !== 'comment'
      ? [{ ...node, type: kind, data, ariaLabel: spokenLabel(data.title, data.progress) }]
      : [];
  });
}

export function edgesOf(
  { document, selection }: Editor,
  suggestions: Suggestion[],
  cards: Map<string, CardFacts>,
): CanvasEdge[] {
  const title = (id: string) => cards.get(id)?.title ?? 'a comment';
  return linesOf(
    document,
    suggestions.map(({ pair }) => pair),
  ).map(({ id, kind, source, target, pairs }) => ({
    id,
    source,
    target,
    type: kind === 'link' ? 'default' : kind,
    selected: selection.has(id),
    selectable: kind !== 'suggestion',
    focusable: kind !== 'suggestion',
    ariaLabel: `From ${title(source)} to ${title(target)}`,
    markerEnd: kind === 'attachment' ? undefined : ARROW,
    data: { pairs, file: suggestions.find(({ pair }) => pair === pairs[0])?.file },
  }));
}

/** Hands back the object of last time for each element that is unchanged, which is how React Flow knows. */
export function keeper<Element extends { id: string }>(): (elements: Element[]) => Element[] {
  let known = new Map<string, Element>();
  return elements => {
    const kept = elements.map(element => {
      const before = known.get(element.id);
      return before &&
        JSONExt.deepEqual(before as ReadonlyPartialJSONValue, element as ReadonlyPartialJSONValue)
        ? before
        : element;
    });
    known = new Map(kept.map(element => [element.id, element]));
    return kept;
  };
}
