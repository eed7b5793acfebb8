/** The dialog in which runtimes are added, changed, tested and removed. */
import { deleteIcon } from '@jupyterlab/ui-components';

import type { Finding, Runtime } from '../api/types';
import { Action, Checkbox, StatusIcon } from '../ui/components';
import { FormDialog } from '../ui/dialog';
import { Draft } from '../ui/draft';
import { SelectField, TextField } from '../ui/fields';
import { messageOf } from '../ui/format';
import { useUpdates } from '../ui/hooks';
import { ENGINE_TITLES, type EnginesApi } from './api';
import { SETTINGS, settingsOf } from './settings';

type Fields = Partial<Runtime> & Pick<Runtime, 'name' | 'engine'>;

const BLANK: Fields = { name: '', engine: 'dask' };

const refusalOf = (error: unknown): Finding[] => [
  { subject: '', passed: false, message: messageOf(error) },
];

class RuntimeDraft extends Draft<Fields> {
  isNew: boolean;
  findings: Finding[] | 'testing' = [];
  /** Removing takes a second click. */
  isDoomed = false;

  constructor(
    private readonly api: EnginesApi,
    public saved: Runtime[],
  ) {
    super(saved[0] ?? BLANK);
    this.isNew = !saved.length;
  }

  choose(name?: string): void {
    const found = this.saved.find(each => each.name === name);
    [this.fields, this.isNew] = [found ?? BLANK, !found];
    this.edit({});
  }

  override edit(change: Partial<Fields>): void {
    [this.findings, this.isDoomed] = [[], false];
    super.edit(change);
  }

  save(): Promise<Runtime> {
    return this.api.save(this.runtime(), this.isNew);
  }

  async test(): Promise<void> {
    const tested = this.fields;
    this.show('testing');
    const runtime = { ...this.runtime(), name: tested.name.trim() || 'new' };
    const findings = await this.api.test(runtime).catch(refusalOf);
    if (this.fields === tested) {
      this.show(findings);
    }
  }

  async remove(): Promise<void> {
    const { name } = this.fields;
    if (!this.isDoomed) {
      this.isDoomed = true;
      return this.show([]);
    }
    try {
      await this.api.remove(name);
      this.saved = this.saved.filter(each => each.name !== name);
      this.choose(this.saved[0]?.name);
    } catch (error) {
      this.show(refusalOf(error));
    }
  }

  private show(findings: RuntimeDraft['findings']): void {
    this.findings = findings;
    this.changed.emit();
  }

  /** Less what is blank, and what was typed for another engine. */
  private runtime(): Partial<Runtime> {
    const { name, engine } = this.fields;
    const entries = settingsOf(this.fields).map(key => {
      const value = this.fields[key];
      return [key, typeof value === 'string' ? value.trim() : value];
    });
    return {
      ...Object.fromEntries(entries.filter(([, value]) => value)),
      name: name.trim(),
      engine,
    };
  }
}

export async function editRuntimes(api: EnginesApi): Promise<void> {
  const draft = new RuntimeDraft(api, await api.runtimes());
  const body = <RuntimeForm draft={draft} />;
  await new FormDialog({
    title: 'Runtimes',
    label: 'Save',
    body,
    submit: () => draft.save(),
  }).ask();
}

const bringIntoSight = (node: Element | null) => node?.scrollIntoView({ block: 'nearest' });

function RuntimeForm({ draft }: { draft: RuntimeDraft }) {
  useUpdates(draft.changed);
  const { fields, findings } = draft;
  return (
    <div className="nbrail-Form">
      {draft.saved.length > 0 && (
        <SelectField
          label="Runtime"
          value={draft.isNew ? '' : fields.name}
          options={[...draft.saved.map(({ name }) => [name, name] as const), ['', 'A new one…']]}
          onChange={name => draft.choose(name)}
        />
      )}
      {draft.isNew && <TextField label="Name" placeholder="cluster" {...draft.bind('name')} />}
      <SelectField
        label="Engine"
        options={Object.entries(ENGINE_TITLES)}
        {...draft.bind('engine')}
      />
      {settingsOf(fields).map(key => {
        const { label, example, help } = SETTINGS[key];
        const value = fields[key];
        return example === undefined ? (
          <Checkbox
            key={key}
            label={label}
            checked={Boolean(value)}
            onChange={checked => draft.edit({ [key]: checked })}
          />
        ) : (
          <TextField
            key={key}
            label={label}
            help={help}
            placeholder={typeof example === 'string' ? example : example[fields.engine]}
            value={String(value ?? '')}
            onChange={text => draft.edit({ [key]: text })}
          />
        );
      })}
      <div className="nbrail-Runtime-actions">
        <Action
          label={findings === 'testing' ? 'Testing…' : 'Test connection'}
          disabled={findings === 'testing'}
          onClick={() => draft.test()}
        />
        {!draft.isNew && (
          <Action
            label={draft.isDoomed ? `Really remove ${fields.name}` : 'Remove'}
            icon={deleteIcon}
            onClick={() => draft.remove()}
          />
        )}
      </div>
      <div className="nbrail-Runtime-findings" role="status">
        {findings !== 'testing' &&
          findings.map(({ subject, passed, message }) => (
            <p key={subject} ref={bringIntoSight}>
              <StatusIcon status={passed ? 'succeeded' : 'failed'} />
              <span>
                <strong>{subject}</strong> {message}
              </span>
            </p>
          ))}
      </div>
    </div>
  );
}
