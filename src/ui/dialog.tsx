import { Dialog, showDialog } from '@jupyterlab/apputils';
import type { Message } from '@lumino/messaging';

import { Problem } from './components';
import { Draft } from './draft';
import { messageOf } from './format';
import { useUpdates } from './hooks';

const SUBMIT_BUTTON = 1;
/** A dialog sets the focus a moment after it shows, by which time the user may be in another field. */
const FIRST_FIELD = ':focus, .jp-Dialog-body:not(:focus-within) input';

export class WideDialog extends Dialog<void> {
  /** Enter and Escape need the focus, which is lost when a button that was pressed goes away. */
  private readonly focusKeeper = new MutationObserver(
    () => document.activeElement === document.body && this.node.focus(),
  );

  constructor(options: Partial<Dialog.IOptions<void>>) {
    super({ focusNodeSelector: FIRST_FIELD, ...options });
    this.addClass('nbrail-Dialog');
    this.node.tabIndex = -1;
  }

  protected override onAfterAttach(message: Message): void {
    super.onAfterAttach(message);
    this.node.focus(); // Until the form is drawn, keys would reach the notebook behind.
    this.focusKeeper.observe(this.node, { childList: true, subtree: true });
  }

  protected override onAfterDetach(message: Message): void {
    this.focusKeeper.disconnect();
    super.onAfterDetach(message);
  }
}

interface FormOptions<Result> {
  title: string;
  body: JSX.Element;
  label: string;
  /** What it throws is shown beneath the form. Null keeps the dialog open, for a form that says why. */
  submit: () => Promise<Result | null>;
}

type Refusal = Draft<{ message: string }>;

/** Stays open until the server has taken the form, so that a refusal loses nothing that was typed. */
export class FormDialog<Result> extends WideDialog {
  private readonly refusal: Refusal;
  private submitting: Promise<void> | null = null;
  private result: Result | null = null;

  constructor(private readonly form: FormOptions<Result>) {
    const refusal = new Draft({ message: '' });
    super({
      title: form.title,
      body: <Body refusal={refusal}>{form.body}</Body>,
      buttons: [Dialog.cancelButton(), Dialog.okButton({ label: form.label })],
    });
    this.refusal = refusal;
  }

  /** What `submit` gave, even if the user closed the dialog while the server was at work. */
  async ask(): Promise<Result | null> {
    await this.launch();
    await this.submitting;
    return this.result;
  }

  override resolve(index = SUBMIT_BUTTON): void {
    if (index === SUBMIT_BUTTON) {
      this.submitting ??= this.submit().finally(() => (this.submitting = null));
    } else {
      super.resolve(index);
    }
  }

  private async submit(): Promise<void> {
    this.refusal.edit({ message: '' });
    this.addClass('nbrail-mod-busy');
    try {
      this.result = await this.form.submit();
    } catch (error) {
      this.refusal.edit({ message: messageOf(error) });
    }
    this.removeClass('nbrail-mod-busy');
    if (this.result !== null) {
      super.resolve(SUBMIT_BUTTON);
    }
  }
}

function Body({ refusal, children }: { refusal: Refusal; children: JSX.Element }) {
  useUpdates(refusal.changed);
  const { message } = refusal.fields;
  return (
    <>
      <div className="nbrail-Dialog-form" onChange={() => refusal.edit({ message: '' })}>
        {children}
      </div>
      {message && <Problem>{message}</Problem>}
    </>
  );
}

/** Asks before something that cannot be undone. Enter declines. */
export async function confirm(title: string, body: string, label: string): Promise<boolean> {
  const buttons = [Dialog.cancelButton(), Dialog.warnButton({ label })];
  return (await showDialog({ title, body, buttons, defaultButton: 0 })).button.accept;
}
