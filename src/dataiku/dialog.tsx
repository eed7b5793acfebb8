import { Dialog } from '@jupyterlab/apputils';

import type { Services } from '../services';
import { WideDialog } from '../ui/dialog';
import type { AnyDraft } from './draft';
import { ExportDraft } from './export/draft';
import { ExportForm } from './export/form';
import { ManageDraft } from './manage/draft';
import { ManageForm } from './manage/form';

const [CLOSE_BUTTON, PREVIEW_BUTTON] = [0, 1];

/** Stays open to show what has changed, and so that a refusal loses nothing that was typed. */
class DssDialog extends WideDialog {
  constructor(
    title: string,
    private readonly draft: AnyDraft,
    body: JSX.Element,
    ...others: Dialog.IButton[]
  ) {
    super({
      title,
      body,
      buttons: [
        Dialog.cancelButton({ label: 'Close' }),
        Dialog.cancelButton({ label: 'Preview' }),
        ...others,
      ],
      defaultButton: PREVIEW_BUTTON,
    });
    this.addClass('nbrail-DataikuDialog');
    void draft.connect();
  }

  override resolve(index = PREVIEW_BUTTON): void {
    if (index === CLOSE_BUTTON) {
      super.resolve(index);
    } else {
      void this.draft.submit(index === PREVIEW_BUTTON);
    }
  }
}

export async function askToExport(target: string, services: Services): Promise<void> {
  const draft = new ExportDraft(target, services);
  const button = Dialog.okButton({ label: 'Export' });
  await new DssDialog('Export to Dataiku', draft, <ExportForm draft={draft} />, button).launch();
}

export async function manageExports(target: string, services: Services): Promise<void> {
  const draft = new ManageDraft(target, services);
  await new DssDialog('Manage Dataiku exports', draft, <ManageForm draft={draft} />).launch();
}
