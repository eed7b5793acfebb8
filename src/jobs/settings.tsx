/** The dialog for a job's properties and secrets. Nothing is stored until the user saves. */
import { addIcon, deleteIcon } from '@jupyterlab/ui-components';
import { useReducer } from 'react';

import type { Api } from '../api/client';
import { Action } from '../ui/components';
import { FormDialog } from '../ui/dialog';
import { textOf } from '../ui/format';
import { changeOf, type Entry } from './entries';

const MAX_VISIBLE_LINES = 4;

export async function editSettings(api: Api, folder: string): Promise<void> {
  const stored = await api.jobSettings(folder);
  const entry = (name: string, value: string): Entry => ({ name, value, stored: value });
  const properties = Object.entries(stored.properties).map(([name, value]) =>
    entry(name, textOf(value)),
  );
  const secrets = stored.secret_names.map(name => entry(name, ''));
  await new FormDialog({
    title: `Properties and secrets of ${folder || 'the top folder'}`,
    label: 'Save',
    body: (
      <div className="nbrail-Form">
        <Entries noun="property" title="Properties" entries={properties} />
        <Entries noun="secret" title="Secrets" entries={secrets} />
      </div>
    ),
    submit: async () =>
      api.changeJobSettings(folder, {
        properties: changeOf(properties),
        secrets: changeOf(secrets),
      }),
  }).ask();
}

function Entries(props: { noun: 'property' | 'secret'; title: string; entries: Entry[] }) {
  const { noun, entries } = props;
  const [, render] = useReducer((count: number) => count + 1, 0);
  const edit = (entry: Entry, change: Partial<Entry>) => {
    Object.assign(entry, change);
    render();
  };
  const add = () => {
    entries.push({ name: '', value: '' });
    render();
  };
  return (
    <section className="nbrail-Entries" aria-label={props.title}>
      <h3>{props.title}</h3>
      <p className="nbrail-Hint">
        {noun === 'secret'
          ? 'Readable by you alone, and masked in logs and outputs. A value is never shown again.'
          : 'Kept between runs. What you type here is stored as text.'}
      </p>
      {entries.map(
        (entry, index) =>
          !entry.removed && (
            <div key={index}>
              <input
                className="jp-mod-styled"
                aria-label={`Name of the ${noun}`}
                placeholder="Name"
                autoFocus={entry.stored === undefined}
                readOnly={entry.stored !== undefined}
                value={entry.name}
                onChange={event => edit(entry, { name: event.target.value })}
              />
              {/* An input element would drop the line breaks of a pasted key or certificate. */}
              <textarea
                className={noun === 'secret' ? 'nbrail-mod-secret' : undefined}
                aria-label={`Value of the ${noun} ${entry.name}`}
                rows={Math.min(entry.value.split('\n').length, MAX_VISIBLE_LINES)}
                autoComplete="off"
                spellCheck={false}
                placeholder={noun === 'secret' && entry.stored === '' ? 'Unchanged' : 'Value'}
                value={entry.value}
                onChange={event => edit(entry, { value: event.target.value })}
              />
              <Action
                compact
                label={`Remove ${entry.name}`}
                icon={deleteIcon}
                onClick={() => edit(entry, { removed: true })}
              />
            </div>
          ),
      )}
      <Action label={`Add a ${noun}`} icon={addIcon} onClick={add} />
    </section>
  );
}
