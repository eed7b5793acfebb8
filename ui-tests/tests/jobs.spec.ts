import { expect, test, waitFor } from './lab';

const tagsIn = (text: string) =>
  JSON.parse(text).cells.map((cell: { metadata: { tags?: string[] } }) => cell.metadata.tags ?? []);

test('tag cells, run from the menu, watch progress, and follow a failure to its cell', async ({
  page,
  lab,
}) => {
  lab.writeNotebook(
    'ages.ipynb',
    "name = 'Ada'  # Whom to look up\nyears = 1\nloud = False",
    "print('scratch')",
    "print('looking up', name, years + 1, loud)",
    waitFor('go'),
    "{'Ada': 36}[name]",
  );
  await lab.open('ages.ipynb');
  await lab.cell(0).locator('.jp-InputPrompt').click();
  await lab.cell(0).getByRole('button', { name: 'Use for the parameters' }).click();
  await lab.cell(4).locator('.jp-InputPrompt').click({ button: 'right' });
  await page.locator('.lm-Menu').getByText('Include Cell in Job').click();
  await lab.cell(2).locator('.jp-InputPrompt').click();
  await page.keyboard.press('Shift+ArrowDown');
  await page.keyboard.press('t');
  await expect(page.locator('.nbrail-mod-job')).toHaveCount(3);
  await expect(lab.cell(4)).toHaveCSS('--nbrail-number', '"3"');

  await lab.menu('Run…');
  await expect(lab.dialog).toContainText('4 of 5 cells will run');
  await expect(lab.dialog).toContainText('Whom to look up');
  expect(tagsIn(lab.read('ages.ipynb'))).toEqual([['parameters'], [], ['job'], ['job'], ['job']]);
  await lab.dialog.getByLabel('name', { exact: true }).fill('007');
  await lab.dialog.getByLabel('loud').check();
  await lab.dialog.getByLabel('years').fill('many');
  await lab.submit();
  await expect(lab.dialog.getByRole('alert')).toContainText("'years' takes a whole number");
  await lab.dialog.getByLabel('years').fill('41');
  await page.keyboard.press('Enter');

  await expect(lab.runPage).toContainText('2 of 4 cells');
  await expect(lab.runPage.getByLabel('Log', { exact: true })).toContainText(
    'looking up 007 42 True',
  );
  await expect(lab.runPage.locator('.jp-OutputArea')).toHaveText('looking up 007 42 True');
  await expect(lab.runPage.getByLabel('Parameters')).toContainText('name = "007"');
  await expect(page.locator('.nbrail-StatusButton')).toHaveText(/ages2\/40:\d\d/);
  lab.write('go');
  await expect(lab.runPage.getByRole('status')).toHaveText('Failed');
  await expect(lab.runPage).toContainText('3 of 4 cells');

  await page.locator('.Toastify').getByRole('button', { name: 'Go to cell' }).click();
  await expect(lab.cell(4)).toHaveClass(/jp-mod-active/);
  await expect(lab.cell(4).getByRole('alert')).toContainText("KeyError: '007'");

  await lab.cell(4).locator('.cm-content').fill('len(name)');
  await lab.runPage.getByRole('button', { name: 'Run again' }).click();
  await expect(lab.runPage.getByRole('status')).toHaveText('Succeeded');
  await expect(page.locator('.nbrail-RunPage')).toHaveCount(1);
  await expect(page.locator('.Toastify')).toContainText('ages succeeded');
  await lab.runPage.getByRole('button', { name: 'Cell times' }).click();
  await expect(lab.runPage.getByLabel('Cell times').getByRole('listitem')).toHaveCount(4);
});

test('a notebook that uses the vdk tag keeps it', async ({ page, lab }) => {
  lab.writeNotebook('job.ipynb', ['1', 'vdk'], '2');
  await lab.open('job.ipynb');
  for (const index of [0, 1]) {
    await lab.cell(index).locator('.jp-InputPrompt').click();
    await lab.cell(index).getByRole('button', { name: 'Include in the job' }).click();
  }
  await page
    .locator('.jp-NotebookPanel-toolbar')
    .getByRole('button', { name: /Run as a job/ })
    .click();
  await expect(lab.dialog).toContainText('1 of 2 cells will run');
  expect(tagsIn(lab.read('job.ipynb'))).toEqual([[], ['vdk']]);
});

test('a target comes from the file browser, the folder or the picker', async ({ page, lab }) => {
  lab.writeNotebook('one.ipynb', '1');
  lab.writeNotebook('two.ipynb', '1', '2');
  await page.filebrowser.refresh();
  await page.locator('.jp-DirListing-item', { hasText: 'two.ipynb' }).click({ button: 'right' });
  await page.locator('.lm-Menu').getByText('Run as Job…').click();
  await expect(lab.dialog).toContainText('2 of 2 cells will run');
  await lab.dialog.getByRole('button', { name: 'Browse…' }).click();
  await lab.dialog.locator('.jp-DirListing-item', { hasText: 'one.ipynb' }).click();
  await lab.dialog.getByRole('button', { name: 'Select' }).click();
  await expect(lab.dialog).toContainText('1 of 1 cell will run');
  await expect(lab.dialog.getByLabel('Target')).toBeFocused();
  await page.keyboard.press('Escape');

  lab.write('tables.sql', 'SELECT 1');
  await lab.menu('Run…');
  await expect(lab.dialog.getByLabel('Target')).toHaveValue(lab.path);
  await expect(lab.dialog).toContainText('Choose what to run');
  await lab.submit();
  await expect(lab.dialog.getByRole('alert')).toContainText('is not marked as a data job');
  await lab.shoot('directory-rejected');
  await lab.dialog.getByRole('button', { name: 'two.ipynb' }).click();
  await expect(lab.dialog).toContainText('2 of 2 cells will run');
  await page.keyboard.press('Enter');
  await expect(lab.runPage).toContainText('2 of 2 cells');
});

