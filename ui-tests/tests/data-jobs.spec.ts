import { expect, test } from './lab';

const CELLS = [
  "import csv\nrows = list(csv.DictReader(open('towns.csv')))",
  "for row in rows: job_input.send_object_for_ingestion({'town': row['town'].strip().title()}, 'towns')",
  '%%railsql\nSELECT group_concat(town) AS towns FROM towns',
];

test('a data job is created, worked on live, tagged and run', async ({ page, lab }) => {
  await lab.menu('Create Job…');
  await lab.dialog.getByRole('textbox').fill(`${lab.path}/towns`);
  await lab.dialog.getByRole('button', { name: 'Create' }).click();
  await expect(lab.cell(0)).toContainText('%load_ext nbrail');
  await expect(page.locator('.jp-Notebook-ExecutionIndicator[data-status=idle]')).toBeVisible();
  lab.write('towns/towns.csv', 'town\n oslo \nBERGEN\n');
  lab.write('towns/15_clear.sql', 'DROP TABLE IF EXISTS towns');

  await lab.menu('Properties and Secrets…');
  await lab.dialog.getByRole('button', { name: 'Add a secret' }).click();
  await lab.dialog.getByLabel('Name of the secret').fill('token');
  await lab.dialog.getByLabel('Value of the secret token').fill('hunter2-hunter2\nsecond-line');
  await lab.dialog.getByRole('button', { name: 'Add a property' }).click();
  await lab.dialog.getByLabel('Name of the property').fill('owner');
  await lab.dialog.getByLabel('Value of the property owner').fill('sales');
  await lab.dialog.getByLabel('Name of the secret').fill('two words');
  await lab.dialog.getByRole('button', { name: 'Save' }).click();
  await expect(lab.dialog.getByRole('alert')).toContainText('without spaces');
  expect(await lab.nbrail('properties', 'list', 'towns')).not.toContain('sales');
  await lab.dialog.getByLabel('Name of the secret').fill('token');
  await lab.expectAccessible('.nbrail-Form');
  await lab.shoot('settings');
  await lab.dialog.getByRole('button', { name: 'Save' }).click();
  await expect.poll(() => lab.nbrail('properties', 'list', 'towns')).toContain('sales');

  await lab.cell(0).locator('.cm-content').click();
  await page.keyboard.press('Shift+Enter');
  await lab.cell(2).locator('.jp-InputPrompt').click();
  await lab.command('notebook:insert-cell-below');
  const secret =
    "token = job_input.get_secret('token'); print(len(token.splitlines()), 'lines', token, job_input.get_arguments())";
  for (const [index, source] of [...CELLS, secret].entries()) {
    await lab
      .cell(3 + index)
      .locator('.cm-content')
      .fill(source);
    await lab.command('nbrail:toggle-job-cell');
    await lab.command('notebook:run-cell-and-select-next');
  }
  await expect(lab.cell(5).locator('.jp-OutputArea')).toContainText('Oslo,Bergen');
  await expect(lab.cell(5).locator('.cm-line span', { hasText: /^FROM$/ })).toBeVisible();

  await lab.menu('Run…');
  await expect(lab.dialog.getByLabel('Target')).toHaveValue(`${lab.path}/towns`);
  await expect(lab.dialog).toContainText('A data job of 3 steps');
  await lab.dialog.getByLabel('Arguments').fill('{city}');
  await lab.submit();
  await expect(lab.dialog.getByRole('alert')).toContainText('must be JSON');
  await lab.dialog.getByLabel('Arguments').fill('{"city": "Oslo"}');
  await lab.shoot('job-dialog');
  await lab.submit();
  await expect(lab.runPage.getByRole('status')).toHaveText('Succeeded');
  await expect(lab.runPage).toContainText('Oslo,Bergen');
  await expect(lab.runPage.locator('.nbrail-Log')).toContainText("2 lines **** {'city': 'Oslo'}");
  await lab.shoot('job-run');

  await lab.cell(0).locator('.jp-InputPrompt').click();
  await lab.menu('Convert Job to Notebook…');
  await lab.dialog.getByRole('button', { name: 'Create' }).click();
  await expect(page.locator('.jp-Notebook:visible')).toContainText('CREATE TABLE readings');
  expect(lab.read('towns/15_clear.sql')).toBe('DROP TABLE IF EXISTS towns');
  expect(await lab.nbrail('secrets', 'list', 'towns-notebook')).toContain('token');
});
