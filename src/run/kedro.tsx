import type { RunRequest } from '../api/types';
import { SelectField, TextField } from '../ui/fields';
import { listIn } from '../ui/format';
import type { RunDraft } from './draft';

const RUNNERS = ['SequentialRunner', 'ThreadRunner', 'ParallelRunner'];
/** The lists that a run of a Kedro project takes, with their labels. */
const LISTS = {
  tags: 'Tags',
  namespaces: 'Namespaces',
  from_steps: 'From nodes',
  to_steps: 'To nodes',
  from_inputs: 'From inputs',
  to_outputs: 'To outputs',
  load_versions: 'Load versions',
};

/** As typed. */
export type KedroChoices = Partial<
  Record<keyof typeof LISTS | 'pipeline' | 'env' | 'runner', string>
>;

/** Throws if a version cannot be read. */
export function kedroRequest(choices: KedroChoices): Partial<RunRequest> {
  const list = (name: keyof typeof LISTS) => listIn(choices[name] ?? '');
  const versions = list('load_versions').map(each => /^(.+):(.+)$/.exec(each)?.slice(1));
  if (versions.includes(undefined)) {
    throw new Error('Give each version as dataset:version, as in model:2027-01-31T12.00.00.000Z.');
  }
  return {
    from_steps: list('from_steps'),
    to_steps: list('to_steps'),
    kedro: {
      pipeline: choices.pipeline || null,
      env: choices.env || null,
      runner: choices.runner || null,
      tags: list('tags'),
      namespaces: list('namespaces'),
      from_inputs: list('from_inputs'),
      to_outputs: list('to_outputs'),
      load_versions: Object.fromEntries(versions as [string, string][]),
    },
  };
}

export function kedroChoicesOf({ kedro, from_steps, to_steps }: RunRequest): KedroChoices {
  const { load_versions, ...others } = kedro ?? {};
  const versions = Object.entries(load_versions ?? {}).map(pair => pair.join(':'));
  const values = Object.entries({ ...others, from_steps, to_steps, load_versions: versions });
  return Object.fromEntries(values.map(([name, value]) => [name, [value ?? []].flat().join(', ')]));
}

export function withDefault(names: string[]): [value: string, title: string][] {
  const others = names.filter(name => name !== '__default__');
  return [['', 'Default'], ...others.map((name): [string, string] => [name, name])];
}

/** Nothing, unless the target is a Kedro project. */
export function KedroFields({ draft }: { draft: RunDraft }) {
  const { project, kedro } = draft;
  if (!project) {
    return null;
  }
  const select = (name: 'pipeline' | 'env' | 'runner', label: string, names: string[]) => (
    <SelectField
      label={label}
      value={kedro[name] ?? ''}
      options={withDefault(names)}
      onChange={value => draft.update({ kedro: { ...kedro, [name]: value } })}
    />
  );
  return (
    <>
      {select('pipeline', 'Pipeline', project.pipelines)}
      {select('env', 'Environment', project.environments)}
      {select('runner', 'Runner', RUNNERS)}
      {Object.entries(LISTS).map(([name, label]) => (
        <TextField
          key={name}
          label={label}
          value={kedro[name as keyof typeof LISTS] ?? ''}
          placeholder={name === 'load_versions' ? 'dataset:version, …' : 'Names, with commas'}
          onChange={text => draft.choose({ kedro: { ...kedro, [name]: text } })}
        />
      ))}
    </>
  );
}
