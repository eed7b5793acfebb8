import { MenuSvg } from '@jupyterlab/ui-components';
import type { CommandRegistry } from '@lumino/commands';
import type { ReadonlyJSONObject } from '@lumino/coreutils';

export const SEPARATOR = '-';

export function beneath(element: Element): { x: number; y: number } {
  const { left, bottom } = element.getBoundingClientRect();
  return { x: left, y: bottom };
}

/** A menu of the commands with these ids. It gives the focus back when it closes. */
export function openMenu(
  commands: CommandRegistry,
  ids: readonly string[],
  at: { x: number; y: number },
  args?: ReadonlyJSONObject,
): void {
  const menu = new MenuSvg({ commands });
  const focused = document.activeElement;
  menu.addClass('jp-ThemedContainer');
  ids.forEach(id => menu.addItem(id === SEPARATOR ? { type: 'separator' } : { command: id, args }));
  menu.aboutToClose.connect(() => focused instanceof HTMLElement && focused.focus());
  menu.open(at.x, at.y);
}
