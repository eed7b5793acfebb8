import { useLayoutEffect, useRef } from 'react';

import type { LogText } from '../../api/types';

export const LOG_TAIL = 200_000;

export interface Log {
  text: string;
  /** Whether earlier text is left out. */
  cut: boolean;
}

export const EMPTY_LOG: Log = { text: '', cut: false };

/** Keeps the tail only, and of a progress bar that redraws its line, the latest state. */
export function appendToLog(log: Log, added: Pick<LogText, 'text' | 'start'>): Log {
  const lastLine = log.text.lastIndexOf('\n') + 1;
  const lines = (log.text.slice(lastLine) + added.text).split('\n');
  const redrawn = lines.map(
    line => line.slice(line.lastIndexOf('\r', line.length - 2) + 1) || line,
  );
  const text = log.text.slice(0, lastLine) + redrawn.join('\n');
  const cut = log.cut || text.length > LOG_TAIL || (!log.text && added.start > 0);
  return { text: text.slice(-LOG_TAIL), cut };
}

export function LogView({ log }: { log: Log }) {
  const view = useRef<HTMLPreElement>(null);
  const atEnd = useRef(true);
  useLayoutEffect(() => {
    if (atEnd.current) {
      view.current?.scrollTo(0, view.current.scrollHeight);
    }
  }, [log]);
  return (
    <details className="nbrail-Log" open>
      <summary>
        Log
        {log.cut && <span className="nbrail-Hint">The end only. Download it to see all.</span>}
      </summary>
      <pre
        ref={view}
        tabIndex={0}
        aria-label="Log"
        onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
          atEnd.current = scrollHeight - scrollTop - clientHeight < 8;
        }}
      >
        {log.text || <span className="nbrail-Hint">Nothing has been printed.</span>}
      </pre>
    </details>
  );
}
