/** What can be done with the selection. The side panel and the context menu offer the same. */
import { CommandRegistry } from '@lumino/commands';

import { nodesOf } from './scene';
import type { KedroSession } from './session';

export const ACTIONS = ['only', 'from', 'to', 'notebook', 'source'] as const;

export function createActions(session: KedroSession): CommandRegistry {
  const registry = new CommandRegistry();
  const nodes = (role?: 'readers' | 'writers') =>
    session.selected.flatMap(each =>
      each.kind === 'dataset' && role ? each[role] : nodesOf(each),
    );
  const node = () => {
    const [first, second] = session.selected;
    return first?.kind === 'node' && !second ? first.node : undefined;
  };
  const add = (
    name: (typeof ACTIONS)[number],
    label: string,
    applies: () => unknown,
    execute: () => unknown,
  ) => registry.addCommand(name, { label, isVisible: () => Boolean(applies()), execute });

  add(
    'only',
    'Run selection',
    () => nodes().length,
    () => session.run({ only: nodes() }),
  );
  add(
    'from',
    'Run from here',
    () => nodes('readers').length,
    () => session.run({ from_steps: nodes('readers') }),
  );
  add(
    'to',
    'Run up to here',
    () => nodes('writers').length,
    () => session.run({ to_steps: nodes('writers') }),
  );
  add('notebook', 'Open as notebook', node, () => session.openAsNotebook(node()!));
  add(
    'source',
    'Edit source',
    () => node()?.file,
    () => session.openSource(node()!),
  );
  return registry;
}
