import { useState } from 'react';

import { Checkbox } from '../../ui/components';
import { asOptions, SelectField, TextField } from '../../ui/fields';
import { useUpdates } from '../../ui/hooks';
import { Choices, DssFields, Panes } from '../fields';
import { Outcome } from '../outcome';
import type { ExportDraft, Stage } from './draft';

const STAGES: [Stage, string][] = [
  ['library', 'Source'],
  ['datasets', 'Datasets'],
  ['recipes', 'Recipes'],
  ['zones', 'Zones'],
  ['data', 'Upload data'],
];

export function ExportForm({ draft }: { draft: ExportDraft }) {
  useUpdates(draft.changed);
  const [showsAll, setShowsAll] = useState(false);
  const { choices, fields } = draft;
  const connections = (first: string) => asOptions(`As before, or ${first}`, choices?.connections);
  const outcome = (
    <Outcome draft={draft}>
      <p className="nbrail-Hint">Preview lists what an export would change, and changes nothing.</p>
    </Outcome>
  );

  return (
    <Panes draft={draft} outcome={outcome}>
      <TextField
        label={fields.git ? 'Path in it' : 'Source'}
        placeholder="A Kedro project or a pipeline"
        {...draft.bind('target')}
      />
      <DssFields draft={draft} />
      <SelectField
        label="Connection"
        options={connections('filesystem_managed')}
        {...draft.bind('connection')}
      />
      <SelectField
        label="Format"
        options={[
          ['', 'As before, or CSV'],
          ['csv', 'CSV'],
          ['parquet', 'Parquet'],
        ]}
        {...draft.bind('format')}
      />
      <Choices label="Stages" options={STAGES} {...draft.bind('stages')} />
      <Checkbox label="Show all options" checked={showsAll} onChange={setShowsAll} />
      {showsAll && (
        <>
          <TextField label="Git URL" placeholder="None: use local files" {...draft.bind('git')} />
          {fields.git && (
            <TextField label="Branch or tag" placeholder="HEAD" {...draft.bind('ref')} />
          )}
          <SelectField
            label="Folders on"
            options={connections('filesystem_folders')}
            {...draft.bind('folder_connection')}
          />
          <SelectField
            label="Recipes"
            options={[
              ['', 'Python, or PySpark where needed'],
              ['python', 'Python'],
              ['pyspark', 'PySpark'],
            ]}
            {...draft.bind('recipe_type')}
          />
          <TextField
            label="Code env"
            placeholder="As before, or the project's"
            {...draft.bind('code_env')}
          />
          <TextField label="Name prefix" placeholder="None" {...draft.bind('prefix')} />
          <Checkbox
            label="Overwrite edits made in DSS, and drop data that has to move"
            checked={fields.force}
            onChange={force => draft.edit({ force })}
          />
          <h3>Kedro</h3>
          <TextField label="Pipeline" placeholder="__default__" {...draft.bind('pipeline')} />
          <TextField label="Environment" placeholder="base alone" {...draft.bind('env')} />
          <TextField
            label="Zones"
            placeholder="Each registered pipeline"
            {...draft.bind('zones')}
          />
          <TextField
            label="As folders"
            placeholder="Dataset names, with commas"
            {...draft.bind('folders')}
          />
          <TextField
            label="As tables"
            placeholder="Dataset names, with commas"
            {...draft.bind('tables')}
          />
        </>
      )}
    </Panes>
  );
}
