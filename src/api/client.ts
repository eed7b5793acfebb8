import { URLExt } from '@jupyterlab/coreutils';
import { ServerConnection } from '@jupyterlab/services';
import type { IDisposable } from '@lumino/disposable';

import { parseJson } from './json';
import { StepRecords } from './records';
import { openStream, type StreamListener } from './stream';
import type {
  CellsUpdated,
  Comparison,
  Description,
  DiskUse,
  FileFacts,
  HistoryPoint,
  JobSettings,
  JobSettingsChange,
  LogText,
  NotebookCopy,
  PipelineDocument,
  Reading,
  Run,
  RunChange,
  RunDeleted,
  RunRequest,
  RunSummary,
  RunUpdated,
  StepRun,
  Watching,
} from './types';

type Query = Record<string, string | string[] | undefined>;

/** In a pipeline's document, each parameter value is the text of its field. Only Python parses that text. */
const TEXT_VALUES = { values: 'text' };

interface RunTroubles {
  /** The connection broke. Another attempt follows. */
  onLost?(): void;
  onGone?(): void;
}

export function isActive({ status }: Pick<StepRun, 'status'>): boolean {
  return status === 'queued' || status === 'running';
}

export function hasStatus(error: unknown, status: number): boolean {
  return error instanceof ServerConnection.ResponseError && error.response.status === status;
}

export class Api {
  constructor(private readonly settings: ServerConnection.ISettings) {}

  describe(target: string, kernel?: string, deployed = false): Promise<Description> {
    return this.request('GET', 'describe', undefined, {
      target,
      kernel,
      deployed: deployed ? 'true' : undefined,
    });
  }

  /** Somebody is there to debug a run that is started by hand, so a kernel that fails is held. */
  start(request: RunRequest): Promise<Run> {
    return this.request('POST', 'runs', { hold: true, ...request });
  }

  /** What a run would do. Nothing runs. */
  plan(request: RunRequest): Promise<Run> {
    return this.request('POST', 'plan', request);
  }

  readPipeline(path: string, text: string): Promise<Reading> {
    return this.request('POST', 'pipelines/read', { path, text }, TEXT_VALUES);
  }

  /** The reading of `text` once it is changed to hold `document`. No file is written. */
  writePipeline(path: string, text: string, document: PipelineDocument): Promise<Reading> {
    return this.request('POST', 'pipelines/write', { path, text, document }, TEXT_VALUES);
  }

  inspect(path: string): Promise<FileFacts> {
    return this.request('GET', 'pipelines/inspect', undefined, { path });
  }

  /** The pipeline's text as it ran. */
  async source(id: string): Promise<string> {
    return (await this.request<{ text: string }>('GET', `runs/${id}/source`)).text;
  }

  runAgain(id: string): Promise<Run> {
    return this.request('POST', `runs/${id}/again`, undefined, { hold: 'true' });
  }

  list(query: Query): Promise<RunSummary[]> {
    return this.request('GET', 'runs', undefined, query);
  }

  get(id: string): Promise<Run> {
    return this.request('GET', `runs/${id}`);
  }

  change(id: string, change: RunChange): Promise<Run> {
    return this.request('PATCH', `runs/${id}`, change);
  }

  delete(id: string): Promise<void> {
    return this.request('DELETE', `runs/${id}`);
  }

  previewResume(id: string): Promise<Run> {
    return this.request('GET', `runs/${id}/resume`);
  }

  resume(id: string, trustUnobserved: boolean): Promise<Run> {
    return this.request('POST', `runs/${id}/resume`, { trust_unobserved: trustUnobserved });
  }

  release(id: string): Promise<void> {
    return this.request('DELETE', `runs/${id}/holds`);
  }

  /** Makes it one of the Jupyter server's kernels. */
  attachHeldKernel(id: string, step: number): Promise<{ id: string }> {
    return this.request('POST', `runs/${id}/steps/${step}/kernel`);
  }

  /** The path of a notebook that sets the step up as it ran. */
  async reproduce(id: string, step: number): Promise<string> {
    return (await this.request<{ path: string }>('POST', `runs/${id}/steps/${step}/reproduce`))
      .path;
  }

  compare(id: string, earlier?: string): Promise<Comparison> {
    return this.request('GET', `runs/${id}/compare`, undefined, { with: earlier });
  }

