import type { ISignal } from '@lumino/signaling';
import { useEffect, useReducer, useRef, useState } from 'react';

/** Renders again whenever the model emits. */
export function useUpdates(changed: ISignal<unknown, unknown>): void {
  const [, update] = useReducer((count: number) => count + 1, 0);
  useEffect(() => {
    const onChanged = () => update();
    changed.connect(onChanged);
    update(); // It may have changed between the render and this effect.
    return () => void changed.disconnect(onChanged);
  }, [changed]);
}

/** The present time, kept fresh while `ticking`. */
export function useNow(ticking: boolean): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    if (ticking) {
      const timer = setInterval(() => setNow(Date.now()), 250);
      return () => clearInterval(timer);
    }
  }, [ticking]);
  return now;
}

/** `value` as it was at the last whole second, while `calming`. */
export function useCalmed<Value>(value: Value, calming: boolean): Value {
  const [calmed, setCalmed] = useState(value);
  const latest = useRef(value);
  useEffect(() => void (latest.current = value));
  useEffect(() => {
    if (calming) {
      const timer = setInterval(() => setCalmed(latest.current), 1000);
      return () => clearInterval(timer);
    }
  }, [calming]);
  return calming ? calmed : value;
}
