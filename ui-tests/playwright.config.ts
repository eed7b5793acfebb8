import { defineConfig } from '@playwright/test';
import { execSync } from 'node:child_process';
import { mkdirSync, mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const output = (command: string) => execSync(command, { encoding: 'utf8' }).trim();
const FREE_PORT = "import socket; print(socket.create_server(('127.0.0.1', 0)).getsockname()[1])";
const FIND_CHROMIUM =
  'command -v chromium-headless-shell || command -v chromium || command -v chromium-browser || true';

// Workers load this file again, and inherit what the first load chose.
const { env } = process;
const port = (env.UI_TEST_PORT ??= output(`python -c "${FREE_PORT}"`));
const scratch = (env.UI_TEST_SCRATCH ??= mkdtempSync(join(tmpdir(), 'nbrail-ui-')));
env.JUPYTERLAB_GALATA_ROOT_DIR = join(scratch, 'root');
env.NBRAIL_HOME = join(scratch, 'home');
env.NBRAIL_WORKERS = '2'; // Some steps pass only side by side.
env.JUPYTER_CONFIG_DIR = env.JUPYTER_DATA_DIR = env.IPYTHONDIR = join(scratch, 'jupyter');
mkdirSync(env.JUPYTERLAB_GALATA_ROOT_DIR, { recursive: true });

export default defineConfig({
  testDir: 'tests',
  globalTeardown: './teardown.ts',
  workers: 1,
  timeout: 120_000,
  expect: { timeout: 20_000 },
  reporter: 'list',
  use: {
    baseURL: `http://127.0.0.1:${port}`,
    viewport: { width: 1440, height: 900 },
    actionTimeout: 20_000,
    screenshot: 'only-on-failure',
    launchOptions: {
      // The headless shell uses the least CPU. Without a browser on PATH, Playwright uses its own.
      executablePath: env.CHROMIUM || output(FIND_CHROMIUM) || undefined,
      args: [
        ...['--disable-background-networking', '--disable-component-update', '--disable-sync'],
        ...['--disable-quic', '--disable-gpu', '--no-first-run'],
        '--force-prefers-reduced-motion', // Without a GPU, animations are drawn on the CPU.
        '--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1',
      ],
    },
  },
  webServer: {
    command: 'python -m jupyterlab --config jupyter_config.py --log-level ERROR',
    url: `http://127.0.0.1:${port}/lab`,
    // No test may find the settings of whoever runs it, such as the address of their Dataiku.
    env: { HOME: join(scratch, 'user'), DKU_DSS_URL: '' },
    timeout: 120_000,
    gracefulShutdown: { signal: 'SIGTERM', timeout: 10_000 },
  },
});
