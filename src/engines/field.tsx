import { useEffect, useState } from 'react';

import type { Runtime } from '../api/types';
import type { RunDraft } from '../run/draft';
import { SelectField } from '../ui/fields';
import { ENGINE_TITLES, EnginesApi } from './api';

/** Where to run. It shows once there is a runtime to choose. A Kedro project runs on this machine. */
export function EngineField({ draft }: { draft: RunDraft }) {
  const [runtimes, setRuntimes] = useState<Runtime[]>([]);
  useEffect(
    () => void new EnginesApi(draft.services.api).runtimes().then(setRuntimes, console.warn),
    [draft],
  );
  const options = runtimes
    .filter(({ address }) => address)
    .map(({ name, engine }): [string, string] => [name, `${name} (${ENGINE_TITLES[engine]})`]);
  // A schedule may have been given an address, or a runtime that is gone.
  if (draft.engine && !options.some(([name]) => name === draft.engine)) {
    options.push([draft.engine, draft.engine]);
  }
  return options.length && !draft.project ? (
    <SelectField
      label="Engine"
      value={draft.engine}
      options={[['', 'This machine'], ...options]}
      onChange={engine => draft.choose({ engine })}
    />
  ) : null;
}
