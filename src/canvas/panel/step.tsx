import { useEffect, useRef, useState } from 'react';

import type { DocumentStep, FileFacts, Parameter } from '../../api/types';
import { Checkbox, Notices, Problem } from '../../ui/components';
import { update } from '../model/edits';
import { titleOf } from '../model/items';
import { downstreamOf, link, unlink } from '../model/links';
import { fromRoot } from '../model/paths';
import { withoutStep } from '../model/problems';
import { isElyra } from '../model/scale';
import { useSession } from '../view/context';
import {
  CONDITION,
  LIST,
  mapOf,
  OPTIONAL_TEXT,
  OPTIONAL_VALUE_TEXT,
  REQUIRED_TEXT,
  VALUE_TEXT,
  WHOLE_NUMBER,
} from './codecs';
import { LinksField, Section, TableField, TextField } from './fields';
import { binder, DataFields, RunningSections, Switch } from './settings';

const NO_FACTS: FileFacts = { parameters: [], env_names: [] };

export function StepForm({ step }: { step: DocumentStep }) {
  const { editor } = useSession();
  const { document, history, sync } = editor;
  const facts = useFileFacts(step.run);
  const onChange = useStepChange(step.id);
  const bind = binder(step, onChange);
  const common = { settings: step, inherited: document.defaults, onChange };
  const records = history.run?.steps.filter(({ node }) => node === step.name) ?? [];
  const seen = (key: 'reads' | 'writes') => [...new Set(records.flatMap(record => record[key]))];
  const later = downstreamOf(document, step.id);
  const linkable = document.steps.filter(({ id }) => !later.has(id));
  const problems = editor.problems.filter(problem => problem.step === step.name);
  const stale = history.past ? undefined : history.stale.get(step.name);
  const plain = Boolean(sync.reading?.unsupported.includes('for_each'));
  return (
    <>
      {problems.length > 0 && <Problem>{problems.map(withoutStep).join('\n')}</Problem>}
      {stale !== undefined && <Notices notices={[`Out of date. ${stale}`]} />}
      <div className={isElyra(editor.path) ? undefined : 'nbrail-Fields'}>
        <TextField label="Label" placeholder={step.name} codec={OPTIONAL_TEXT} {...bind('label')} />
        {!isElyra(editor.path) && (
          <TextField label="Name" codec={REQUIRED_TEXT} {...bind('name')} />
        )}
      </div>
      {step.component ? (
        <p className="nbrail-Hint">
          The component {step.component} is kept as it is, but cannot run here.
        </p>
      ) : (
        <TextField label="File" codec={REQUIRED_TEXT} {...bind('run')} />
      )}
      <Arguments step={step} parameters={facts.parameters} onChange={onChange} />
      <DataFields
        {...common}
        offers={{ env: facts.env_names, inputs: seen('reads'), outputs: seen('writes') }}
      />
      <Section
        title="When it runs"
        open={Object.keys(step.for_each).length > 0 || step.condition !== null}
      >
        <LinksField
          label="After"
          chosen={step.needs}
          titles={new Map(linkable.map(each => [each.id, titleOf(each)]))}
          onAdd={id => editor.edit(link([[id, step.id]]))}
          onRemove={id => editor.edit(unlink([[id, step.id]]))}
        />
        {plain ? (
          <p className="nbrail-Hint">
            For loops and conditions, convert this file with nbrail convert.
          </p>
        ) : (
          <>
            <TableField
              label="For each"
              columns={['Parameter', 'Values']}
              codec={mapOf(VALUE_TEXT)}
              help="Such as [1, 2] or {{ params.years }}."
              {...bind('for_each')}
            />
            {Object.keys(step.for_each).length > 0 && (
              <TextField
                label="At most at once"
                placeholder="No limit"
                codec={WHOLE_NUMBER}
                {...bind('concurrency')}
              />
            )}
            <TextField
              label="Condition"
              placeholder="{{ steps.load.rows > 0 }}"
              codec={CONDITION}
              {...bind('condition')}
            />
          </>
        )}
        <Checkbox
          label="Run even after a failure"
          checked={step.always}
          onChange={always => onChange({ always })}
        />
        <Switch label="Disabled" name="disabled" {...common} />
      </Section>
      <RunningSections {...common}>
        {!step.run.endsWith('.ipynb') && (
          <TableField
            label="Command-line arguments"
            columns={['Argument']}
            codec={LIST}
            {...bind('args')}
          />
        )}
        <TableField
          label="Pipeline parameters to pass as variables"
          columns={['Parameter']}
          codec={LIST}
          offers={document.parameters.map(({ name }) => name)}
          {...bind('env_params')}
        />
      </RunningSections>
    </>
  );
}

