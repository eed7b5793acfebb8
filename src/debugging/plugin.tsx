import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { Dialog, showDialog } from '@jupyterlab/apputils';

import { stepOrFailure } from '../api/records';
import type { StepRun } from '../api/types';
import { Command } from '../commands';
import { addRunCommand } from '../runs/commands';
import { goToFailedCell } from '../runs/failure';
import { IServices, type Services } from '../services';
import { Notices } from '../ui/components';
import { saveSources } from '../ui/documents';
import { HeldConsoles } from './consoles';
import { gatherTyping } from './typing';

export const debuggingPlugin: JupyterFrontEndPlugin<void> = {
  id: 'nbrail:debugging',
  description: 'Debugs a failed run in its held kernel, and resumes it.',
  autoStart: true,
  requires: [IServices],
  activate: ({ commands }, { api, feed, documents }: Services) => {
    const consoles = new HeldConsoles(api, commands, feed);

    addRunCommand(commands, Command.debugStep, 'Debug here', async (id, step) => {
      const typing = gatherTyping();
      try {
        const failed = stepOrFailure(await api.get(id), step);
        if (failed) {
          await goToFailedCell(failed, documents);
          const source = documents.findWidget(failed.path ?? '', null);
          const prompt = await consoles.show(id, failed, source);
          const typed = typing.stop();
          return typed && prompt?.replaceSelection?.(typed);
        }
      } finally {
        typing.stop();
      }
    });
    addRunCommand(commands, Command.reproduceStep, 'Reproduce', async (id, step = 0) =>
      documents.openOrReveal(await api.reproduce(id, step)),
    );
    addRunCommand(commands, Command.resumeRun, 'Resume', async id => {
      await saveSources(documents, await api.get(id));
      const { steps } = await api.previewResume(id);
      const untrusted = steps.filter(step => step.untrusted);
      const trustsUnobserved = untrusted.length ? await confirmTrust(untrusted) : false;
      if (trustsUnobserved === null) {
        return;
      }
      const restarted = steps.filter(step => step.restarted && !step.untrusted);
      if (!restarted.length || (await mayStartOver(restarted))) {
        feed.announce(await api.resume(id, trustsUnobserved));
      }
    });
    addRunCommand(commands, Command.releaseRun, 'Release', id => api.release(id));
  },
};

/** Ask whether to reuse `steps`, whose files were not traced. Return null if the user cancels. */
async function confirmTrust(steps: StepRun[]): Promise<boolean | null> {
  const reuseButton = Dialog.warnButton({ label: 'Reuse' });
  const { button } = await showDialog({
    title: 'Reuse untraced steps?',
    body: (
      <div className="nbrail-Question">
        <p>
          The files of these steps could not be traced. Reuse them only if no input has changed:
        </p>
        <Notices notices={steps.map(({ name }) => name)} />
      </div>
    ),
    buttons: [Dialog.cancelButton(), reuseButton, Dialog.okButton({ label: 'Run them again' })],
  });
  return button.accept ? button.label === reuseButton.label : null;
}

async function mayStartOver(steps: StepRun[]): Promise<boolean> {
  const { button } = await showDialog({
    title: 'Start from the top?',
    body: (
      <div className="nbrail-Question">
        <p>Going on from the failed cell could give a wrong result, so this work is done again:</p>
        <Notices notices={steps.map(({ name, reason }) => `${name}: ${reason}`)} />
      </div>
    ),
    buttons: [Dialog.cancelButton(), Dialog.okButton({ label: 'Start from the top' })],
  });
  return button.accept;
}
