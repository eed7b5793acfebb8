import { expect, test } from 'vitest';

import type { DocumentStep, PipelineDocument, Reading } from '../../api/types';
import { update } from './edits';
import { EMPTY_DOCUMENT, newStep } from './items';
import { DocumentSync } from './sync';

/** A format in which each word is a step, as `name=label`, and `!` is broken. */
function read(text: string): Reading {
  const steps = text.split(' ').map(word => {
    const [id = '', label = null] = word.split('=');
    return newStep({ id, label });
  });
  const document = text.includes('!') ? null : { ...EMPTY_DOCUMENT, steps };
  return { text, document, problems: [], lines: {}, unsupported: [] };
}

async function setUp(text: string) {
  const state = { text, duringWrite: () => {} };
  const writePipeline = async (_: string, __: string, { steps }: PipelineDocument) => {
    const interrupt = state.duringWrite;
    state.duringWrite = () => {};
    interrupt();
    return read(steps.map(({ name, label }) => (label ? `${name}=${label}` : name)).join(' '));
  };
  const sync = new DocumentSync(
    { readPipeline: async (_, given) => read(given), writePipeline },
    {
      path: () => 'a.rail.yaml',
      text: () => state.text,
      replace: given => (state.text = given),
      markDirty() {},
    },
  );
  await sync.catchUp();
  const set = (id: string, change: Partial<DocumentStep>) => sync.edit(update([id], change));
  return { sync, state, set };
}

test('an edit that is overtaken by typing is applied to the new text', async () => {
  const { sync, state, set } = await setUp('a');
  state.duringWrite = () => void (state.text = 'a b');
  set('a', { label: 'x' });
  expect(sync.document?.steps[0]?.label).toBe('x');
  await sync.settle();
  expect(state.text).toBe('a=x b');
});

test('broken text is not overwritten, and the edit waits until it is mended', async () => {
  const { sync, state, set } = await setUp('a');
  state.duringWrite = () => void (state.text = 'a !');
  set('a', { label: 'x' });
  await sync.settle();
  expect([state.text, sync.broken]).toEqual(['a !', true]);
  state.text = 'a c';
  await sync.settle();
  expect(state.text).toBe('a=x c');
});

test('edits behind a rename find their step, and each is one undo step', async () => {
  const { sync, state, set } = await setUp('a b');
  set('a', { name: 'first' });
  set('a', { label: 'x' });
  await sync.settle();
  const texts = [state.text];
  for (const move of ['undo', 'undo', 'undo', 'redo'] as const) {
    await sync[move]();
    texts.push(state.text);
  }
  expect(texts).toEqual(['first=x b', 'first b', 'a b', 'a b', 'first b']);
});

test('an edit that cannot be written is kept, and holds up a save', async () => {
  const { sync, state, set } = await setUp('a');
  state.duringWrite = () => {
    throw new Error('No server');
  };
  set('a', { label: 'x' });
  await expect(sync.settle()).rejects.toThrow('No server');
  await sync.settle();
  expect([state.text, sync.failure]).toEqual(['a=x', '']);
});
