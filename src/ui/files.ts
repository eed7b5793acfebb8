/** What can be run, going by a file's name. */
import {
  fileIcon,
  folderIcon,
  type LabIcon,
  notebookIcon,
  pythonIcon,
  rKernelIcon,
  spreadsheetIcon,
  terminalIcon,
} from '@jupyterlab/ui-components';

import { pipelineIcon } from './icons';

const PIPELINE = /\.(rail\.yaml|pipeline)$/i;
const RUNNABLE: [RegExp, LabIcon][] = [
  [/\.ipynb$/i, notebookIcon],
  [/\.py$/i, pythonIcon],
  [/\.r$/i, rKernelIcon],
  [/\.sh$/i, terminalIcon],
  [/\.sql$/i, spreadsheetIcon],
  [PIPELINE, pipelineIcon],
];

export const isPipeline = (path: string) => PIPELINE.test(path);

export const isJobConfig = (path: string) => /(^|\/)config\.ini$/i.test(path);

export const isRunnable = (path: string) => RUNNABLE.some(([ending]) => ending.test(path));

export const iconOfFile = (path: string) =>
  RUNNABLE.find(([ending]) => ending.test(path))?.[1] ??
  (/^$|\.\w+$/.test(path) ? fileIcon : folderIcon);

/** For a sentence. The root is '' to JupyterLab, and '.' to the server. */
export const nameOf = (path: string) =>
  path.replace(/^.*\//, '').replace(/^\.?$/, 'the top folder');
