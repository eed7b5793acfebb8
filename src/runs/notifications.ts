import { Notification } from '@jupyterlab/apputils';
import type { CommandRegistry } from '@lumino/commands';

import { type Api, isActive } from '../api/client';
import { firstFailure } from '../api/records';
import type { Run } from '../api/types';
import { Command } from '../commands';
import { elapsedSeconds, formatDuration } from '../ui/format';

const AWAITED_KEY = 'nbrail:awaited-runs';

/** Tells the user how the runs that they started here have ended, after a reload too. */
export class Notifier {
  private readonly awaited = new Set<string>(sessionStorage.getItem(AWAITED_KEY)?.match(/\w+/g));
  /** The ids of the notifications that stay until they are dismissed, by target. */
  private readonly failures = new Map<string, string>();

  constructor(
    private readonly api: Api,
    private readonly commands: CommandRegistry,
  ) {
    this.awaited.forEach(id => this.follow(id));
  }

  follow(id: string): void {
    this.awaited.add(id);
    this.store();
    const onChange = (run: Run) => {
      if (!isActive(run) && this.awaited.has(id)) {
        this.forget(id);
        this.notify(run);
      }
    };
    this.api.watchRun(id, onChange, { onGone: () => this.forget(id) });
  }

  dismissFailureOf(target: string): void {
    const shown = this.failures.get(target);
    if (shown) {
      Notification.dismiss(shown);
    }
  }

  private forget(id: string): void {
    this.awaited.delete(id);
    this.store();
  }

  private store(): void {
    sessionStorage.setItem(AWAITED_KEY, [...this.awaited].join(' '));
  }

  private notify(run: Run): void {
    const action = (label: string, command: string) => ({
      label,
      callback: () => void this.commands.execute(command, { id: run.id }),
    });
    const actions = [action('Show run', Command.openRun)];
    const failed = firstFailure(run);
    const error = failed?.error;
    const where = run.is_pipeline && failed ? ` in ${failed.name}` : '';
    if (run.status === 'succeeded') {
      const took = formatDuration(elapsedSeconds(run, Date.now()) ?? 0);
      Notification.success(`${run.name} succeeded in ${took}`, { autoClose: 5000, actions });
    } else if (run.status === 'stopped') {
      Notification.info(`${run.name} was stopped`, { autoClose: 3000, actions });
    } else {
      if (error?.cell) {
        actions.unshift(action('Go to cell', Command.goToCell));
      }
      const message = error?.cell
        ? `${run.name} failed${where} at cell ${error.cell}: ${error.name}: ${error.message}`
        : `${run.name} ${run.status}${where}: ${error?.message ?? run.error}`;
      this.failures.set(run.target, Notification.error(message, { autoClose: false, actions }));
    }
  }
}
