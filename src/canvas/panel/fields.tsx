import { closeIcon } from '@jupyterlab/ui-components';
import { type KeyboardEvent, type ReactNode, useId, useState } from 'react';

import { Action } from '../../ui/components';
import { Offers } from '../../ui/fields';
import type { Codec, Rows } from './codecs';
import { useDraft } from './draft';

const MOST_OFFERS = 12;

interface FieldProps<Value, Shown> {
  label: string;
  value: Value;
  codec: Codec<Value, Shown>;
  onChange: (value: Value) => void;
  help?: string;
  /** Values to choose from with one click. */
  offers?: string[];
}

interface TextProps<Value> extends FieldProps<Value, string> {
  placeholder?: string;
  multiline?: boolean;
}

const onEnter = (act: () => void) => (event: KeyboardEvent) => event.key === 'Enter' && act();

export function TextField<Value>({
  label,
  value,
  codec,
  onChange,
  help,
  offers,
  placeholder,
  multiline,
}: TextProps<Value>) {
  const id = useId();
  const draft = useDraft(value, codec, onChange);
  const shared = {
    id,
    value: draft.shown,
    placeholder,
    spellCheck: false,
    'aria-invalid': Boolean(draft.error),
    'aria-describedby': `${id}note`,
    onChange: (event: { target: { value: string } }) => draft.type(event.target.value),
    onBlur: draft.handOver,
  };
  return (
    <div className="nbrail-Field">
      <label htmlFor={id}>{label}</label>
      {multiline || draft.shown.includes('\n') ? (
        <textarea rows={3} {...shared} />
      ) : (
        <input
          {...shared}
          autoComplete="off"
          list={offers && `${id}offers`}
          onKeyDown={onEnter(draft.handOver)}
        />
      )}
      <Offers id={`${id}offers`} values={offers} />
      <Note id={`${id}note`} error={draft.error} help={help} />
    </div>
  );
}

interface TableProps<Value> extends FieldProps<Value, Rows> {
  columns: string[];
  /** Where the offers come from. */
  offersLabel?: string;
  children?: ReactNode;
}

/** Rows of text, with an empty one at the end to type into. */
export function TableField<Value>({
  label,
  value,
  codec,
  onChange,
  help,
  columns,
  offers = [],
  offersLabel,
  children,
}: TableProps<Value>) {
  const id = useId();
  const draft = useDraft(value, codec, onChange);
  const [focusRow, setFocusRow] = useState(-1);
  const rows = [...draft.shown, columns.map(() => '')];
  const unused = offers
    .filter(offer => !draft.shown.some(([first]) => first === offer))
    .slice(0, MOST_OFFERS);
  const replace = (changed: Rows) => {
    draft.type(changed);
    draft.handOver();
  };
  function accept(offer: string): void {
    const changed = [...draft.shown, columns.map((_, at) => (at ? '' : offer))];
    // A name still wants its value.
    setFocusRow(columns.length > 1 ? draft.shown.length : -1);
    (columns.length > 1 ? draft.type : replace)(changed);
  }
  const focusOnce = (input: HTMLInputElement | null) => {
    input?.focus();
    setFocusRow(-1);
  };
  return (
    <div
      className="nbrail-Field"
      role="group"
      aria-labelledby={id}
      onBlur={({ currentTarget, relatedTarget }) =>
        currentTarget.contains(relatedTarget) || draft.handOver()
      }
    >
      <span id={id}>{label}</span>
      {rows.map((row, index) => (
        <div key={index} className="nbrail-Field-row">
          {columns.map((column, at) => (
            <input
              key={column}
              ref={index === focusRow && at === 1 ? focusOnce : undefined}
              aria-label={`${column} ${index + 1}`}
              placeholder={column}
              title={row[at]}
              spellCheck={false}
              value={row[at] ?? ''}
              onChange={event =>
                draft.type(
                  Object.assign([...draft.shown], { [index]: row.with(at, event.target.value) }),
                )
              }
              onKeyDown={onEnter(draft.handOver)}
            />
          ))}
          {index < draft.shown.length && (
            <Action
              compact
              label={`Remove ${row[0] || 'the row'}`}
              icon={closeIcon}
              onClick={() => replace(draft.shown.toSpliced(index, 1))}
            />
          )}
        </div>
      ))}
      {unused.length > 0 && (
        <div className="nbrail-Offers">
          <span className="nbrail-Hint">{offersLabel}</span>
          {unused.map(offer => (
            <button key={offer} aria-label={`Add ${offer}`} onClick={() => accept(offer)}>
              + {offer}
            </button>
          ))}
        </div>
      )}
      <Note error={draft.error} help={help} />
      {children}
    </div>
  );
}

function Note({ id, error, help }: { id?: string; error?: string; help?: string }) {
  return (
    <span id={id} className={error ? 'nbrail-Field-error' : 'nbrail-Hint'} role={error && 'alert'}>
      {error ?? help}
    </span>
  );
}

export function Section({
  title,
  open,
  children,
}: {
  title: string;
  open?: boolean;
  children: ReactNode;
}) {
  // Whether it starts open depends on what is set in it, but from then on that is up to the user.
  const [openAtFirst] = useState(open);
  return (
    <details className="nbrail-Section" open={openAtFirst}>
      <summary>{title}</summary>
      <div>{children}</div>
    </details>
  );
}

interface LinksProps {
  label: string;
  chosen: string[];
  /** The titles of what is or can be chosen, by id. */
  titles: Map<string, string>;
  onAdd: (id: string) => void;
  onRemove: (id: string) => void;
}

/** Lines, for those who do not draw them with a mouse. */
export function LinksField({ label, chosen, titles, onAdd, onRemove }: LinksProps) {
  const id = useId();
  const others = [...titles].filter(([each]) => !chosen.includes(each));
  return (
    <div className="nbrail-Field">
      <label htmlFor={id}>{label}</label>
      {chosen.map(each => (
        <div key={each} className="nbrail-Field-row">
          <span className="nbrail-Clipped">{titles.get(each) ?? each}</span>
          <Action
            compact
            label={`Unlink ${titles.get(each) ?? each}`}
            icon={closeIcon}
            onClick={() => onRemove(each)}
          />
        </div>
      ))}
      <select id={id} value="" onChange={event => onAdd(event.target.value)}>
        <option value="">Choose a step…</option>
        {others.map(([each, title]) => (
          <option key={each} value={each}>
            {title}
          </option>
        ))}
      </select>
    </div>
  );
}
