import type { Api } from '../api/client';
import type { Export, Finding, Runtime } from '../api/types';

export const ENGINE_TITLES = { dask: 'Dask', airflow: 'Airflow', kubeflow: 'Kubeflow Pipelines' };

export interface ExportChoices {
  run: { target: string };
  to: 'airflow' | 'kubeflow' | 'dockerfile';
  runtime: string | null;
  settings: Partial<Runtime>;
}

export class EnginesApi {
  constructor(private readonly api: Api) {}

  runtimes(): Promise<Runtime[]> {
    return this.api.request('GET', 'runtimes');
  }

  save(runtime: Partial<Runtime>, isNew: boolean): Promise<Runtime> {
    return isNew
      ? this.api.request('POST', 'runtimes', runtime)
      : this.api.request('PUT', `runtimes/${runtime.name}`, runtime);
  }

  remove(name: string): Promise<void> {
    return this.api.request('DELETE', `runtimes/${name}`);
  }

  test(runtime: Partial<Runtime>): Promise<Finding[]> {
    return this.api.request('POST', 'runtime-test', runtime);
  }

  export(choices: ExportChoices): Promise<Export> {
    return this.api.request('POST', 'export', choices);
  }
}
