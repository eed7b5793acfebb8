import { type IJupyterLabPageFixture, test as base } from '@jupyterlab/galata';
import type axe from 'axe-core';
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

import { resetHome } from './home';
import { enter, sharedPage, tidy } from './page';

export { expect } from '@jupyterlab/galata';

type CellText = string | [source: string, ...tags: string[]];

/** A cell that waits until the test writes the file `name`. */
export const waitFor = (name: string) =>
  `import os, time\nwhile not os.path.exists('${name}'): time.sleep(0.01)`;

/** The test's folder, and the parts of the page that most tests use. */
export class Lab {
  readonly folder: string;

  constructor(
    readonly page: IJupyterLabPageFixture,
    readonly path: string,
  ) {
    this.folder = join(process.env.JUPYTERLAB_GALATA_ROOT_DIR!, path);
    mkdirSync(this.folder, { recursive: true });
  }

  get dialog() {
    return this.page.locator('.jp-Dialog');
  }

  get runPage() {
    return this.page.locator('.nbrail-RunPage:visible');
  }

  get sidebar() {
    return this.page.locator('.nbrail-Sidebar');
  }

  cell(index: number) {
    return this.page.locator('.jp-Notebook:visible .jp-Cell').nth(index);
  }

  write(name: string, text = ''): void {
    writeFileSync(join(this.folder, name), text);
  }

  read(name: string): string {
    return readFileSync(join(this.folder, name), 'utf8');
  }

  writeNotebook(name: string, ...texts: CellText[]): void {
    const cells = texts.map((text, index) => {
      const [source, ...tags] = [text].flat();
      const metadata = tags.length ? { tags } : {};
      return {
        cell_type: 'code',
        id: `c${index}`,
        source,
        metadata,
        outputs: [],
        execution_count: null,
      };
    });
    const kernelspec = { name: 'python3', display_name: 'Python 3', language: 'python' };
    this.write(
      name,
      JSON.stringify({ nbformat: 4, nbformat_minor: 5, metadata: { kernelspec }, cells }),
    );
  }

  async open(name: string): Promise<void> {
    await this.command('docmanager:open', { path: `${this.path}/${name}` });
  }

  async command(id: string, args = {}): Promise<void> {
    await this.page.evaluate(
      async ([id, args]) => void (await window.jupyterapp.commands.execute(id, args)),
      [id, args] as const,
    );
  }

  async menu(item: string): Promise<void> {
    await this.page.getByRole('menuitem', { name: 'Jobs' }).click();
    await this.page.locator('.lm-Menu').getByText(item, { exact: true }).click();
  }

  async submit(): Promise<void> {
    await this.dialog.getByRole('button', { name: 'Run', exact: true }).click();
  }

  /** Leaves a picture in the folder that SCREENSHOTS names, in both themes. */
  async shoot(name: string): Promise<void> {
    for (const theme of process.env.SCREENSHOTS ? ['Dark', 'Light'] : []) {
      await this.command('apputils:change-theme', { theme: `JupyterLab ${theme}` });
      await this.page.waitForTimeout(2000);
      const path = `${process.env.SCREENSHOTS}/${name}-${theme.toLowerCase()}.png`;
      await this.page.screenshot({ path });
    }
  }

  async expectAccessible(selector: string): Promise<void> {
    const { page } = this;
    if (!(await page.evaluate(() => 'axe' in window))) {
      await page.addScriptTag({ path: require.resolve('axe-core/axe.min.js') });
    }
    const { violations } = await page.evaluate(
      within =>
        (window as unknown as { axe: typeof axe }).axe.run(within, { resultTypes: ['violations'] }),
      selector,
    );
    const serious = violations.filter(
      ({ impact }) => impact === 'serious' || impact === 'critical',
    );
    base
      .expect(
        serious.flatMap(({ id, nodes }) =>
          nodes.map(node => `${id}: ${node.html} ${node.failureSummary}`),
        ),
      )
      .toEqual([]);
  }

  nbrail(...commandLine: string[]): string {
    return execFileSync('nbrail', commandLine, {
      cwd: this.folder,
      encoding: 'utf8',
      stdio: 'pipe',
    }).trim();
  }
}

export const test = base.extend<{ lab: Lab }>({
  page: async ({ browser, baseURL }, provide, info) => {
    const page = await sharedPage(browser, baseURL!);
    await provide(page);
    if (!page.isClosed()) {
      await (info.status === 'passed' || info.status === 'skipped' ? tidy(page) : page.close());
    }
    resetHome();
  },
  lab: async ({ page, tmpPath }, provide) => {
    const errors: Error[] = [];
    const note = (error: Error) => errors.push(error);
    const lab = new Lab(page, tmpPath);
    page.on('pageerror', note);
    await enter(page, tmpPath);
    await provide(lab);
    page.off('pageerror', note);
    base.expect(errors.filter(error => /nbrail/.test(error.stack ?? ''))).toEqual([]);
  },
});