  history(target: string): Promise<HistoryPoint[]> {
    return this.request('GET', 'history', undefined, { target });
  }

  /** Writes a sample job, or the job in the folder `convert` as notebooks. Gives a notebook's path. */
  async createJob(path: string, convert?: string): Promise<string> {
    return (await this.request<{ notebook: string }>('POST', 'jobs', { path, convert })).notebook;
  }

  jobSettings(folder: string): Promise<JobSettings> {
    return this.request('GET', 'jobs/settings', undefined, { path: folder });
  }

  changeJobSettings(folder: string, change: JobSettingsChange): Promise<JobSettings> {
    return this.request('PATCH', 'jobs/settings', change, { path: folder });
  }

  saveNotebook(id: string, step: number, copy: NotebookCopy): Promise<{ path: string }> {
    return this.request('POST', `runs/${id}/steps/${step}/notebook`, copy);
  }

  downloadUrl(id: string, step: number, file: 'log' | 'notebook', query: Query = {}): string {
    return this.fileUrl(`runs/${id}/steps/${step}/${file}`, query);
  }

  fileUrl(route: string, query: Query): string {
    // A link cannot carry a header, so the check against forged requests goes in the query.
    const _xsrf = document.cookie.match(/\b_xsrf=([^;]*)/)?.[1];
    return this.linkTo(this.settings.baseUrl, route, { ...query, _xsrf }).href;
  }

  diskUse(): Promise<DiskUse> {
    return this.request('GET', 'disk');
  }

  watchRuns(listener: StreamListener<Watching | RunUpdated | RunDeleted>): IDisposable {
    return this.stream('events', () => ({}), listener);
  }

  /** Gives the whole run, at once and after each change, until it has ended or is found to be gone. */
  watchRun(id: string, onChange: (run: Run) => void, troubles: RunTroubles = {}): IDisposable {
    const records = new StepRecords();
    const stream = this.stream<RunUpdated>(`runs/${id}/events`, () => ({}), {
      onEvent: event => onChange({ ...event.run, steps: records.update(event.steps) }),
      onLost: () => {
        troubles.onLost?.();
        // A socket is not told why it was refused.
        this.get(id).catch(error => {
          if (hasStatus(error, 404) && !stream.isDisposed) {
            stream.dispose();
            troubles.onGone?.();
          }
        });
      },
    });
    return stream;
  }

  /** Starts with the last `tailBytes` of the log. After a reconnect it goes on where it left off. */
  followStep(
    id: string,
    step: number,
    tailBytes: number,
    onEvent: (event: CellsUpdated | LogText) => void,
  ): IDisposable {
    let offset = -tailBytes;
    const query = () => ({ log_offset: String(offset) });
    return this.stream<CellsUpdated | LogText>(`runs/${id}/steps/${step}/events`, query, {
      // The renderers of outputs take plain numbers, as they get them in a notebook.
      parse: JSON.parse,
      onEvent: event => {
        offset = event.type === 'log' ? event.end : offset;
        onEvent(event);
      },
    });
  }

  private stream<Event>(route: string, query: () => Query, listener: StreamListener<Event>) {
    return openStream(
      this.settings,
      () => this.linkTo(this.settings.wsUrl, route, query()),
      listener,
    );
  }

  /** For the routes of a single feature, which keeps its own calls. */
  async request<Reply>(method: string, route: string, body?: object, query: Query = {}) {
    const url = address(this.settings.baseUrl, route, query).href;
    const init = { method, body: body && JSON.stringify(body) };
    const response = await ServerConnection.makeRequest(url, init, this.settings);
    if (!response.ok) {
      throw await ServerConnection.ResponseError.create(response);
    }
    return (response.status === 204 ? undefined : parseJson(await response.text())) as Reply;
  }

  private linkTo(base: string, route: string, query: Query): URL {
    const { appendToken, token } = this.settings;
    return address(base, route, { ...query, token: appendToken ? token : undefined });
  }
}

function address(base: string, route: string, query: Query): URL {
  const url = new URL(URLExt.join(base, 'nbrail/api', route), window.location.href);
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values ?? []].flat()) {
      url.searchParams.append(name, value);
    }
  }
  return url;
}