test("the sidebar shows the shell's runs, and filters, stops, repeats and deletes them", async ({
  page,
  lab,
}) => {
  lab.writeNotebook('job.ipynb', '1', waitFor('go'));
  await lab.menu('Show Runs');
  await lab.sidebar.getByPlaceholder('Filter').fill('from-shell');
  await expect(lab.sidebar).toContainText('No run matches');
  lab.nbrail('run', 'job.ipynb', '--name', 'from-shell', '--detach');

  const rows = lab.sidebar.getByRole('listitem');
  await expect(rows.getByRole('progressbar')).toHaveAttribute('aria-valuenow', '1');
  await rows.getByRole('button', { name: 'Stop' }).click();
  await expect(rows.getByRole('img', { name: 'Stopped' })).toBeVisible();
  lab.write('go');
  await rows.getByRole('button', { name: 'Run again' }).click();
  await expect(rows.first().getByRole('img', { name: 'Succeeded' })).toBeVisible();

  await rows.first().getByRole('button').first().focus();
  await page.keyboard.press('ArrowDown');
  await page.keyboard.press('Enter');
  await expect(lab.runPage.getByRole('status')).toHaveText('Stopped');
  await lab.sidebar.getByLabel('Filter runs by state').selectOption('Stopped');
  await expect(rows).toHaveCount(1);
  await rows.getByRole('button', { name: 'Delete' }).click();
  await lab.dialog.getByRole('button', { name: 'Delete' }).click();
  await expect(rows).toHaveCount(0);
  await expect(page.locator('.nbrail-RunPage')).toHaveCount(1);

  await page.sidebar.openTab('filebrowser');
  await lab.menu('Show Runs');
  await expect(lab.sidebar.getByLabel('Filter runs by state')).toHaveValue('Stopped');
  await lab.sidebar.getByLabel('Filter runs by state').selectOption({ index: 0 });
  await expect(rows).toHaveCount(1);
  await lab.sidebar.getByPlaceholder('Filter').clear();
});

test('outputs are untrusted, and can be downloaded and saved', async ({ page, lab }) => {
  const attack =
    '<b>bold</b><img src=x onerror="window.attacked = 1"><script>window.attacked = 1</script>';
  lab.writeNotebook(
    'job.ipynb',
    `from IPython.display import *\ndisplay(HTML('${attack}'), Javascript('window.attacked = 1'))`,
    `print('${attack}')`,
  );
  await lab.command('nbrail:open-run', {
    id: lab.nbrail('run', 'job.ipynb', '--name', attack, '--detach'),
  });
  await expect(lab.runPage.getByRole('status')).toHaveText('Succeeded');
  await expect(lab.runPage.locator('b')).toHaveText('bold');
  await expect(lab.runPage.getByRole('heading')).toHaveText(attack);

  await lab.runPage.getByRole('button', { name: 'Download', exact: true }).click();
  const download = page.waitForEvent('download');
  await page.locator('.lm-Menu').getByText('HTML Report', { exact: true }).click();
  await (await download).saveAs(`${lab.folder}/report.html`);
  expect(lab.read('report.html')).toContain('<b>bold</b>');

  lab.write('saved.ipynb', 'mine');
  await lab.runPage.getByRole('button', { name: 'Save to project' }).click();
  await lab.dialog.getByRole('textbox').fill(`${lab.path}/saved.ipynb`);
  await page.keyboard.press('Enter');
  await lab.dialog.getByRole('button', { name: 'Overwrite' }).click();
  await expect(page.locator('.Toastify')).toContainText('Saved');
  expect(JSON.parse(lab.read('saved.ipynb')).cells[1].execution_count).toBe(2);
  expect(await page.evaluate(() => 'attacked' in window)).toBe(false);
});

test('a reload in mid-run loses nothing, and a dead service shows as interrupted', async ({
  page,
  lab,
}) => {
  lab.writeNotebook(
    'job.ipynb',
    "print('before')",
    waitFor('go'),
    "print('after')",
    waitFor('never'),
  );
  await lab.open('job.ipynb');
  await lab.menu('Run…');
  await lab.submit();
  await expect(lab.runPage).toContainText('1 of 4 cells');
  await page.waitForResponse(
    response => response.request().postData()?.includes('nbrail-runs:') ?? false,
  );
  await page.reload();
  lab.write('go');
  const log = lab.runPage.getByLabel('Log', { exact: true });
  await expect(log).toHaveText('── cell 1 ──\nbefore\n── cell 3 ──\nafter\n');

  process.kill(JSON.parse(lab.nbrail('service', 'status', '--json')).pid, 'SIGKILL');
  await expect(lab.runPage.getByRole('status')).toHaveText('Interrupted');
  await expect(page.locator('.Toastify')).toContainText('job interrupted');
  await expect(log).toHaveText('── cell 1 ──\nbefore\n── cell 3 ──\nafter\n');
  await expect(page.locator('.nbrail-StatusButton').getByRole('progressbar')).toHaveCount(0);
});
