/** The dialog that writes a target as a file for Airflow, Kubeflow or Docker. */
import { PathExt } from '@jupyterlab/coreutils';

import type { Export, Runtime } from '../api/types';
import { saveTargets } from '../run/saving';
import type { Services } from '../services';
import { confirm, FormDialog } from '../ui/dialog';
import { Draft } from '../ui/draft';
import { asOptions, SelectField, TextField } from '../ui/fields';
import { useUpdates } from '../ui/hooks';
import { warnOf } from '../ui/notices';
import { EnginesApi, type ExportChoices } from './api';
import { SETTINGS } from './settings';

const KINDS = {
  airflow: 'A DAG for Airflow 3',
  kubeflow: 'YAML for Kubeflow Pipelines 2',
  dockerfile: 'A Dockerfile for its steps',
};

interface Fields {
  target: string;
  to: ExportChoices['to'];
  runtime: string;
  storage: string;
}

/** The file is saved beside the target, and opened. */
export async function askToExport(target: string, services: Services): Promise<void> {
  const draft = new Draft<Fields>({ target, to: 'airflow', runtime: '', storage: '' });
  const exported = await new FormDialog({
    title: 'Export',
    label: 'Export',
    body: <ExportForm draft={draft} runtimes={await new EnginesApi(services.api).runtimes()} />,
    submit: () => requestExport(draft.fields, services),
  }).ask();
  if (exported) {
    await saveExport(exported, services);
  }
}

async function saveExport(exported: Export & { path: string }, { documents }: Services) {
  const { path, text, conflict, notices } = exported;
  const question = `${path} ${conflict}. Replace it with the new export?`;
  if (conflict && !(await confirm('Replace the file?', question, 'Replace'))) {
    return;
  }
  await documents.services.contents.save(path, { type: 'file', format: 'text', content: text });
  warnOf(notices);
  const editor = documents.openOrReveal(path, 'Editor');
  if (editor?.context.isReady && !editor.context.model.dirty) {
    await editor.context.revert();
  }
}

async function requestExport({ target, to, runtime, storage }: Fields, services: Services) {
  await saveTargets(services, [target]);
  const hasStorage = !runtime && to !== 'dockerfile' && storage.trim();
  const exported = await new EnginesApi(services.api).export({
    run: { target },
    to,
    runtime: runtime || null,
    settings: hasStorage ? { storage: storage.trim() } : {},
  });
  return { ...exported, path: PathExt.join(PathExt.dirname(target), exported.file_name) };
}

function ExportForm({ draft, runtimes }: { draft: Draft<Fields>; runtimes: Runtime[] }) {
  useUpdates(draft.changed);
  const { to, runtime } = draft.fields;
  const names = runtimes.filter(({ engine }) => engine === to).map(({ name }) => name);
  return (
    <div className="nbrail-Form">
      <TextField
        label="Target"
        placeholder="A pipeline, notebook, script or data job"
        {...draft.bind('target')}
      />
      <SelectField
        label="As"
        value={to}
        options={Object.entries(KINDS)}
        onChange={to => draft.edit({ to: to as Fields['to'], runtime: '' })}
      />
      {names.length > 0 && (
        <SelectField
          label="Runtime"
          options={asOptions('None', names)}
          {...draft.bind('runtime')}
        />
      )}
      {to !== 'dockerfile' && !runtime && (
        <TextField
          label={SETTINGS.storage.label}
          help={SETTINGS.storage.help}
          placeholder="s3://bucket/path"
          {...draft.bind('storage')}
        />
      )}
    </div>
  );
}
