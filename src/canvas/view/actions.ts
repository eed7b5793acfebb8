/** All that can be done on a canvas. Its toolbar, menus and keys share these. */
import {
  addIcon,
  copyIcon,
  cutIcon,
  deleteIcon,
  type LabIcon,
  pasteIcon,
  redoIcon,
  searchIcon,
  stopIcon,
  undoIcon,
  codeIcon,
} from '@jupyterlab/ui-components';
import { CommandRegistry } from '@lumino/commands';

import { isActive } from '../../api/client';
import type { DocumentStep, Position } from '../../api/types';
import { Command } from '../../commands';
import { fitIcon } from '../../graph/icons';
import { scheduleIcon } from '../../schedules/icons';
import { runJobIcon } from '../../ui/icons';
import { SEPARATOR } from '../../ui/menu';
import { chain, ungroup, update } from '../model/edits';
import { layOut } from '../model/layout';
import { boxesOf } from '../model/scene';
import type { CanvasSession } from '../session';
import { commentIcon, groupIcon, layoutIcon } from './icons';
import type { Viewport } from './viewport';

export type PickerName = 'add' | 'find';

interface CanvasAction {
  label: string | (() => string);
  icon?: LabIcon;
  keys?: string[];
  enabled?: () => boolean;
  /** `at` is where its menu was opened. */
  run: (at?: Position) => unknown;
}

function editActions(
  { editor }: CanvasSession,
  viewport: Viewport,
  pick: (name: PickerName, at?: Position) => void,
) {
  const editable = () => editor.editable;
  const withItems = () => editor.editable && editor.selectedIds.length > 0;
  const groups = () => editor.document.groups.filter(({ id }) => editor.selection.has(id));
  const withGroups = () => editor.editable && groups().length > 0;
  const allDisabled = () =>
    editor.selectedSteps.length > 0 && editor.selectedSteps.every(({ disabled }) => disabled);
  return {
    addStep: {
      label: 'Add Step…',
      icon: addIcon,
      keys: ['A'],
      enabled: editable,
      run: at => pick('add', at),
    },
    addComment: {
      label: 'Add Comment',
      icon: commentIcon,
      keys: ['C'],
      enabled: editable,
      run: at => editor.addComment(at ?? viewport.centre()),
    },
    undo: {
      label: 'Undo',
      icon: undoIcon,
      keys: ['Accel Z'],
      enabled: () => editable() && editor.sync.canUndo,
      run: () => editor.sync.undo(),
    },
    redo: {
      label: 'Redo',
      icon: redoIcon,
      keys: ['Accel Y', 'Accel Shift Z'],
      enabled: () => editable() && editor.sync.canRedo,
      run: () => editor.sync.redo(),
    },
    cut: {
      label: 'Cut',
      icon: cutIcon,
      keys: ['Accel X'],
      enabled: withItems,
      run: () => {
        editor.copy();
        editor.deleteSelection();
      },
    },
    copy: {
      label: 'Copy',
      icon: copyIcon,
      keys: ['Accel C'],
      enabled: () => editor.selectedIds.length > 0,
      run: () => editor.copy(),
    },
    paste: {
      label: 'Paste',
      icon: pasteIcon,
      keys: ['Accel V'],
      enabled: () => editable() && editor.canPaste,
      run: at => editor.paste(at),
    },
    delete: {
      label: 'Delete',
      icon: deleteIcon,
      keys: ['Backspace', 'Delete'],
      enabled: () => editable() && editor.selection.size > 0,
      run: () => editor.deleteSelection(),
    },
    disable: {
      label: () => (allDisabled() ? 'Enable' : 'Disable'),
      keys: ['D'],
      enabled: () => editable() && editor.selectedSteps.length > 0,
      run: () =>
        editor.edit(
          update<DocumentStep>(
            editor.selectedSteps.map(({ id }) => id),
            { disabled: !allDisabled() || null },
          ),
        ),
    },
    group: {
      label: 'Group',
      icon: groupIcon,
      keys: ['G'],
      enabled: withItems,
      run: () => editor.groupSelection(),
    },
    ungroup: {
      label: 'Ungroup',
      keys: ['Shift G'],
      enabled: withGroups,
      run: () => editor.edit(chain(...groups().map(({ id }) => ungroup(id)))),
    },
    layOut: {
      label: 'Lay Out',
      icon: layoutIcon,
      keys: ['L'],
      enabled: editable,
      run: () => {
        editor.edit(layOut);
        viewport.fit();
      },
    },
  } satisfies Record<string, CanvasAction>;
}

