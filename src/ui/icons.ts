import { LabIcon } from '@jupyterlab/ui-components';

import compare from '../../style/icons/compare.svg';
import failed from '../../style/icons/failed.svg';
import history from '../../style/icons/history.svg';
import parameters from '../../style/icons/parameters.svg';
import pipeline from '../../style/icons/pipeline.svg';
import rail from '../../style/icons/rail.svg';
import reused from '../../style/icons/reused.svg';
import run from '../../style/icons/run.svg';
import running from '../../style/icons/running.svg';
import skipped from '../../style/icons/skipped.svg';
import stopped from '../../style/icons/stopped.svg';
import succeeded from '../../style/icons/succeeded.svg';
import waiting from '../../style/icons/waiting.svg';
import warning from '../../style/icons/warning.svg';
import type { StepRun } from '../api/types';

export const icon = (name: string, svgstr: string) =>
  new LabIcon({ name: `nbrail:${name}`, svgstr });

export const railIcon = icon('rail', rail);
export const pipelineIcon = icon('pipeline', pipeline);
export const parametersIcon = icon('parameters', parameters);
export const runJobIcon = icon('run', run);
export const compareIcon = icon('compare', compare);
export const historyIcon = icon('history', history);
export const warningIcon = icon('warning', warning);
const waitingIcon = icon('waiting', waiting);

/** Each state has a shape of its own, so that none rests on colour. */
export const statusIcons: Record<StepRun['status'], LabIcon> = {
  pending: waitingIcon,
  queued: waitingIcon,
  running: icon('running', running),
  succeeded: icon('succeeded', succeeded),
  cached: icon('reused', reused),
  failed: icon('failed', failed),
  stopped: icon('stopped', stopped),
  interrupted: warningIcon,
  skipped: icon('skipped', skipped),
};
