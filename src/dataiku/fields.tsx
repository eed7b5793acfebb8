/** What the forms for Dataiku share. */
import type { ReactNode } from 'react';

import { Checkbox } from '../ui/components';
import { asOptions, SelectField } from '../ui/fields';
import type { AnyDraft } from './draft';

export function Panes(props: { draft: AnyDraft; outcome: ReactNode; children: ReactNode }) {
  const { choices, activity } = props.draft;
  return (
    <div className="nbrail-DataikuPanes">
      <fieldset className="nbrail-Form" disabled={Boolean(choices && activity)}>
        {props.children}
      </fieldset>
      {props.outcome}
    </div>
  );
}

export function DssFields({ draft }: { draft: AnyDraft }) {
  const { choices, fields } = draft;
  return (
    <>
      <SelectField
        label="DSS"
        value={choices?.instance ?? ''}
        options={choices?.instances.map(({ name, url }) => [name, `${url} (${name})`]) ?? []}
        onChange={name => draft.connect(name)}
      />
      <SelectField
        label="Project"
        value={fields.project}
        options={asOptions('Choose…', choices?.projects)}
        onChange={project => draft.chooseProject(project)}
      />
    </>
  );
}

interface ChoicesProps<Name> {
  label: string;
  options: (readonly [value: Name, title: string])[];
  value: Name[];
  onChange: (value: Name[]) => void;
}

export function Choices<Name extends string>({
  label,
  options,
  value,
  onChange,
}: ChoicesProps<Name>) {
  return (
    <div className="nbrail-DataikuChoices" role="group" aria-label={label}>
      {options.map(([name, title]) => (
        <Checkbox
          key={name}
          label={title}
          checked={value.includes(name)}
          onChange={on => onChange(on ? [...value, name] : value.filter(each => each !== name))}
        />
      ))}
    </div>
  );
}