function viewActions(session: CanvasSession, viewport: Viewport, pick: (name: PickerName) => void) {
  const { editor } = session;
  return {
    selectAll: {
      label: 'Select All',
      keys: ['Accel A'],
      run: () => editor.select(boxesOf(editor.document).map(({ item }) => item.id)),
    },
    find: { label: 'Find…', icon: searchIcon, keys: ['Accel F'], run: () => pick('find') },
    fit: { label: 'Fit to View', icon: fitIcon, keys: ['F'], run: () => viewport.fit() },
    zoomIn: { label: 'Zoom In', keys: ['='], run: () => viewport.flow.zoomIn() },
    zoomOut: {
      label: 'Zoom Out',
      keys: ['-'],
      run: () => viewport.flow.zoomOut(),
    },
    openFile: {
      label: 'Open File',
      keys: ['O'],
      enabled: () => editor.selectedSteps.some(({ run }) => run),
      run: () => editor.selectedSteps.forEach(step => session.openFile(step)),
    },
    openText: { label: 'Open as Text', icon: codeIcon, run: () => session.openText() },
  } satisfies Record<string, CanvasAction>;
}

function runActions(session: CanvasSession) {
  const { editor, services } = session;
  const runnable = () => editor.editable && editor.document.steps.length > 0;
  const part = (label: string, field: 'only' | 'from_steps' | 'to_steps'): CanvasAction => ({
    label,
    enabled: () => runnable() && editor.selectedSteps.length > 0,
    run: async () => {
      await editor.sync.catchUp(); // A step's name may be about to change.
      await session.run({ [field]: editor.selectedSteps.map(({ name }) => name) });
    },
  });
  return {
    run: {
      label: 'Run…',
      icon: runJobIcon,
      keys: ['Accel Enter'],
      enabled: runnable,
      run: () => services.commands.execute(Command.run, { target: editor.path }),
    },
    schedule: {
      label: 'Schedule…',
      icon: scheduleIcon,
      enabled: runnable,
      run: () => services.commands.execute(Command.schedule, { target: editor.path }),
    },
    runAll: { label: 'Run All', enabled: runnable, run: () => session.run({}) },
    runChanged: {
      label: 'Run What Changed',
      keys: ['Shift Enter'],
      enabled: runnable,
      run: () => session.run({ changed: true }),
    },
    runSelection: part('Run Selection', 'only'),
    runFrom: part('Run From Here', 'from_steps'),
    runTo: part('Run Up to Here', 'to_steps'),
    stop: {
      label: 'Stop',
      icon: stopIcon,
      enabled: () => Boolean(editor.history.run && isActive(editor.history.run)),
      run: () => services.commands.execute(Command.stopRun, { id: editor.history.run?.id }),
    },
  } satisfies Record<string, CanvasAction>;
}

export type ActionName = keyof (ReturnType<typeof editActions> &
  ReturnType<typeof viewActions> &
  ReturnType<typeof runActions>);

export const MENUS = {
  run: ['runAll', 'runChanged', SEPARATOR, 'runSelection', 'runFrom', 'runTo'],
  selection: [
    'openFile',
    SEPARATOR,
    'runSelection',
    'runFrom',
    'runTo',
    SEPARATOR,
    'addComment',
    'group',
    'ungroup',
    'disable',
    SEPARATOR,
    'cut',
    'copy',
    'delete',
  ],
  line: ['delete'],
  background: [
    'addStep',
    'addComment',
    'paste',
    SEPARATOR,
    'selectAll',
    'layOut',
    'fit',
    SEPARATOR,
    'openText',
  ],
} satisfies Record<string, (ActionName | typeof SEPARATOR)[]>;

/** A registry of the canvas's own, so that its keys mean nothing anywhere else. */
export function createActions(
  session: CanvasSession,
  viewport: Viewport,
  pick: (name: PickerName, at?: Position) => void,
): CommandRegistry {
  const commands = new CommandRegistry();
  const actions: Record<ActionName, CanvasAction> = {
    ...editActions(session, viewport, pick),
    ...viewActions(session, viewport, pick),
    ...runActions(session),
  };
  for (const [id, { label, icon, keys = [], enabled, run }] of Object.entries(actions)) {
    commands.addCommand(id, {
      label,
      icon,
      isEnabled: enabled,
      execute: ({ at }) => run(at as Position | undefined),
    });
    keys.forEach(key =>
      commands.addKeyBinding({ command: id, keys: [key], selector: '.nbrail-Canvas' }),
    );
  }
  return commands;
}
