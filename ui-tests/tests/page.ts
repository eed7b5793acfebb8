/** JupyterLab takes longer to load than most tests take to run, so they share a page. */
import { galata, type IJupyterLabPageFixture } from '@jupyterlab/galata';
import type { Browser, Page } from '@playwright/test';

let shared: IJupyterLabPageFixture | undefined;

/** A test that changes the page for good closes it, and the next one gets another. */
export async function sharedPage(browser: Browser, baseURL: string) {
  if (!shared || shared.isClosed()) {
    const options = { browser, baseURL, waitForApplication, autoGoto: false };
    const unmocked = { mockKernels: false, mockSessions: false, mockState: false };
    shared = (await galata.newPage({ ...options, ...unmocked })).page;
    // Galata's own wait gives up after 15 seconds, which a busy machine can exceed.
    Object.assign(shared, { waitForAppStarted: () => waitForApplication(shared!) });
    await shared.goto('?reset');
  }
  return shared;
}

async function waitForApplication(page: Page): Promise<void> {
  await page.waitForFunction(() => window.jupyterapp?.restored.then(() => true), null, {
    timeout: 90_000,
  });
  await page.locator('#jupyterlab-splash').waitFor({ state: 'detached' });
}

/** Shows a folder in the file browser, and its Launcher alone in the main area. */
export async function enter(page: Page, path: string): Promise<void> {
  await page.evaluate(async path => {
    const { commands, shell } = window.jupyterapp;
    await commands.execute('filebrowser:go-to-path', { path: `/${path}` });
    const earlier = [...shell.widgets('main')];
    await commands.execute('launcher:create');
    earlier.forEach(widget => widget.dispose());
  }, path);
}

export async function tidy(page: IJupyterLabPageFixture): Promise<void> {
  await page.keyboard.press('Escape');
  await page.locator('.jp-Dialog').waitFor({ state: 'detached' });
  await enter(page, '');
  await page.evaluate(async () => {
    const { commands, serviceManager } = window.jupyterapp;
    await serviceManager.sessions.shutdownAll();
    await commands.execute('apputils:dismiss-notification');
    await commands.execute('apputils:change-theme', { theme: 'JupyterLab Light' });
  });
}
