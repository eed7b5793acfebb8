import type { Description, Parameter } from '../api/types';
import { Field, SelectField, TextField } from '../ui/fields';
import type { RunDraft } from './draft';

interface ParametersProps {
  draft: RunDraft;
  description: Description;
  /** Whether to offer a sweep. */
  sweep?: boolean;
}

export function Parameters({ draft, description, sweep = true }: ParametersProps) {
  const { parameters } = description;
  if (!parameters.length) {
    return (
      draft.isLoneNotebook && (
        <>
          <h3>Parameters</h3>
          <p className="nbrail-Hint">
            None. To get a form here, select a cell of defaults and choose Jobs → Use Cell for
            Parameters.
          </p>
        </>
      )
    );
  }
  return (
    <>
      <h3>Parameters</h3>
      {parameters.map(parameter =>
        parameter.name === draft.sweep ? (
          <SweptField key={parameter.name} draft={draft} />
        ) : (
          <ParameterField key={parameter.name} parameter={parameter} draft={draft} />
        ),
      )}
      {sweep && draft.isLoneNotebook && (
        <SelectField
          label="Sweep"
          value={draft.sweep}
          options={[
            ['', 'No: run once'],
            ...parameters.map(({ name }) => [name, `Once for each value of ${name}`] as const),
          ]}
          onChange={swept => draft.choose({ swept })}
        />
      )}
    </>
  );
}

function SweptField({ draft }: { draft: RunDraft }) {
  return (
    <TextField
      label={<code>{draft.sweep}</code>}
      help="The values to sweep, with commas between them."
      value={draft.sweepValues}
      placeholder="1, 2, 3"
      onChange={sweepValues => draft.choose({ sweepValues })}
    />
  );
}

function ParameterField({ parameter, draft }: { parameter: Parameter; draft: RunDraft }) {
  const { name, type, expression, help, default_text: defaultText } = parameter;
  const text = draft.edits.get(name) ?? defaultText;
  const shared = {
    className: 'jp-mod-styled',
    value: text,
    placeholder: expression ?? (parameter.default === null ? 'None' : defaultText),
    spellCheck: false,
    onChange: (event: { target: { value: string } }) => draft.edit(name, event.target.value),
  };
  return (
    <Field label={<code>{name}</code>} help={help}>
      {id => {
        // A schedule made in the shell may spell it otherwise, or hold an expression.
        if (typeof parameter.default === 'boolean' && /^(true|false)$/.test(text)) {
          const toggle = () => draft.edit(name, String(text !== 'true'));
          return <input id={id} type="checkbox" checked={text === 'true'} onChange={toggle} />;
        }
        if ((defaultText + text).includes('\n')) {
          return <textarea id={id} rows={3} {...shared} />;
        }
        if (type === 'integer' || type === 'number') {
          // Not type="number": that reads as empty when it holds a slip, and the default would run.
          return <input id={id} inputMode="decimal" {...shared} />;
        }
        return (
          <input
            id={id}
            {...shared}
            placeholder={type === 'string' && !expression ? '' : shared.placeholder}
          />
        );
      }}
    </Field>
  );
}
