// Generated from the Python models by `npm run types`.

export type Api = unknown;
export type JsonValue = unknown;

export interface CellComparison {
  first: number | null;
  second: number | null;
  first_line: string;
  first_seconds: number | null;
  second_seconds: number | null;
  code_diff: string[];
  first_outputs: {
    [k: string]: unknown;
  }[];
  second_outputs: {
    [k: string]: unknown;
  }[];
}
export interface CellFiles {
  cell: number;
  id: string;
  reads: string[];
  writes: string[];
}
export interface CellTime {
  cell: number;
  id: string;
  seconds: number;
}
export interface CellsUpdated {
  type: 'cells';
  cells: {
    [k: string]: {
      [k: string]: unknown;
    };
  };
}
export interface Comment {
  id: string;
  text: string;
  position: Position | null;
  width: number | null;
  height: number | null;
  attached_to: string[];
  group: string | null;
}
export interface Position {
  x: number;
  y: number;
}
export interface Comparison {
  first: RunSummary;
  second: RunSummary;
  params: Difference[];
  packages: Difference[];
  steps: StepComparison[];
}
export interface RunSummary {
  started_at: string | null;
  ended_at: string | null;
  id: string;
  name: string;
  target: string;
  path: string | null;
  status: 'queued' | 'running' | 'succeeded' | 'failed' | 'stopped' | 'interrupted';
  created_at: string;
  estimated_seconds: number | null;
  completed_cells: number;
  total_cells: number;
  completed_steps: number;
  total_steps: number;
  is_pipeline: boolean;
  resumed_from: string | null;
  origin: OriginOutput | null;
  engine: string | null;
  engine_url: string | null;
  holds: HeldKernel[];
  missing_links: MissingLink[];
  params: {
    [k: string]: unknown;
  };
  notices: string[];
  outputs: string[];
  output: string | null;
  error: string | null;
}
/**
 * Where a run comes from, if not from a person and the working files.
 */
export interface OriginOutput {
  schedule: string | null;
  tick: string | null;
  version: number | null;
  frozen: string | null;
}
export interface HeldKernel {
  step: number;
  name: string;
  until: string;
  memory: number;
}
/**
 * One step read a file that another wrote, and nothing ordered the two. The names are those of nodes.
 */
export interface MissingLink {
  writer: string;
  reader: string;
  file: string;
}
export interface Difference {
  name: string;
  first: string | null;
  second: string | null;
}
export interface StepComparison {
  name: string;
  first_status:
    | 'queued'
    | 'running'
    | 'succeeded'
    | 'failed'
    | 'stopped'
    | 'interrupted'
    | 'pending'
    | 'skipped'
    | 'cached'
    | null;
  second_status:
    | 'queued'
    | 'running'
    | 'succeeded'
    | 'failed'
    | 'stopped'
    | 'interrupted'
    | 'pending'
    | 'skipped'
    | 'cached'
    | null;
  first_seconds: number | null;
  second_seconds: number | null;
  params: Difference[];
  returns: Difference[];
  cells: CellComparison[];
  code_diff: string[];
}
export interface CronPreview {
  words: string;
  timezone: string;
  times: string[];
}
export interface CurrentCell {
  cell: number;
  id: string;
  first_line: string;
  started_at: string;
}
export interface DataikuChange {
  action:
    'create' | 'update' | 'replace' | 'upload' | 'clear' | 'delete' | 'pull' | 'unchanged' | 'keep';
  kind: 'file' | 'dataset' | 'folder' | 'recipe' | 'zone';
  name: string;
  detail: string;
}
/**
 * What a dialog can offer. Projects and connections are those of `instance`.
 */
