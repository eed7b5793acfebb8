import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

import { expect, test } from './lab';

const TESTS = join(__dirname, '../../tests');
const SETTINGS = 'src/shop/settings.py';
const CONFIG = join(process.env.UI_TEST_SCRATCH!, 'user/.dataiku');

// The folder's name shows in the screenshots.
test.use({ tmpPath: 'projects' });

test('exports a Kedro project to the stand-in for DSS, and manages the export', async ({
  lab,
  page,
}) => {
  cpSync(join(TESTS, 'fixtures/dataiku_shop'), join(lab.folder, 'shop'), { recursive: true });
  mkdirSync(join(lab.folder, 'shop/conf/local'));
  const replies: Promise<string>[] = [];
  page.on('response', reply => reply.url().includes('/api/dataiku') && replies.push(reply.text()));
  const outcome = lab.dialog.getByRole('region', { name: 'Outcome' });
  const press = (name: string) => lab.dialog.getByRole('button', { name, exact: true }).click();

  await lab.menu('Export to Dataiku…');
  await expect(outcome).toContainText('No DSS is set up');
  await press('Close');

  const dss = spawn('python', ['-m', 'dataiku_stand_in'], { cwd: TESTS });
  try {
    const [url, key, library] = String(await once(dss.stdout, 'data'))
      .trim()
      .split(' ');
    mkdirSync(CONFIG, { recursive: true });
    const config = { dss_instances: { design: { url, api_key: key } } };
    writeFileSync(join(CONFIG, 'config.json'), JSON.stringify(config));

    await page.filebrowser.refresh();
    await page.locator('.jp-DirListing-item', { hasText: 'shop' }).dblclick();
    await expect(page.locator('.jp-DirListing-item', { hasText: 'pyproject.toml' })).toBeVisible();
    await lab.command('docmanager:open', { path: `${lab.path}/shop/${SETTINGS}` });
    await page.locator('.jp-FileEditor .cm-content').pressSequentially('# Unsaved.\n');
    await lab.menu('Export to Dataiku…');
    await expect(lab.dialog.getByRole('textbox', { name: 'Source' })).toHaveValue(
      `${lab.path}/shop`,
    );
    await lab.dialog.getByLabel('Project').selectOption('FLIGHTS');
    await lab.dialog.getByLabel('Connection').selectOption('lake');
    await lab.dialog.getByLabel('Show all options').check();
    await lab.dialog.getByLabel('As tables').fill('total');
    await press('Preview');
    await expect(outcome.getByRole('alert')).toContainText("Did you mean 'totals'?");
    await lab.shoot('dataiku-options');

    await lab.dialog.getByLabel('As tables').fill('totals');
    await lab.dialog.getByLabel('Show all options').uncheck();
    await press('Preview');
    await expect(outcome).toContainText('Would make');
    await expect(outcome.getByRole('row', { name: 'create dataset totals' })).toBeVisible();
    await lab.expectAccessible('.jp-Dialog');

    await press('Export');
    await expect(outcome.getByRole('link')).toHaveAttribute(
      'href',
      `${url}/projects/FLIGHTS/flow/`,
    );
    await expect(outcome.getByRole('row', { name: 'create recipe price' })).toBeVisible();
    await lab.shoot('dataiku');
    await press('Export');
    await expect(outcome).toContainText('Nothing to change');
    await press('Close');

    const exported = join(library!, 'python/nbrail_shop/source', SETTINGS);
    expect(readFileSync(exported, 'utf8')).toContain('# Unsaved.');
    appendFileSync(exported, '# Edited in DSS.\n');
    await lab.menu('Manage Dataiku Exports…');
    await lab.dialog.getByLabel('Project').selectOption('FLIGHTS');
    await expect(outcome.getByRole('row', { name: 'recipe price' })).toBeVisible();
    await lab.shoot('dataiku-list');
    await press('Preview');
    await press('Pull');
    await expect(outcome).toContainText('Made 1 change');
    await expect(page.locator('.jp-FileEditor')).toContainText('# Edited in DSS.');

    await lab.dialog.getByLabel('Task').selectOption('delete');
    await lab.dialog.getByLabel('Exclude').fill('price');
    await press('Preview');
    await expect(outcome.getByRole('row', { name: /keep dataset orders_raw/ })).toBeVisible();
    await lab.expectAccessible('.jp-Dialog');
    await lab.shoot('dataiku-manage');
    await press('Delete');
    await expect(outcome).toContainText('Made');
    await lab.dialog.getByLabel('Task').selectOption('clear');
    await expect(outcome.getByRole('row', { name: /^recipe/ })).toHaveText(['recipeprice']);
    await press('Preview');
    await press('Clear');
    await expect(outcome).toContainText('Made');
    await expect(outcome.getByRole('row', { name: 'clear dataset orders_raw' })).toBeVisible();
    expect((await Promise.all(replies)).join()).not.toContain(key);
  } finally {
    dss.stdin.end();
    rmSync(CONFIG, { recursive: true, force: true });
  }
});
