import { PathExt } from '@jupyterlab/coreutils';
import { FileDialog } from '@jupyterlab/filebrowser';

import type { Run } from '../api/types';
import { FormDialog } from '../ui/dialog';
import { isRunnable } from '../ui/files';
import type { RunDraft } from './draft';
import { RunForm } from './form';

/** The run that the user started, if any. */
export async function askToRun(draft: RunDraft): Promise<Run | null> {
  await draft.update({});
  const { api, documents } = draft.services;
  const specs = documents.services.kernelspecs.specs?.kernelspecs ?? {};
  const kernels = Object.values(specs).filter(spec => spec !== undefined);
  let browsing = false;
  // JupyterLab shows one dialog at a time, so this one gives way to the picker and comes back.
  const browse = () => {
    browsing = true;
    dialog.reject();
  };
  const dialog: FormDialog<Run> = new FormDialog({
    title: 'Run as a job',
    label: 'Run',
    body: <RunForm draft={draft} kernels={kernels} onBrowse={browse} />,
    submit: async () => {
      await draft.described();
      draft.choose({ isDirectorySubmitted: true });
      // Without a description the form shows why, be it a bad target or a save that failed.
      return draft.description && api.start(draft.request());
    },
  });
  const started = await dialog.ask();
  if (started || !browsing) {
    return started;
  }
  const { value } = await FileDialog.getOpenFiles({
    manager: documents,
    title: 'Choose what to run',
    defaultPath:
      draft.choices || draft.project || draft.description?.is_job
        ? draft.target
        : draft.description
          ? PathExt.dirname(draft.target)
          : '',
    filter: ({ type, path }) => (type === 'directory' || isRunnable(path) ? {} : null),
  });
  draft.target = value?.[0]?.path ?? draft.target;
  return askToRun(draft);
}