export interface DataikuChoices {
  instances: DataikuInstance[];
  instance: string | null;
  projects: string[];
  connections: string[];
  problem: string | null;
}
export interface DataikuInstance {
  name: string;
  url: string;
}
export interface DataikuCleaning {
  instance?: string | null;
  project: string;
  name?: string | null;
  kinds?: ('file' | 'dataset' | 'folder' | 'recipe' | 'zone')[];
  exclude?: string[];
  dry_run?: boolean;
  force?: boolean;
}
export interface DataikuExport {
  instance?: string | null;
  project: string;
  target: string;
  git?: string | null;
  ref?: string | null;
  connection?: string | null;
  folder_connection?: string | null;
  format?: 'csv' | 'parquet' | null;
  code_env?: string | null;
  recipe_type?: 'python' | 'pyspark' | null;
  folders?: string[];
  tables?: string[];
  zones?: string[];
  prefix?: string;
  kedro?: KedroOptions;
  kernel?: string | null;
  params?: {
    [k: string]: unknown;
  };
  text_params?: {
    [k: string]: string;
  };
  stages?: ('library' | 'datasets' | 'recipes' | 'zones' | 'data')[];
  upload?: boolean;
  dry_run?: boolean;
  force?: boolean;
}
/**
 * As `kedro run` takes them.
 */
export interface KedroOptions {
  pipeline?: string | null;
  env?: string | null;
  conf_source?: string | null;
  tags?: string[];
  namespaces?: string[];
  from_inputs?: string[];
  to_outputs?: string[];
  load_versions?: {
    [k: string]: string;
  };
  runner?: string | null;
  is_async?: boolean;
}
export interface DataikuObject {
  export: string;
  kind: 'file' | 'dataset' | 'folder' | 'recipe' | 'zone';
  name: string;
}
export interface DataikuPull {
  instance?: string | null;
  project: string;
  name?: string | null;
  target: string;
  dry_run?: boolean;
  force?: boolean;
}
export interface DataikuReport {
  name: string;
  url: string;
  dry_run: boolean;
  changes: DataikuChange[];
  notices: string[];
}
/**
 * A table, a picture or text.
 */
export interface DatasetPreview {
  columns: string[] | null;
  rows: string[][];
  image: string | null;
  text: string | null;
}
export interface Deployments {
  versions: Version[];
  moved_on: string[];
  problem: string | null;
  schedules: string[];
}
export interface Version {
  target: string;
  number: number;
  reason: string;
  created_at: string;
  frozen: string;
  files: {
    [k: string]: string;
  };
  commit: string | null;
  uncommitted: boolean;
  cron: string | null;
  test_run: string | null;
  current: boolean;
  notices: string[];
}
export interface Description {
  name: string;
  params: {
    [k: string]: unknown;
  };
  parameters: Parameter[];
  comments: string[];
  steps: StepDescription[];
  notices: string[];
  problems: Problem[];
  is_pipeline: boolean;
  is_job: boolean;
  is_kedro: boolean;
}
export interface Parameter {
  name: string;
  type:
    | 'string'
    | 'integer'
    | 'number'
    | 'boolean'
    | 'list'
    | 'map'
    | 'path'
    | 'date'
    | 'datetime'
    | 'time'
    | 'duration'
    | 'decimal'
    | 'any';
  nullable: boolean;
  default: unknown;
  default_text: string;
  expression: string | null;
  help: string;
}
export interface StepDescription {
  name: string;
  file: string;
  needs: string[];
  kind:
    | 'notebook'
    | 'python'
    | 'r'
    | 'shell'
    | 'sql'
    | 'job'
    | 'pipeline'
    | 'kedro'
    | 'node'
    | 'component';
  label: string | null;
  kernel: string | null;
  code_cells: number;
  selected_cells: number;
}
/**
 * Something that keeps a pipeline from running.
 */
export interface Problem {
  message: string;
  file: string;
  line: number | null;
  step: string | null;
}
export interface DiskUse {
  runs: number;
  bytes: number;
}
export interface DocumentStep {
  label: string | null;
  kernel: string | null;
  env: {
    [k: string]: string;
  } | null;
  inputs: string[] | null;
  include_subfolders: boolean | null;
  outputs: string[] | null;
  returns: string[] | null;
  retries: number | null;
  retry_delay: string | number | null;
  timeout: string | number | null;
  cell_timeout: string | number | null;
  cpu: number | null;
  memory: string | number | null;
  gpu: number | null;
  image: string | null;
  disabled: boolean | null;
  reuse: boolean | null;
  kubernetes: {
    [k: string]: JsonValue;
  } | null;
  id: string;
  name: string;
  run: string;
  component: string | null;
  needs: string[];
  params: {
    [k: string]: unknown;
  };
  env_params: string[];
  args: string[];
  for_each: {
    [k: string]: unknown;
  };
  concurrency: number | null;
  condition: string | boolean | null;
  always: boolean;
  position: Position | null;
  group: string | null;
}
export interface Export {
  file_name: string;
  text: string;
  storage: string | null;
  notices: string[];
  conflict: string | null;
}
/**
 * What a notebook, script or pipeline takes.
 */
