import type { Runtime } from '../api/types';

type Key = Exclude<keyof Runtime, 'name' | 'engine'>;

interface Setting {
  label: string;
  /** A checkbox has none. */
  example?: string | Record<Runtime['engine'], string>;
  help?: string;
}

export const SETTINGS: Record<Key, Setting> = {
  address: {
    label: 'Address',
    example: {
      dask: 'dask://host:8786',
      airflow: 'https://host:8080',
      kubeflow: 'https://host/pipeline',
    },
  },
  storage: {
    label: 'Storage',
    example: {
      dask: 'None: files go through Dask',
      airflow: 's3://bucket/path',
      kubeflow: 's3://bucket/path',
    },
    help: 'A folder or URL that the workers can reach too',
  },
  storage_endpoint: { label: 'S3 endpoint', example: "Amazon's" },
  dags: { label: 'DAG folder', example: '/opt/airflow/dags' },
  username: { label: 'User name', example: '' },
  password_variable: {
    label: 'Password variable',
    example: 'AIRFLOW_PASSWORD',
    help: "The name of a variable in this server's environment, not the password",
  },
  token_variable: {
    label: 'Token variable',
    example: '',
    help: 'The name of a variable that holds a bearer token',
  },
  python: { label: 'Python', example: 'The default one' },
  pods: { label: 'Run each step in a pod, with its image' },
  image: { label: 'Default image', example: 'registry/team/steps:1' },
  namespace: { label: 'Namespace', example: '' },
  secret: { label: 'Secret for steps', example: 'nbrail-secrets' },
  storage_secret: {
    label: 'Secret for S3',
    example: '',
    help: 'Both are names of Kubernetes secrets',
  },
  experiment: { label: 'Experiment', example: 'Default' },
  install: { label: "Install the runner's libraries as each pod starts" },
};

const FOR_PODS: Key[] = ['image', 'namespace', 'secret', 'storage_secret'];

/** Those that apply, in the order of the form. */
export function settingsOf({ engine, storage, pods }: Partial<Runtime>): Key[] {
  const own: Record<Runtime['engine'], Key[]> = {
    dask: [],
    airflow: [
      'dags',
      'username',
      'password_variable',
      'token_variable',
      'python',
      'pods',
      ...(pods ? FOR_PODS : []),
    ],
    kubeflow: ['token_variable', 'experiment', ...FOR_PODS, 'install'],
  };
  const endpoint: Key[] = /^\s*s3a?:/.test(storage ?? '') ? ['storage_endpoint'] : [];
  return ['address', 'storage', ...endpoint, ...own[engine ?? 'dask']];
}
