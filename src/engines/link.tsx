import { launchIcon } from '@jupyterlab/ui-components';

import type { RunSummary } from '../api/types';

/** To the page that Airflow or Kubeflow has for a run. */
export function EngineLink({ run, compact }: { run: RunSummary; compact?: boolean }) {
  if (!run.engine_url || !/^https?:\/\//.test(run.engine_url)) {
    return run.engine && !compact ? <span>on {run.engine}</span> : null;
  }
  const label = `Open in ${run.engine}`;
  return (
    <a
      className={compact ? 'nbrail-EngineLink' : 'nbrail-Link'}
      href={run.engine_url}
      target="_blank"
      rel="noopener noreferrer"
      title={label}
      aria-label={label}
    >
      {compact ? <launchIcon.react tag={null} /> : label}
    </a>
  );
}
