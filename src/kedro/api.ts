import type { Api } from '../api/client';
import type {
  DatasetPreview,
  Description,
  KedroProject,
  KedroQuestion,
  RunRequest,
} from '../api/types';

/** Each of these runs the project's code, so none is for a folder that is merely browsed. */
export class KedroApi {
  constructor(private readonly api: Api) {}

  /** An open canvas asks all day, which must not keep a hub from culling an idle server. */
  inspect(question: KedroQuestion): Promise<KedroProject> {
    return this.api.request('POST', 'kedro/inspect', question, { no_track_activity: '1' });
  }

  describe(request: RunRequest): Promise<Description> {
    return this.api.request('POST', 'kedro/describe', request);
  }

  preview(question: KedroQuestion): Promise<DatasetPreview> {
    return this.api.request('POST', 'kedro/preview', question);
  }

  registerKernel(target: string): Promise<{ name: string; display_name: string }> {
    return this.api.request('POST', 'kedro/kernel', { target });
  }

  writeNotebook(question: KedroQuestion): Promise<{ path: string }> {
    return this.api.request('POST', 'kedro/node', question);
  }

  writeNotebookOfStep(id: string, step: number): Promise<{ path: string }> {
    return this.api.request('POST', `kedro/runs/${id}/steps/${step}/node`);
  }
}
