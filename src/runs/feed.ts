import { Signal } from '@lumino/signaling';

import type { Api } from '../api/client';
import type { Run, RunDeleted, RunUpdated } from '../api/types';

/** The one connection on which all of the page hears of runs. */
export class RunFeed {
  readonly changed = new Signal<this, RunUpdated | RunDeleted>(this);
  /** Changes may have been missed. Whoever shows runs should list them again. */
  readonly connected = new Signal<this, void>(this);
  /** The server or the service went away. */
  readonly lost = new Signal<this, void>(this);
  /** The user started a run from this page. */
  readonly started = new Signal<this, Run>(this);

  constructor(api: Pick<Api, 'watchRuns'>) {
    api.watchRuns({
      onEvent: event =>
        event.type === 'watching' ? this.connected.emit() : this.changed.emit(event),
      onLost: () => this.lost.emit(),
    });
  }

  announce(run: Run): void {
    this.started.emit(run);
  }
}
