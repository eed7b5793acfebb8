import { Notification } from '@jupyterlab/apputils';

import { messageOf } from './format';

export function warnOf(notices: string[]): void {
  notices.forEach(notice => Notification.warning(notice, { autoClose: false }));
}

/** For work that has no dialog to fail in. */
export async function orNotify(failure: string, act: () => Promise<unknown>): Promise<void> {
  try {
    await act();
  } catch (error) {
    Notification.error(`${failure}. ${messageOf(error)}`, { autoClose: 8000 });
  }
}
