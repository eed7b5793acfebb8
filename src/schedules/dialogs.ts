/** The dialogs of schedules and deployments. They are loaded when the first one opens. */
export { askToBackfill } from './backfill';
export { askToDeploy } from './deploy';
export { editSchedule } from './form';
export { showVersions } from './versions';
