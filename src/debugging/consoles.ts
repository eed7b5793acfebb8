import type { ISessionContext } from '@jupyterlab/apputils';
import type { CodeCell } from '@jupyterlab/cells';
import type { CommandRegistry } from '@lumino/commands';
import type { Widget } from '@lumino/widgets';

import type { Api } from '../api/client';
import type { StepRun } from '../api/types';
import type { RunFeed } from '../runs/feed';

type ConsolePanel = Widget & {
  sessionContext: ISessionContext;
  console: { execute: (...options: unknown[]) => Promise<void>; promptCell: CodeCell | null };
};

/** The consoles that are open on held kernels. Each closes when its kernel is let go. */
export class HeldConsoles {
  private readonly open = new Map<ConsolePanel, { run: string; step: number }>();

  constructor(
    private readonly api: Api,
    private readonly commands: CommandRegistry,
    feed: RunFeed,
  ) {
    feed.changed.connect((_, { type, run }) => {
      for (const [panel, held] of this.open) {
        const stillHeld = type === 'run' && run.holds.some(({ step }) => step === held.step);
        if (held.run === run.id && !stillHeld) {
          panel.dispose();
        }
      }
    });
  }

  /** Gives the prompt, with the focus. In a new console it holds the failed cell, selected. */
  async show(run: string, step: StepRun, beside: Widget | undefined): Promise<CodeCell['editor']> {
    const [known] =
      [...this.open].find(([, held]) => held.run === run && held.step === step.id) ?? [];
    if (known) {
      await this.commands.execute('console:open', { path: known.sessionContext.path });
      return focusPrompt(known);
    }
    const { id } = await this.api.attachHeldKernel(run, step.id);
    const panel: ConsolePanel = await this.commands.execute('console:create', {
      name: `Held: ${step.name}`,
      kernelPreference: { id, shutdownOnDispose: true },
      insertMode: 'split-bottom',
      ref: beside?.id ?? null,
    });
    this.open.set(panel, { run, step: step.id });
    panel.disposed.connect(() => this.open.delete(panel));
    // A console drops what is sent before its kernel has connected.
    const execute = panel.console.execute.bind(panel.console);
    panel.console.execute = (...options) =>
      panel.sessionContext.ready.then(() => execute(...options));
    const prompt = await focusPrompt(panel);
    if (prompt && step.kind === 'notebook' && step.error?.source) {
      prompt.model.sharedModel.setSource(step.error.source);
      prompt.setSelection({
        start: { line: 0, column: 0 },
        end: prompt.getPositionAt(step.error.source.length)!,
      });
    }
    return prompt;
  }
}

async function focusPrompt({ console: { promptCell } }: ConsolePanel): Promise<CodeCell['editor']> {
  await promptCell?.ready;
  promptCell?.editor?.focus();
  return promptCell?.editor ?? null;
}