export interface FileFacts {
  parameters: Parameter[];
  env_names: string[];
}
/**
 * One part of a test of a runtime.
 */
export interface Finding {
  subject: string;
  passed: boolean;
  message: string;
}
/**
 * Elyra's supernode. It only tidies the canvas: links always join steps.
 */
export interface Group {
  id: string;
  label: string;
  collapsed: boolean;
  position: Position | null;
  group: string | null;
}
export interface HistoryPoint {
  id: string;
  status: 'queued' | 'running' | 'succeeded' | 'failed' | 'stopped' | 'interrupted';
  created_at: string;
  seconds: number | null;
  numbers: {
    [k: string]: number;
  };
}
/**
 * What a folder's jobs keep between runs. A secret's value never leaves the machine's own processes.
 */
export interface JobSettings {
  properties: {
    [k: string]: unknown;
  };
  secret_names: string[];
}
/**
 * Null removes one. Those that are not named stay.
 */
export interface JobSettingsChange {
  properties?: {
    [k: string]: JsonValue;
  };
  secrets?: {
    [k: string]: string | null;
  };
}
export interface KedroDataset {
  name: string;
  type: string | null;
  in_memory: boolean;
  layer: string | null;
  location: string | null;
  versioned: boolean;
}
export interface KedroNode {
  name: string;
  label: string;
  namespace: string | null;
  tags: string[];
  inputs: string[];
  outputs: string[];
  pipelines: string[];
  file: string | null;
  line: number | null;
  source: string | null;
}
/**
 * As `kedro run` takes them.
 */
export interface KedroOptionsOutput {
  pipeline: string | null;
  env: string | null;
  conf_source: string | null;
  tags: string[];
  namespaces: string[];
  from_inputs: string[];
  to_outputs: string[];
  load_versions: {
    [k: string]: string;
  };
  runner: string | null;
  is_async: boolean;
}
/**
 * One registered pipeline of a project. Nothing here comes from its credentials.
 */
export interface KedroProject {
  name: string;
  version: string;
  pipelines: string[];
  environments: string[];
  nodes: KedroNode[];
  datasets: KedroDataset[];
  parameters: {
    [k: string]: unknown;
  };
  problem: string | null;
}
/**
 * About a project or, with `name`, one of its nodes or datasets.
 */
export interface KedroQuestion {
  target: string;
  name?: string;
  kernel?: string | null;
  kedro?: KedroOptions;
  params?: {
    [k: string]: unknown;
  };
}
/**
 * About a project or, with `name`, one of its nodes or datasets.
 */
export interface KedroQuestionOutput {
  target: string;
  name: string;
  kernel: string | null;
  kedro: KedroOptionsOutput;
  params: {
    [k: string]: unknown;
  };
}
export interface LogText {
  type: 'log';
  step: number;
  text: string;
  start: number;
  end: number;
}
export interface NotebookCopy {
  path: string;
  hide_code?: boolean;
  overwrite?: boolean;
}
export interface Notifications {
  urls?: string[];
  on?: ('failure' | 'recovery' | 'success')[];
  slow_after?: number | null;
  attach_report?: boolean;
}
export interface NotificationsOutput {
  urls: string[];
  on: ('failure' | 'recovery' | 'success')[];
  slow_after: number | null;
  attach_report: boolean;
}
/**
 * Where a run comes from, if not from a person and the working files.
 */
export interface Origin {
  schedule?: string | null;
  tick?: string | null;
  version?: number | null;
  frozen?: string | null;
}
/**
 * A Kedro node's loading of a dataset, its function, or its saving of a dataset.
 */
