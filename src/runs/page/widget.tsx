import { ReactWidget } from '@jupyterlab/apputils';
import type { IDisposable } from '@lumino/disposable';
import { lazy, Suspense } from 'react';

import { isActive } from '../../api/client';
import type { Run } from '../../api/types';
import type { Services } from '../../services';
import { statusIcons } from '../../ui/icons';

const RunPage = lazy(async () => ({ default: (await import('./page')).RunPage }));
const LOST = 'The connection is lost, and this may be out of date. Reconnecting…';

export class RunPageWidget extends ReactWidget {
  openedByItself = false;
  private run: Run | null = null;
  private chosen: number | undefined;
  private readonly watching: IDisposable;

  constructor(
    readonly runId: string,
    private readonly services: Services,
  ) {
    super();
    this.id = `nbrail-run-${runId}`;
    this.addClass('nbrail-RunPage');
    this.node.tabIndex = -1;
    this.title.label = 'Run';
    this.title.closable = true;
    this.watching = services.api.watchRun(runId, run => this.showRun(run), {
      onLost: () =>
        this.run &&
        this.showRun({ ...this.run, notices: [...new Set([...this.run.notices, LOST])] }),
      onGone: () => this.dispose(),
    });
    services.feed.changed.connect((_, { type, run }) => {
      if (run.id === runId && type === 'deleted') {
        this.dispose();
      } else if (run.id === runId && this.run && !isActive(this.run) && !isActive(run)) {
        this.showRun({ ...this.run, ...run }); // Renamed or released, after its own stream has ended.
      }
    }, this);
  }

  /** Shows the step with this id. */
  readonly choose = (step: number | undefined): void => {
    this.chosen = step ?? this.chosen;
    this.update();
  };

  hasEndedRunOf(target: string): boolean {
    return this.run?.target === target && !isActive(this.run);
  }

  override dispose(): void {
    this.watching.dispose();
    super.dispose();
  }

  protected override onCloseRequest(): void {
    this.dispose();
  }

  protected override onActivateRequest(): void {
    this.node.focus();
  }

  protected render(): JSX.Element | null {
    return (
      this.run && (
        <Suspense>
          <RunPage
            run={this.run}
            chosen={this.chosen}
            onChoose={this.choose}
            services={this.services}
          />
        </Suspense>
      )
    );
  }

  private showRun(run: Run): void {
    this.run = run;
    this.title.label = `Run: ${run.name}`;
    this.title.caption = `${run.path}\nRun ${run.id}`;
    this.title.dataset = { runOf: run.path ?? '' };
    this.title.icon = statusIcons[run.status];
    this.update();
  }
}
