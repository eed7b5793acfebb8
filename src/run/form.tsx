import { PathExt } from '@jupyterlab/coreutils';
import type { KernelSpec } from '@jupyterlab/services';

import type { Description } from '../api/types';
import { EngineField } from '../engines/field';
import { Action, Checkbox, Notices, Problem } from '../ui/components';
import { Field, SelectField, TextField } from '../ui/fields';
import { iconOfFile } from '../ui/files';
import { plural } from '../ui/format';
import { useUpdates } from '../ui/hooks';
import type { RunDraft } from './draft';
import { KedroFields } from './kedro';
import { Parameters } from './parameters';

interface FormProps {
  draft: RunDraft;
  kernels: KernelSpec.ISpecModel[];
  onBrowse: () => void;
}

export function RunForm({ draft, kernels, onBrowse }: FormProps) {
  useUpdates(draft.changed);
  const { description, choices } = draft;
  return (
    <div className="nbrail-Form">
      <Field label="Target">
        {id => (
          <div className="nbrail-RunForm-target">
            <input
              id={id}
              className="jp-mod-styled"
              value={draft.target}
              placeholder="The top folder"
              spellCheck={false}
              onChange={event => draft.update({ target: event.target.value })}
            />
            <Action label="Browse…" onClick={onBrowse} />
          </div>
        )}
      </Field>
      {choices && (
        <Choices
          paths={choices}
          isJob={description !== null}
          onChoose={target => draft.update({ target })}
        />
      )}
      <KedroFields draft={draft} />
      {description && (
        <>
          <TextField
            label="Run name"
            value={draft.name}
            placeholder={description.name}
            onChange={name => draft.choose({ name })}
          />
          {draft.isLoneNotebook && <KernelField draft={draft} kernels={kernels} />}
          <EngineField draft={draft} />
          {draft.takesArguments && (
            <TextField
              type="lines"
              label="Arguments"
              help="JSON, for job_input.get_arguments() and {name} in SQL"
              placeholder='{"day": "2024-01-31"}'
              value={draft.jobArguments}
              onChange={jobArguments => draft.choose({ jobArguments })}
            />
          )}
          <Parameters draft={draft} description={description} />
          <Options draft={draft} description={description} />
          <p className="nbrail-RunForm-summary">{summary(description)}</p>
          <Notices notices={description.notices} />
          {description.problems.length > 0 && (
            <Problem>{description.problems.map(({ message }) => message).join('\n')}</Problem>
          )}
        </>
      )}
      {draft.visibleProblem && <Problem>{draft.visibleProblem}</Problem>}
    </div>
  );
}

function KernelField({ draft, kernels }: Omit<FormProps, 'onBrowse'>) {
  const own = kernels.find(({ name }) => name === draft.description?.steps[0]?.kernel);
  return (
    <SelectField
      label="Kernel"
      value={draft.kernel}
      options={[
        ['', own && !draft.kernel ? `Default: ${own.display_name}` : 'Default'],
        ...kernels.map(({ name, display_name }) => [name, display_name] as const),
      ]}
      onChange={kernel => draft.update({ kernel })}
    />
  );
}

function Options({ draft, description }: { draft: RunDraft; description: Description }) {
  return (
    <>
      <h3>Options</h3>
      <Checkbox
        label="Run only what changed"
        checked={draft.onlyChanged}
        onChange={onlyChanged => draft.choose({ onlyChanged })}
      />
      {((description.is_pipeline && !description.is_kedro) || draft.isLoneNotebook) && (
        <Checkbox
          label={`Write outputs back into the notebook${description.is_pipeline ? 's' : ''}`}
          checked={draft.inPlace}
          onChange={inPlace => draft.choose({ inPlace })}
        />
      )}
    </>
  );
}

function summary({ steps, is_pipeline, is_job }: Description): string {
  if (is_job) {
    return `A data job of ${plural(steps.length, 'step')}: ${steps.map(({ file }) => file).join(', ')}`;
  }
  if (is_pipeline || steps[0]?.kind !== 'notebook') {
    return is_pipeline ? `${plural(steps.length, 'step')} in all` : 'The whole script will run';
  }
  const total = (key: 'selected_cells' | 'code_cells') =>
    steps.reduce((sum, step) => sum + step[key], 0);
  return `${total('selected_cells')} of ${plural(total('code_cells'), 'cell')} will run`;
}

interface ChoicesProps {
  paths: string[];
  isJob: boolean;
  onChoose: (path: string) => unknown;
}

function Choices({ paths, isJob, onChoose }: ChoicesProps) {
  if (!paths.length) {
    return isJob ? null : <p className="nbrail-Hint">There is nothing to run in this folder.</p>;
  }
  return (
    <div className="nbrail-RunForm-choices">
      <p className="nbrail-Hint">
        {isJob ? 'Choose one file, or run the folder as a whole.' : 'Choose what to run.'}
      </p>
      {paths.map(path => (
        <Action
          key={path}
          icon={iconOfFile(path)}
          label={PathExt.basename(path)}
          onClick={() => onChoose(path)}
        />
      ))}
    </div>
  );
}