export interface Phase {
  started_at: string | null;
  ended_at: string | null;
  name: string;
}
export interface PipelineDocument {
  name: string | null;
  description: string | null;
  parameters: Parameter[];
  defaults: Settings;
  parallel: boolean;
  steps: DocumentStep[];
  comments: Comment[];
  groups: Group[];
}
/**
 * What a step may set, and the pipeline may give as defaults. None means not set.
 */
export interface Settings {
  label: string | null;
  kernel: string | null;
  env: {
    [k: string]: string;
  } | null;
  inputs: string[] | null;
  include_subfolders: boolean | null;
  outputs: string[] | null;
  returns: string[] | null;
  retries: number | null;
  retry_delay: string | number | null;
  timeout: string | number | null;
  cell_timeout: string | number | null;
  cpu: number | null;
  memory: string | number | null;
  gpu: number | null;
  image: string | null;
  disabled: boolean | null;
  reuse: boolean | null;
  kubernetes: {
    [k: string]: JsonValue;
  } | null;
}
/**
 * What came of a file's text.
 */
export interface Reading {
  text: string;
  document: PipelineDocument | null;
  problems: Problem[];
  lines: {
    [k: string]: {
      [k: string]: number;
    };
  };
  unsupported: string[];
}
export interface Run {
  started_at: string | null;
  ended_at: string | null;
  id: string;
  name: string;
  target: string;
  path: string | null;
  status: 'queued' | 'running' | 'succeeded' | 'failed' | 'stopped' | 'interrupted';
  created_at: string;
  estimated_seconds: number | null;
  completed_cells: number;
  total_cells: number;
  completed_steps: number;
  total_steps: number;
  is_pipeline: boolean;
  resumed_from: string | null;
  origin: OriginOutput | null;
  engine: string | null;
  engine_url: string | null;
  holds: HeldKernel[];
  missing_links: MissingLink[];
  params: {
    [k: string]: unknown;
  };
  notices: string[];
  outputs: string[];
  output: string | null;
  error: string | null;
  steps: StepRun[];
}
export interface StepRun {
  started_at: string | null;
  ended_at: string | null;
  id: number;
  order: number[];
  name: string;
  node: string;
  label: string | null;
  kind:
    | 'notebook'
    | 'python'
    | 'r'
    | 'shell'
    | 'sql'
    | 'job'
    | 'pipeline'
    | 'kedro'
    | 'node'
    | 'component';
  in_kernel: boolean;
  shares_process: boolean;
  file: string;
  path: string | null;
  status:
    | 'queued'
    | 'running'
    | 'succeeded'
    | 'failed'
    | 'stopped'
    | 'interrupted'
    | 'pending'
    | 'skipped'
    | 'cached';
  reason: string | null;
  wanted: boolean;
  cached_from: string | null;
  attempt: number;
  resumed: boolean;
  restarted: boolean;
  untrusted: boolean;
  setup: string;
  item: {
    [k: string]: unknown;
  };
  params: {
    [k: string]: unknown;
  };
  completed_cells: number;
  total_cells: number;
  current_cell: CurrentCell | null;
  cell_times: CellTime[];
  phases: Phase[];
  kedro_node: KedroQuestionOutput | null;
  peak_memory: number | null;
  kernel: string | null;
  worker: string | null;
  warm: boolean;
  preloaded: string[];
  notebook: string | null;
  log: string | null;
  returns: {
    [k: string]: unknown;
  };
  reads: string[];
  writes: string[];
  cell_files: CellFiles[];
  left_over: string[];
  error: StepError | null;
}
export interface StepError {
  name: string;
  message: string;
  cell: number | null;
  cell_id: string | null;
  source: string | null;
  traceback: string[];
}
export interface RunChange {
  name?: string | null;
  status?: 'stopped' | null;
  completed_cells?: number | null;
}
export interface RunDeleted {
  type: 'deleted';
  run: RunSummary;
}
export interface RunRequest {
  target: string;
  name?: string | null;
  params?: {
    [k: string]: unknown;
  };
  text_params?: {
    [k: string]: string;
  };
  code_params?: {
    [k: string]: string;
  };
  arguments?: {
    [k: string]: JsonValue;
  };
  each?: {
    [k: string]: unknown[] | string;
  };
  only?: string[];
  from_steps?: string[];
  to_steps?: string[];
  changed?: boolean;
  trust_unobserved?: boolean;
  hold?: boolean;
  kernel?: string | null;
  cwd?: string | null;
  output?: string | string[] | null;
  hide_code?: boolean;
  in_place?: boolean;
  timeout?: number | null;
  cell_timeout?: number | null;
  workers?: number | null;
  engine?: string | null;
  kedro?: KedroOptions | null;
  origin?: Origin | null;
}
export interface RunRequestOutput {
  target: string;
  name: string | null;
  params: {
    [k: string]: unknown;
  };
  text_params: {
    [k: string]: string;
  };
  code_params: {
    [k: string]: string;
  };
  arguments: {
    [k: string]: JsonValue;
  };
  each: {
    [k: string]: unknown[] | string;
  };
  only: string[];
  from_steps: string[];
  to_steps: string[];
  changed: boolean;
  trust_unobserved: boolean;
  hold: boolean;
  kernel: string | null;
  cwd: string | null;
  output: string | string[] | null;
  hide_code: boolean;
  in_place: boolean;
  timeout: number | null;
  cell_timeout: number | null;
  workers: number | null;
  engine: string | null;
  kedro: KedroOptionsOutput | null;
  origin: OriginOutput | null;
}
export interface RunUpdated {
  type: 'run';
  run: RunSummary;
  steps: {
    [k: string]: StepRun;
  };
}
/**
 * It holds no credential, only the names of the variables and Kubernetes secrets that do.
 */
