import { expect, test } from 'vitest';

import type { Group, PipelineDocument } from '../../api/types';
import { chain, extract, group, remove, shift, ungroup, update } from './edits';
import { EMPTY_DOCUMENT, nameForFile, namer, newStep } from './items';
import { layOut, placer } from './layout';
import { link, pairsBetween } from './links';
import { pathsAfterRename } from './paths';
import { Scale } from './scale';
import { boxesOf, linesOf } from './scene';

const needs = ({ steps }: PipelineDocument) => steps.map(step => `${step.needs}>${step.id}`);
const DIAMOND: PipelineDocument = {
  ...EMPTY_DOCUMENT,
  steps: Object.entries({ a: [], b: ['a'], c: ['a'], d: ['b', 'c'] }).map(([id, needs]) =>
    newStep({ id, needs }),
  ),
};
const GROUPED = chain(group(['b', 'c'], 'inner'), group(['inner', 'd'], 'outer'), layOut)(DIAMOND);

test('a link is added once, and never closes a cycle', () => {
  expect(
    needs(
      link([
        ['b', 'c'],
        ['b', 'c'],
        ['d', 'a'],
        ['a', 'a'],
      ])(DIAMOND),
    ),
  ).toEqual(['>a', 'a>b', 'a,b>c', 'b,c>d']);
});

test('a collapsed group stands in for its steps', () => {
  const collapsed = update<Group>(['inner'], { collapsed: true })(GROUPED);
  expect(
    linesOf(collapsed).map(({ source, target, pairs }) => [source, target, pairs.length]),
  ).toEqual([
    ['a', 'inner', 2],
    ['inner', 'd', 2],
  ]);
  expect(pairsBetween(collapsed, 'a', 'outer')).toEqual([
    ['a', 'b'],
    ['a', 'c'],
  ]);
});

test('a group is moved, copied and deleted with what it holds, but ungrouped without', () => {
  const moved = shift(new Map(['outer', 'b'].map(id => [id, { x: 5, y: 0 }])))(GROUPED);
  expect(moved.steps.map((step, at) => step.position!.x - GROUPED.steps[at]!.position!.x)).toEqual([
    0, 5, 5, 5,
  ]);
  expect(needs(extract(GROUPED, ['outer']))).toEqual(['>b', '>c', 'b,c>d']);
  expect(needs(remove(['inner'])(GROUPED))).toEqual(['>a', '>d']);
  expect(ungroup('inner')(GROUPED).steps.map(step => step.group)).toEqual([
    null,
    'outer',
    'outer',
    'outer',
  ]);
});

test('layout goes from left to right, and frames hold only their own', () => {
  const box = (id: string) => boxesOf(GROUPED).find(({ item }) => item.id === id)!;
  expect(box('a').x + box('a').width).toBeLessThan(box('outer').x);
  expect(box('inner').x + box('inner').width).toBeLessThan(box('d').x);
  expect(Math.abs(box('b').y - box('c').y)).toBeGreaterThan(box('b').height);
});

test('steps without a position go after what they need, and the others stay', () => {
  const { steps } = placer()(update(['a'], { position: { x: 7, y: 9 } })(DIAMOND));
  expect(steps.map(({ position }) => `${position?.x} ${position?.y}`)).toEqual([
    '7 9',
    '279 9',
    '279 93',
    '551 9',
  ]);
});

test('a group without a position goes where its steps are', () => {
  const { groups } = placer()(update<Group>(['inner'], { position: null })(GROUPED));
  expect(groups[0]?.position).toEqual(GROUPED.groups[0]?.position);
});

test("Elyra's positions come back exactly", () => {
  const scale = new Scale('a.pipeline');
  const document = update(['a'], { position: { x: 183.99998474121094, y: 0.1 } })(DIAMOND);
  expect(scale.toFile(scale.toCanvas(document))).toEqual(document);
});

test('new names are free, and fit into expressions', () => {
  const name = namer(DIAMOND);
  expect(
    ['x/a.py', 'a.R', '01 load-data.ipynb', 'part.rail.yaml'].map(path => name(nameForFile(path))),
  ).toEqual(['a_2', 'a_3', 'step_01_load_data', 'part']);
});

test('steps follow a renamed folder or a moved pipeline, but need not if they move with it', () => {
  const steps = [newStep({ id: 'a', run: 'lib/a.py' }), newStep({ id: 'b', run: 'library.py' })];
  const after = (pipeline: string, from: string, to: string) => [
    ...pathsAfterRename(steps, pipeline, from, to).values(),
  ];
  expect(after('p/f.rail.yaml', 'p/lib', 'p/src')).toEqual(['src/a.py']);
  expect(after('q/f.rail.yaml', 'p/f.rail.yaml', 'q/f.rail.yaml')).toEqual([
    '../p/lib/a.py',
    '../p/library.py',
  ]);
  expect(after('q/f.rail.yaml', 'p', 'q')).toEqual([]);
});

test("a supernode's far contents show where it is, and are saved where they were", () => {
  const position = { x: -341.7267303466797, y: -610.2499542236328 };
  const group = { id: 'g', label: '', collapsed: false, position: { x: 15, y: 260 }, group: null };
  const document = {
    ...EMPTY_DOCUMENT,
    steps: [newStep({ id: 'a', group: 'g', position })],
    groups: [group],
  };
  const scale = new Scale('a.pipeline');
  const shown = scale.toCanvas(document);
  expect(shown.steps[0]!.position!.y).toBeCloseTo(shown.groups[0]!.position!.y, 0);
  expect(scale.toFile(shown)).toEqual(document);
});
