/** The boxes that both canvases draw. */
import { caretDownIcon, caretRightIcon } from '@jupyterlab/ui-components';
import { Handle, Position as Side } from '@xyflow/react';
import type { ReactNode } from 'react';

import { Action, Elapsed, ProgressBar, StatusIcon } from '../ui/components';
import { formatProgress, formatStatus, plural } from '../ui/format';
import { warningIcon } from '../ui/icons';
import { outdatedIcon } from './icons';
import type { Progress } from './progress';

export type CardFacts = {
  title: string;
  /** Shown while there is no run to tell of. */
  subtitle: string;
  file?: string;
  /** Settings that change whether and how often it runs. */
  marks?: string[];
  disabled?: boolean;
  problems?: string[];
  /** Why it is out of date. */
  stale: string | null;
  progress: Progress | null;
};

export function spokenLabel(title: string, progress: Progress | null): string {
  return progress ? `${title}, ${formatStatus(progress.status)}` : title;
}

/** `children` goes before the title: an icon, or a toggle. */
export function Card({ children, ...facts }: CardFacts & { children: ReactNode }) {
  const { title, file, marks, disabled, problems, stale, progress } = facts;
  return (
    <div
      className="nbrail-Card"
      data-status={progress?.status}
      data-disabled={disabled || undefined}
      data-problem={Boolean(problems?.length) || undefined}
    >
      {children}
      <strong className="nbrail-Clipped" title={[title, file].join('\n').trim()}>
        {title}
      </strong>
      <span className="nbrail-Card-signs">
        {marks?.map(mark => (
          <small key={mark}>{mark}</small>
        ))}
        {stale !== null && progress?.status !== 'failed' && <Stale reason={stale} />}
        {progress && <StatusIcon status={progress.status} />}
      </span>
      <Remark {...facts} />
      {progress?.status === 'running' && progress.total_cells > 0 && <ProgressBar of={progress} />}
    </div>
  );
}

interface FrameProps {
  title: string;
  subtitle?: string;
  toggle: ReactNode;
  children?: ReactNode;
}

export function Frame({ title, subtitle, toggle, children }: FrameProps) {
  return (
    <div className="nbrail-Frame">
      <div className="nbrail-Frame-title">
        {toggle}
        <strong className="nbrail-Clipped" title={title}>
          {title}
        </strong>
        {subtitle && <span className="nbrail-Hint">{subtitle}</span>}
      </div>
      {children}
    </div>
  );
}

interface ToggleProps {
  name: string;
  collapsed: boolean;
  onChange: (collapsed: boolean) => void;
}

export function Toggle({ name, collapsed, onChange }: ToggleProps) {
  return (
    <span className="nbrail-Toggle nodrag">
      <Action
        compact
        label={`${collapsed ? 'Expand' : 'Collapse'} ${name}`}
        icon={collapsed ? caretRightIcon : caretDownIcon}
        onClick={() => onChange(!collapsed)}
      />
    </span>
  );
}

/** Lines come in from the left and leave by the right, unless they run `downward`. */
export function Ports({ isConnectable = false, downward = false }) {
  return (
    <>
      <Handle type="target" position={downward ? Side.Top : Side.Left} {...{ isConnectable }} />
      <Handle type="source" position={downward ? Side.Bottom : Side.Right} {...{ isConnectable }} />
    </>
  );
}

function Stale({ reason }: { reason: string }) {
  return (
    <span className="nbrail-Stale" title={`Out of date. ${reason}`}>
      <outdatedIcon.react tag={null} />
      <span className="nbrail-Clipped">Out of date. {reason}</span>
    </span>
  );
}

/** The card's second line: whatever matters most just now. */
function Remark({ subtitle, disabled, problems = [], progress }: CardFacts) {
  if (problems.length) {
    return (
      <span className="nbrail-Card-remark" title={problems.join('\n')}>
        <warningIcon.react tag={null} />
        <span className="nbrail-Clipped">
          {problems.length > 1 ? plural(problems.length, 'problem') : problems[0]}
        </span>
      </span>
    );
  }
  if (disabled || !progress) {
    return (
      <span className="nbrail-Card-remark">
        <span className="nbrail-Clipped">{disabled ? 'Disabled' : subtitle}</span>
      </span>
    );
  }
  const { status, items, attempt, error, reason } = progress;
  const counted = items || (status === 'running' && formatProgress(progress));
  const state =
    counted && (status === 'running' || status === 'succeeded') ? '' : formatStatus(status);
  const text = [state, counted, attempt > 1 && `attempt ${attempt}`, error]
    .filter(Boolean)
    .join(' · ');
  return (
    <span className="nbrail-Card-remark" title={[text, reason].join('\n').trim()}>
      <span className="nbrail-Clipped">{text}</span>
      {progress.started_at && (
        <Elapsed of={progress.ended_at ? progress : { ...progress, status: 'running' }} />
      )}
    </span>
  );
}
