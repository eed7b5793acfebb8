import { caretDownIcon, type LabIcon, saveIcon } from '@jupyterlab/ui-components';
import type { CommandRegistry } from '@lumino/commands';

import { Action } from '../../ui/components';
import { formatMoment, formatStatus } from '../../ui/format';
import { beneath, openMenu } from '../../ui/menu';
import { type ActionName, MENUS } from './actions';
import { useSession } from './context';
import { panelIcon } from './icons';

interface ButtonProps {
  actions: CommandRegistry;
  name: ActionName;
  /** Without one, the button is its icon alone. */
  label?: string;
  primary?: boolean;
}

export function ActionButton({ actions, name, label, primary }: ButtonProps) {
  return (
    <Action
      label={label ?? actions.label(name)}
      icon={actions.icon(name) as LabIcon}
      compact={!label}
      primary={primary}
      disabled={!actions.isEnabled(name)}
      onClick={() => actions.execute(name)}
    />
  );
}

interface ToolbarProps {
  actions: CommandRegistry;
  panelShown: boolean;
  onTogglePanel: () => void;
}

export function Toolbar({ actions, panelShown, onTogglePanel }: ToolbarProps) {
  const { services } = useSession();
  const buttons = (...names: ActionName[]) =>
    names.map(name => <ActionButton key={name} actions={actions} name={name} />);
  return (
    <div className="nbrail-Toolbar" role="group" aria-label="Pipeline toolbar">
      <Action
        compact
        label="Save"
        icon={saveIcon}
        onClick={() => services.commands.execute('docmanager:save')}
      />
      {buttons('undo', 'redo')}
      <hr />
      <ActionButton actions={actions} name="addStep" label="Add step" />
      {buttons('addComment', 'group', 'delete')}
      <hr />
      {buttons('layOut', 'find', 'openText')}
      <span className="nbrail-Toolbar-run">
        <RunPicker />
        {actions.isEnabled('stop') && <ActionButton actions={actions} name="stop" label="Stop" />}
        {buttons('schedule')}
        <span className="nbrail-SplitButton">
          <ActionButton primary actions={actions} name="run" label="Run…" />
          <Action
            primary
            compact
            label="More ways to run"
            icon={caretDownIcon}
            disabled={!actions.isEnabled('run')}
            onClick={({ currentTarget }) => openMenu(actions, MENUS.run, beneath(currentTarget))}
          />
        </span>
        <Action
          compact
          label="Side panel"
          icon={panelIcon}
          pressed={panelShown}
          onClick={onTogglePanel}
        />
      </span>
    </div>
  );
}

function RunPicker() {
  const { history } = useSession().editor;
  const { runs, hasMore } = history.list;
  const OLDER = 'older';
  return runs.length ? (
    <select
      aria-label="Run to show"
      value={history.past?.id ?? ''}
      onChange={({ target: { value } }) =>
        value === OLDER ? history.list.loadMore() : history.pick(value)
      }
    >
      <option value="">Latest run</option>
      {runs.map(({ id, name, created_at, status }) => (
        <option key={id} value={id}>
          {formatMoment(created_at)} · {name} · {formatStatus(status)}
        </option>
      ))}
      {hasMore && <option value={OLDER}>List older runs…</option>}
    </select>
  ) : null;
}
