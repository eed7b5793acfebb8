import { Button, type LabIcon } from '@jupyterlab/ui-components';
import type { MouseEvent, ReactNode } from 'react';

import { isActive } from '../api/client';
import type { StepRun } from '../api/types';
import {
  capitalise,
  type Counted,
  elapsedSeconds,
  formatClock,
  formatDuration,
  formatStatus,
  progressOf,
  type Timed,
} from './format';
import { useNow } from './hooks';
import { statusIcons, warningIcon } from './icons';

export function StatusIcon({ status }: { status: StepRun['status'] }) {
  const { react: Icon } = statusIcons[status];
  const label = formatStatus(status);
  return (
    <span
      className="nbrail-StatusIcon"
      data-status={status}
      role="img"
      aria-label={label}
      title={label}
    >
      <Icon tag={null} />
    </span>
  );
}

export function ProgressBar({ of }: { of: Counted }) {
  const { status } = of;
  const { done, total, unit } = progressOf(of);
  const share = total ? done / total : Number(status === 'succeeded');
  return (
    <span
      className="nbrail-Progress"
      data-status={status}
      role="progressbar"
      aria-label={`${capitalise(unit)}s completed`}
      aria-valuenow={done}
      aria-valuemax={total}
    >
      <span style={{ width: `${100 * share}%` }} />
    </span>
  );
}

/** A stopwatch while it runs, and its duration afterwards. */
export function Elapsed({ of }: { of: Timed & Pick<StepRun, 'status'> }) {
  const active = isActive(of);
  const seconds = elapsedSeconds(of, useNow(active));
  return seconds === null ? null : (
    <span className="nbrail-Elapsed">
      {active ? formatClock(seconds) : formatDuration(seconds)}
    </span>
  );
}

export function Notices({ notices }: { notices: string[] }) {
  return [...new Set(notices)].map(notice => (
    <p className="nbrail-Notice" key={notice}>
      <warningIcon.react tag={null} />
      {notice}
    </p>
  ));
}

export function Problem({ children }: { children: ReactNode }) {
  return (
    <div className="nbrail-Problem" role="alert">
      {children}
    </div>
  );
}

interface CheckboxProps {
  label: string;
  checked: boolean;
  onChange: (checked: boolean) => void;
}

export function Checkbox({ label, checked, onChange }: CheckboxProps) {
  return (
    <label className="nbrail-Checkbox">
      <input type="checkbox" checked={checked} onChange={event => onChange(event.target.checked)} />
      {label}
    </label>
  );
}

interface TabsProps<Name> {
  names: readonly Name[];
  current: Name | null;
  onPick: (name: Name) => void;
}

export function ViewButtons<Name extends string>({ names, current, onPick }: TabsProps<Name>) {
  return names.map(name => (
    <button
      key={name}
      className="nbrail-ViewButton"
      aria-pressed={name === current}
      onClick={() => onPick(name)}
    >
      {name}
    </button>
  ));
}

interface ActionProps {
  label: string;
  icon?: LabIcon;
  /** Shows the icon alone, with the label as its tooltip. */
  compact?: boolean;
  primary?: boolean;
  disabled?: boolean;
  /** For a button that switches something on and off. */
  pressed?: boolean;
  onClick: (event: MouseEvent) => unknown;
}

export function Action({ label, icon, compact, primary, disabled, pressed, onClick }: ActionProps) {
  return (
    <Button
      className={`nbrail-Action${compact ? ' nbrail-mod-compact' : ''}${primary ? ' nbrail-mod-primary' : ''}`}
      type="button"
      title={compact ? label : undefined}
      aria-label={compact ? label : undefined}
      aria-pressed={pressed}
      disabled={disabled}
      onClick={onClick}
    >
      {icon && <icon.react tag={null} />}
      {!compact && label}
    </Button>
  );
}
