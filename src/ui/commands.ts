import { type ICommandPalette, showErrorMessage } from '@jupyterlab/apputils';
import type { CommandRegistry } from '@lumino/commands';
import type { ReadonlyPartialJSONObject } from '@lumino/coreutils';

import { PALETTE_CATEGORY } from '../commands';
import { messageOf } from './format';

export type Args = ReadonlyPartialJSONObject;
type Options = Omit<CommandRegistry.ICommandOptions, 'label' | 'execute'>;

/** The `describedBy` of a command whose arguments have these JSON types. */
export function taking(types: Record<string, string | string[]>) {
  const properties = Object.entries(types).map(([name, type]) => [name, { type }]);
  return { args: { type: 'object', properties: Object.fromEntries(properties) } };
}

/** Gives a function that adds commands, to the palette too if there is one. What goes wrong shows in a dialog. */
export function commandAdder(commands: CommandRegistry, palette: ICommandPalette | null = null) {
  return (command: string, label: string, act: (args: Args) => unknown, options: Options = {}) => {
    commands.addCommand(command, {
      label,
      describedBy: taking({}),
      execute: async args => {
        try {
          await act(args);
        } catch (error) {
          await showErrorMessage(`${label.replace('…', '')} failed`, messageOf(error));
        }
      },
      ...options,
    });
    palette?.addItem({ command, category: PALETTE_CATEGORY });
  };
}
