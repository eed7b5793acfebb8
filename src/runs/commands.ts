import type { CommandRegistry } from '@lumino/commands';

import { commandAdder, taking } from '../ui/commands';

/** A command that acts on one run. */
export function addRunCommand(
  commands: CommandRegistry,
  command: string,
  label: string,
  act: (id: string, step?: number, other?: string) => unknown,
): void {
  commandAdder(commands)(
    command,
    label,
    ({ id, step, other }) =>
      act(String(id), typeof step === 'number' ? step : undefined, other?.toString()),
    { describedBy: taking({ id: 'string', step: 'integer', other: 'string' }) },
  );
}
