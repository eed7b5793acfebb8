import type { ServerConnection } from '@jupyterlab/services';
import { DisposableDelegate, type IDisposable } from '@lumino/disposable';

import { parseJson } from './json';

const DONE = 1000;
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 5000;

export interface StreamListener<Event> {
  onEvent(event: Event): void;
  /** In place of `parseJson`. */
  parse?(text: string): unknown;
  /** The connection broke. Another attempt follows. */
  onLost?(): void;
}

/** Listens until the server says that it is done. `url` is asked again for each reconnect. */
export function openStream<Event>(
  settings: ServerConnection.ISettings,
  url: () => URL,
  listener: StreamListener<Event>,
): IDisposable {
  let socket: WebSocket;
  let retry: ReturnType<typeof setTimeout> | undefined;
  let delay = FIRST_RETRY_MS;

  function connect(): void {
    socket = new settings.WebSocket(url().href);
    socket.onmessage = message => {
      delay = FIRST_RETRY_MS;
      listener.onEvent((listener.parse ?? parseJson)(message.data) as Event);
    };
    socket.onclose = ({ code }) => {
      if (code !== DONE) {
        retry = setTimeout(connect, delay);
        delay = Math.min(2 * delay, LONGEST_RETRY_MS);
        listener.onLost?.();
      }
    };
  }

  connect();
  return new DisposableDelegate(() => {
    clearTimeout(retry);
    socket.onmessage = socket.onclose = null;
    socket.close();
  });
}