interface ArgumentsProps {
  step: DocumentStep;
  parameters: Parameter[];
  onChange: (change: Partial<DocumentStep>) => void;
}

/** A field for each parameter that the file defines, and a table for any others. */
function Arguments({ step, parameters, onChange }: ArgumentsProps) {
  const { document } = useSession().editor;
  const defined = new Set(parameters.map(({ name }) => name));
  const others = Object.entries(step.params).filter(([name]) => !defined.has(name));
  const set = (values: Record<string, unknown>) =>
    onChange({
      params: Object.fromEntries(
        Object.entries({ ...step.params, ...values }).filter(([, value]) => value !== undefined),
      ),
    });
  function otherwise(parameter: Parameter): string {
    if (parameter.name in step.for_each) {
      return 'Set by For each';
    }
    const shared = document.parameters.some(({ name }) => name === parameter.name);
    return shared ? 'From the pipeline' : (parameter.expression ?? parameter.default_text);
  }
  return (
    <>
      {parameters.length > 0 && (
        <div className="nbrail-Field nbrail-Arguments" role="group" aria-label="Parameters">
          <span>Parameters</span>
          {parameters.map(parameter => (
            <TextField
              key={parameter.name}
              label={parameter.name}
              help={parameter.help}
              placeholder={otherwise(parameter)}
              offers={parameter.type === 'boolean' ? ['true', 'false'] : undefined}
              codec={OPTIONAL_VALUE_TEXT}
              value={step.params[parameter.name]}
              onChange={value => set({ [parameter.name]: value })}
            />
          ))}
        </div>
      )}
      {(others.length > 0 || !parameters.length) && (
        <TableField
          label={parameters.length ? 'Other parameters' : 'Parameters'}
          columns={['Name', 'Value']}
          codec={mapOf(VALUE_TEXT)}
          value={Object.fromEntries(others)}
          onChange={values =>
            set({ ...Object.fromEntries(others.map(([name]) => [name, undefined])), ...values })
          }
        />
      )}
    </>
  );
}

/** A field may hand its text over after a rename has changed the step's id, so this follows the id. */
function useStepChange(id: string): (change: Partial<DocumentStep>) => void {
  const { editor } = useSession();
  const current = useRef(id);
  useEffect(() => {
    const follow = (_: unknown, ids: Map<string, string>) =>
      void (current.current = ids.get(current.current) ?? current.current);
    editor.sync.renamed.connect(follow);
    return () => void editor.sync.renamed.disconnect(follow);
  }, [editor]);
  return change => editor.edit(update<DocumentStep>([current.current], change));
}

function useFileFacts(run: string): FileFacts {
  const { editor, services, fileChanges } = useSession();
  const path = run && fromRoot(editor.path, run);
  const [facts, setFacts] = useState(NO_FACTS);
  useEffect(() => {
    let wanted = true;
    // A file that is missing or cannot be read is among the step's problems already.
    const asking = path
      ? services.api.inspect(path).catch(() => NO_FACTS)
      : Promise.resolve(NO_FACTS);
    void asking.then(found => wanted && setFacts(found));
    return () => void (wanted = false);
  }, [services, path, fileChanges]);
  return facts;
}
