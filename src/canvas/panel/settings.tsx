/** The fields that a step and the pipeline's defaults have in common. */
import type { ReactNode } from 'react';

import type { Settings } from '../../api/types';
import { Checkbox } from '../../ui/components';
import { useSession } from '../view/context';
import {
  AS_TEXT,
  type Codec,
  LIST,
  mapOf,
  NUMBER,
  OPTIONAL_TEXT,
  orNull,
  QUANTITY,
  recordsWith,
  WHOLE_NUMBER,
} from './codecs';
import { Section, TableField, TextField } from './fields';

export interface SettingsProps {
  settings: Settings;
  /** What applies where nothing is set. */
  inherited: Settings;
  onChange: (change: Partial<Settings>) => void;
}

/** The `value` and `onChange` of one field of `owner`. */
export function binder<Owner>(owner: Owner, onChange: (change: Partial<Owner>) => void) {
  return <Key extends keyof Owner>(key: Key) => ({
    value: owner[key],
    onChange: (value: Owner[Key]) => onChange({ [key]: value } as unknown as Partial<Owner>),
  });
}

interface DataProps extends SettingsProps {
  offers?: { env: string[]; inputs: string[]; outputs: string[] };
}

export function DataFields({ settings, inherited, onChange, offers }: DataProps) {
  const bind = binder(settings, onChange);
  return (
    <>
      <TableField
        label="Environment variables"
        columns={['Name', 'Value']}
        codec={orNull(mapOf(AS_TEXT))}
        offers={offers?.env}
        offersLabel="The code reads"
        {...bind('env')}
      />
      <TableField
        label="File dependencies"
        columns={['File, folder or pattern']}
        codec={orNull(LIST)}
        offers={offers?.inputs}
        offersLabel="Last run read"
        {...bind('inputs')}
      >
        <Switch
          label="Include subfolders"
          name="include_subfolders"
          {...{ settings, inherited, onChange }}
        />
      </TableField>
      <TableField
        label="Output files"
        columns={['File, folder or pattern']}
        codec={orNull(LIST)}
        offers={offers?.outputs}
        offersLabel="Last run wrote"
        {...bind('outputs')}
      />
      <TableField
        label="Returned values"
        columns={['Variable']}
        codec={orNull(LIST)}
        {...bind('returns')}
      />
    </>
  );
}

interface SwitchProps extends SettingsProps {
  label: string;
  name: 'include_subfolders' | 'disabled' | 'reuse';
}

/** A choice that equals what would apply anyway is left out of the file. */
export function Switch({ label, name, settings, inherited, onChange }: SwitchProps) {
  const otherwise = inherited[name] ?? name === 'reuse';
  return (
    <Checkbox
      label={label}
      checked={settings[name] ?? otherwise}
      onChange={checked => onChange({ [name]: checked === otherwise ? null : checked })}
    />
  );
}

export function RunningSections({ children, ...props }: SettingsProps & { children?: ReactNode }) {
  const { settings, inherited, onChange } = props;
  const kernels = Object.keys(
    useSession().services.documents.services.kernelspecs.specs?.kernelspecs ?? {},
  );
  const bind = binder(settings, onChange);
  const anySet = (...keys: (keyof Settings)[]) => keys.some(key => settings[key] !== null);
  const field = <Key extends keyof Settings>(
    key: Key,
    label: string,
    codec: Codec<Settings[Key]>,
    otherwise: string,
    offers?: string[],
  ) => (
    <TextField
      label={label}
      codec={codec}
      placeholder={codec.show(inherited[key]) || otherwise}
      offers={offers}
      {...bind(key)}
    />
  );
  return (
    <>
      <Section
        title="Retries and time limits"
        open={anySet('retries', 'retry_delay', 'timeout', 'cell_timeout')}
      >
        <div className="nbrail-Fields">
          {field('retries', 'Retries', WHOLE_NUMBER, '0')}
          {field('retry_delay', 'First wait', QUANTITY, '1s')}
          {field('timeout', 'Timeout', QUANTITY, 'Such as 10m')}
          {field('cell_timeout', 'Limit for a cell', QUANTITY, 'None')}
        </div>
      </Section>
      <Section
        title="Kernel and resources"
        open={anySet('kernel', 'image', 'cpu', 'memory', 'gpu')}
      >
        {field('kernel', 'Kernel', OPTIONAL_TEXT, "The notebook's own", kernels)}
        {field('image', 'Image', OPTIONAL_TEXT, 'Not used on this machine')}
        <div className="nbrail-Fields nbrail-mod-three">
          {field('cpu', 'CPU', NUMBER, '')}
          {field('memory', 'Memory', QUANTITY, 'Such as 2GB')}
          {field('gpu', 'GPU', WHOLE_NUMBER, '')}
        </div>
      </Section>
      <Section title="Advanced">
        <Switch label="Reuse its result if nothing has changed" name="reuse" {...props} />
        {children}
        <Kubernetes {...props} />
      </Section>
    </>
  );
}

const KUBERNETES_LISTS: [key: string, label: string, columns: Record<string, string>][] = [
  [
    'mounted_volumes',
    'Volumes',
    { path: 'Path', pvc_name: 'Claim', sub_path: 'Subpath', read_only: 'Read-only' },
  ],
  ['kubernetes_secrets', 'Secrets', { env_var: 'Variable', name: 'Secret', key: 'Key' }],
  [
    'kubernetes_tolerations',
    'Tolerations',
    { key: 'Key', operator: 'Operator', value: 'Value', effect: 'Effect' },
  ],
  ['kubernetes_pod_annotations', 'Pod annotations', { key: 'Key', value: 'Value' }],
  ['kubernetes_pod_labels', 'Pod labels', { key: 'Key', value: 'Value' }],
];

function Kubernetes({ settings, onChange }: SettingsProps) {
  const fields = settings.kubernetes ?? {};
  function set(key: string, value: unknown): void {
    const entries = Object.entries({ ...fields, [key]: value }).filter(
      ([, each]) => each !== undefined && each !== null,
    );
    onChange({ kubernetes: entries.length ? Object.fromEntries(entries) : null });
  }
  const bind = <Value,>(key: string) => ({
    value: (fields[key] ?? null) as Value,
    onChange: (value: Value) => set(key, value),
  });
  const shared = (fields.kubernetes_shared_mem_size ?? {}) as { size?: number };
  return (
    <>
      <p className="nbrail-Hint">
        Elyra's fields for Kubernetes. A run on this machine does not use them.
      </p>
      <div className="nbrail-Fields">
        <TextField label="CPU limit" codec={NUMBER} {...bind<number | null>('cpu_limit')} />
        <TextField
          label="Memory limit (GB)"
          codec={QUANTITY}
          {...bind<string | number | null>('memory_limit')}
        />
        <TextField
          label="GPU vendor"
          placeholder="nvidia.com/gpu"
          codec={OPTIONAL_TEXT}
          {...bind<string | null>('gpu_vendor')}
        />
        <TextField
          label="Shared memory (GB)"
          codec={NUMBER}
          value={shared.size ?? null}
          onChange={size => set('kubernetes_shared_mem_size', size && { ...shared, size })}
        />
      </div>
      {KUBERNETES_LISTS.map(([key, label, columns]) => (
        <TableField
          key={key}
          label={label}
          columns={Object.values(columns)}
          codec={recordsWith(Object.keys(columns), fields[key])}
          value={fields[key]}
          onChange={value => set(key, value)}
        />
      ))}
    </>
  );
}
