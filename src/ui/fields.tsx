/** The rows of a dialog's form. */
import { type ReactNode, useId } from 'react';

export function Field(props: {
  label: ReactNode;
  help?: string;
  children: (id: string) => ReactNode;
}) {
  const id = useId();
  return (
    <>
      <label htmlFor={id}>{props.label}</label>
      <div className="nbrail-Form-control">
        {props.children(id)}
        {props.help && <span className="nbrail-Hint">{props.help}</span>}
      </div>
    </>
  );
}

interface ControlProps {
  label: ReactNode;
  value: string;
  onChange: (value: string) => unknown;
}

interface TextProps extends ControlProps {
  help?: string;
  placeholder?: string;
  /** Several lines, or a kind of `input`. */
  type?: 'lines' | 'date';
  /** Values that the browser suggests. */
  offers?: string[];
}

export function TextField({ label, value, onChange, help, placeholder, type, offers }: TextProps) {
  const list = useId();
  const shared = {
    ...{ value, placeholder, spellCheck: false },
    onChange: (event: { target: { value: string } }) => onChange(event.target.value),
  };
  return (
    <Field label={label} help={help}>
      {id => (
        <>
          {type === 'lines' ? (
            <textarea id={id} rows={2} {...shared} />
          ) : (
            <input
              id={id}
              className="jp-mod-styled"
              type={type}
              list={offers && list}
              {...shared}
            />
          )}
          <Offers id={list} values={offers} />
        </>
      )}
    </Field>
  );
}

export function Offers({ id, values }: { id: string; values?: string[] }) {
  return (
    values && (
      <datalist id={id}>
        {values.map(value => (
          <option key={value} value={value} />
        ))}
      </datalist>
    )
  );
}

export function SelectField({
  label,
  value,
  onChange,
  options,
}: ControlProps & { options: (readonly [value: string, title: string])[] }) {
  return (
    <Field label={label}>
      {id => (
        <select id={id} value={value} onChange={event => onChange(event.target.value)}>
          {options.map(([each, title]) => (
            <option key={each} value={each}>
              {title}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

/** Each name as it is, after an option titled `blank` that chooses none. */
export function asOptions(blank: string, names: string[] = []): (readonly [string, string])[] {
  return [['', blank], ...names.map(name => [name, name] as const)];
}
