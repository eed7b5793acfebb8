import type { LabIcon } from '@jupyterlab/ui-components';
import type { CommandRegistry } from '@lumino/commands';
import { Token } from '@lumino/coreutils';
import { Signal } from '@lumino/signaling';
import { type ReactNode, useEffect, useState } from 'react';

import type { Api } from '../api/client';
import type { DiskUse } from '../api/types';
import { Action, ViewButtons } from '../ui/components';
import { formatBytes, plural } from '../ui/format';
import { useUpdates } from '../ui/hooks';
import type { RunFeed } from './feed';

interface Tab {
  /** What the button beside the tabs does. */
  command: string;
  content: ReactNode;
}

export const ISidebarTabs = new Token<SidebarTabs>(
  'nbrail:ISidebarTabs',
  'Adds a tab to the sidebar, or opens one.',
);

export class SidebarTabs {
  readonly changed = new Signal<this, void>(this);
  readonly tabs = new Map<string, Tab>();
  current = 'Runs';
  isVisible = false;

  constructor(private readonly reveal: () => void) {}

  add(name: string, tab: Tab): void {
    this.tabs.set(name, tab);
    this.update({});
  }

  open(current: string): void {
    this.update({ current });
    this.reveal();
  }

  update(change: Partial<Pick<SidebarTabs, 'current' | 'isVisible'>>): void {
    Object.assign(this, change);
    this.changed.emit();
  }
}

interface SidebarProps {
  model: SidebarTabs;
  commands: CommandRegistry;
  api: Api;
  feed: RunFeed;
}

export function Sidebar({ model, commands, api, feed }: SidebarProps) {
  useUpdates(model.changed);
  const tab = model.tabs.get(model.current);
  // Not while it is hidden: asking for runs or schedules starts the service.
  return (
    tab &&
    model.isVisible && (
      <>
        <header>
          <ViewButtons
            names={[...model.tabs.keys()]}
            current={model.current}
            onPick={current => model.update({ current })}
          />
          <Action
            compact
            label={commands.label(tab.command)}
            icon={commands.icon(tab.command) as LabIcon}
            onClick={() => commands.execute(tab.command)}
          />
        </header>
        {tab.content}
        <Disk api={api} feed={feed} />
      </>
    )
  );
}

function Disk({ api, feed }: Pick<SidebarProps, 'api' | 'feed'>) {
  const [use, setUse] = useState<DiskUse | null>(null);
  useEffect(() => {
    let timer: number | undefined;
    const measure = () => {
      timer = undefined;
      api.diskUse().then(setUse, () => setUse(null));
    };
    const onChanged = (_: unknown, { run }: { run: { ended_at: string | null } }) => {
      timer ??= run.ended_at ? window.setTimeout(measure, 1000) : undefined;
    };
    measure();
    feed.changed.connect(onChanged);
    return () => {
      clearTimeout(timer);
      feed.changed.disconnect(onChanged);
    };
  }, [api, feed]);
  return (
    <footer className="nbrail-Hint" title="In all folders. `nbrail runs prune` deletes old runs.">
      {use &&
        `${use.bytes < 1e6 ? 'Under 1 MB' : formatBytes(use.bytes)} on disk for ${plural(use.runs, 'run')}`}
    </footer>
  );
}
