import { Action, Checkbox } from '../../ui/components';
import { SelectField, TextField } from '../../ui/fields';
import { capitalise, plural } from '../../ui/format';
import { useUpdates } from '../../ui/hooks';
import { Choices, DssFields, Panes } from '../fields';
import { Outcome } from '../outcome';
import { KINDS_FOR, type ManageDraft, type Task } from './draft';

const TASKS: [Task, string][] = [
  ['pull', 'Pull the source that was edited in DSS'],
  ['clear', 'Clear data'],
  ['delete', 'Delete, with the data'],
];

export function ManageForm({ draft }: { draft: ManageDraft }) {
  useUpdates(draft.changed);
  const { task, force } = draft.fields;
  // Only a preview offers it, so that nothing goes unseen.
  const proceed = <Action label={capitalise(task)} primary onClick={() => draft.submit(false)} />;

  return (
    <Panes
      draft={draft}
      outcome={
        <Outcome draft={draft} proceed={proceed}>
          <Inventory draft={draft} />
        </Outcome>
      }
    >
      <DssFields draft={draft} />
      <SelectField
        label="Export"
        options={draft.exports.map(name => [name, name])}
        {...draft.bind('name')}
      />
      <SelectField
        label="Task"
        options={TASKS}
        value={task}
        onChange={chosen => draft.chooseTask(chosen as Task)}
      />
      {task === 'pull' ? (
        <TextField
          label="Into"
          help="What was exported, or a new folder for a copy of all the source."
          {...draft.bind('target')}
        />
      ) : (
        <>
          <TextField
            label="Exclude"
            placeholder="Names or globs, with commas"
            {...draft.bind('exclude')}
          />
          <Choices
            label="Kinds"
            options={KINDS_FOR[task].map(kind => [kind, `${capitalise(kind)}s`])}
            {...draft.bind('kinds')}
          />
        </>
      )}
      {task !== 'clear' && (
        <Checkbox
          label={task === 'pull' ? 'Overwrite edits made here' : 'Even what was edited in DSS'}
          checked={force}
          onChange={force => draft.edit({ force })}
        />
      )}
    </Panes>
  );
}

function Inventory({ draft: { objects, fields } }: { draft: ManageDraft }) {
  const own = objects?.filter(each => each.export === fields.name) ?? [];
  if (!own.length) {
    return (
      <p className="nbrail-Hint">
        {objects ? `nbrail has made nothing in ${fields.project}.` : 'Choose a DSS project.'}
      </p>
    );
  }
  const inFlow = own.filter(({ kind }) => kind !== 'file');
  return (
    <>
      <h3>Made by the export {fields.name}</h3>
      <table>
        <tbody>
          {inFlow.map(({ kind, name }) => (
            <tr key={`${kind} ${name}`}>
              <td>{kind}</td>
              <td>{name}</td>
            </tr>
          ))}
          <tr>
            <td>library</td>
            <td>{plural(own.length - inFlow.length, 'file')}</td>
          </tr>
        </tbody>
      </table>
    </>
  );
}
