import { Notification } from '@jupyterlab/apputils';
import { useEffect, useRef, useState } from 'react';

import { messageOf } from '../../ui/format';
import { useSession } from '../view/context';
import type { Codec } from './codecs';

const same = (a: unknown, b: unknown) => JSON.stringify(a) === JSON.stringify(b);

/**
 * What is being typed into a field. It becomes one edit when it is handed over, which also happens when the field
 * goes away or the file is saved. Text that cannot be taken stays in the field, with the reason,
 * and if the field goes away, in a notification.
 */
export function useDraft<Value, Shown>(
  value: Value,
  codec: Codec<Value, Shown>,
  onChange: (value: Value) => void,
) {
  const { sync } = useSession().editor;
  const [draft, setDraft] = useState<{ shown: Shown; unsent: boolean; parsed: Parsed<Value> }>();
  const unsent = useRef<(leaving?: boolean) => void>();

  function type(shown: Shown): void {
    const parsed = parse(codec, shown);
    setDraft({ shown, unsent: true, parsed });
    sync.file.markDirty();
    unsent.current = leaving => {
      if (parsed.error && leaving) {
        const typed = [shown].flat(2).join(' ').trim();
        Notification.warning(`Not applied${typed && `: ${typed}`}. ${parsed.error}`, {
          autoClose: false,
        });
      } else if (!parsed.error) {
        unsent.current = undefined;
        setDraft({ shown, unsent: false, parsed });
        if (!same(parsed.value, value)) {
          onChange(parsed.value as Value);
        }
      }
    };
  }

  useEffect(() => {
    const handOver = () => unsent.current?.();
    sync.drafts.add(handOver);
    return () => {
      sync.drafts.delete(handOver);
      unsent.current?.(true);
    };
  }, [sync]);

  // Once handed over, it gives way if the value changes otherwise, as by an undo.
  const current = draft && (draft.unsent || same(draft.parsed.value, value)) ? draft : undefined;
  return {
    shown: current ? current.shown : codec.show(value),
    error: current?.parsed.error,
    type,
    handOver: () => unsent.current?.(),
  };
}

interface Parsed<Value> {
  value?: Value;
  error?: string;
}

function parse<Value, Shown>(codec: Codec<Value, Shown>, shown: Shown): Parsed<Value> {
  try {
    return { value: codec.parse(shown) };
  } catch (error) {
    return { error: messageOf(error) };
  }
}
