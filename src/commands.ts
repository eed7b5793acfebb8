/** Command ids. The files in `schema` put them in menus and toolbars. */
export const Command = {
  toggleJobCell: 'nbrail:toggle-job-cell',
  toggleParametersCell: 'nbrail:toggle-parameters-cell',
  createJob: 'nbrail:create-job',
  convertJob: 'nbrail:convert-job',
  editJobSettings: 'nbrail:edit-job-settings',
  run: 'nbrail:run',
  runSelectedFile: 'nbrail:run-selected-file',
  newPipeline: 'nbrail:new-pipeline',
  undo: 'nbrail:undo-on-canvas',
  redo: 'nbrail:redo-on-canvas',
  showRuns: 'nbrail:show-runs',
  showSchedules: 'nbrail:show-schedules',
  editRuntimes: 'nbrail:edit-runtimes',
  /** These two take `{ target }`, or find the project from the file browser. */
  openKedroCanvas: 'nbrail:open-kedro-canvas',
  registerKedroKernel: 'nbrail:register-kedro-kernel',
  restoreKedroCanvas: 'nbrail:restore-kedro-canvas',
  /** These six take `{ target }`, and else use the open document. */
  export: 'nbrail:export',
  exportToDataiku: 'nbrail:export-to-dataiku',
  manageDataiku: 'nbrail:manage-dataiku',
  schedule: 'nbrail:schedule',
  deploy: 'nbrail:deploy',
  showVersions: 'nbrail:show-versions',
  /** These five take `{ schedule, target }`. */
  editSchedule: 'nbrail:edit-schedule',
  toggleSchedule: 'nbrail:toggle-schedule',
  runScheduleNow: 'nbrail:run-schedule-now',
  backfill: 'nbrail:backfill',
  removeSchedule: 'nbrail:remove-schedule',
  /** Takes `{ id }`, as do all below. */
  openRun: 'nbrail:open-run',
  stopRun: 'nbrail:stop-run',
  runAgain: 'nbrail:run-again',
  deleteRun: 'nbrail:delete-run',
  resumeRun: 'nbrail:resume-run',
  releaseRun: 'nbrail:release-run',
  showHistory: 'nbrail:show-history',
  /** These four also take `step`, an id. */
  goToCell: 'nbrail:go-to-cell',
  debugStep: 'nbrail:debug-step',
  openKedroNode: 'nbrail:open-kedro-node',
  reproduceStep: 'nbrail:reproduce-step',
  /** Also takes `other`, the earlier run. Without it, the last success takes its place. */
  compareRuns: 'nbrail:compare-runs',
} as const;

export const PALETTE_CATEGORY = 'Jobs';