export interface Runtime {
  name: string;
  engine: 'dask' | 'airflow' | 'kubeflow';
  address: string | null;
  storage: string | null;
  storage_endpoint: string | null;
  image: string | null;
  namespace: string | null;
  secret: string | null;
  storage_secret: string | null;
  username: string | null;
  password_variable: string | null;
  token_variable: string | null;
  dags: string | null;
  python: string | null;
  pods: boolean;
  experiment: string | null;
  install: boolean;
}
export interface ScheduleSettings {
  request: RunRequest;
  name?: string | null;
  cron?: string | null;
  files?: string | null;
  after?: string | null;
  timezone?: string | null;
  settle?: number;
  deployed?: boolean;
  env?: {
    [k: string]: string;
  };
  overlap?: 'queue' | 'skip' | 'allow';
  missed?: 'latest' | 'all' | 'none';
  notify?: Notifications;
  keep_runs?: number | null;
  keep_days?: number | null;
  paused?: boolean;
}
/**
 * As lists show it.
 */
export interface ScheduleState {
  request: RunRequestOutput;
  name: string;
  cron: string | null;
  files: string | null;
  after: string | null;
  timezone: string;
  settle: number;
  deployed: boolean;
  env: {
    [k: string]: string;
  };
  overlap: 'queue' | 'skip' | 'allow';
  missed: 'latest' | 'all' | 'none';
  notify: NotificationsOutput;
  keep_runs: number | null;
  keep_days: number | null;
  paused: boolean;
  id: string;
  created_at: string;
  from_config: boolean;
  definition: string | null;
  when: string;
  next_at: string | null;
  version: number | null;
  ticks: Tick[];
  notices: string[];
  parameter_texts: {
    [k: string]: string;
  };
}
/**
 * One occasion to run.
 */
export interface Tick {
  schedule: string;
  key: string;
  time: string;
  cause: 'cron' | 'files' | 'after' | 'hand' | 'backfill';
  status:
    | 'queued'
    | 'running'
    | 'succeeded'
    | 'failed'
    | 'stopped'
    | 'interrupted'
    | 'waiting'
    | 'starting'
    | 'missed'
    | 'skipped'
    | 'refused';
  run: string | null;
  files: string[];
  after_run: string | null;
  notes: string[];
}
/**
 * Changes from here on will be sent. It is the time to list the runs.
 */
export interface Watching {
  type: 'watching';
}
