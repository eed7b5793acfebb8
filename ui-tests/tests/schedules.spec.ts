import { expect, test } from './lab';

test('a notebook is deployed, scheduled, paused and rolled back', async ({ page, lab }) => {
  async function write(version: number): Promise<void> {
    await lab.cell(1).locator('.cm-content').click();
    await lab.cell(1).locator('.cm-content').fill(`print('code ${version}', day, rate)`);
    await lab.command('docmanager:save');
  }
  const press = (name: string) => lab.dialog.getByRole('button', { name, exact: true }).click();
  const row = lab.sidebar.getByRole('listitem').filter({ hasText: 'Morning <b>report' });
  async function runNow(): Promise<void> {
    await row.getByRole('button', { name: 'More' }).click();
    await page.getByRole('menuitem', { name: 'Run Now' }).click();
  }
  lab.writeNotebook(
    'report.ipynb',
    ["day = 'none'\nrate = 2.0", 'parameters'],
    "print('code 1', day)",
  );
  await lab.open('report.ipynb');

  await lab.menu('Deploy…');
  await press('Deploy');
  await expect(lab.dialog.getByRole('alert')).toContainText('Give a reason');
  await lab.dialog.getByLabel('Reason').fill('The first');
  await lab.shoot('deploy');
  await press('Deploy');
  await expect(page.getByText('Deployed report.ipynb as version 1')).toBeVisible();
  await write(2);
  lab.nbrail('deploy', 'report.ipynb', '-m', 'The second');
  await lab.cell(0).locator('.cm-content').fill("day = 'none'\nrate = 3.0");
  await write(3);

  await page.locator('.jp-NotebookPanel [data-command="nbrail:schedule"]').click();
  await expect(lab.dialog.getByLabel('The deployed version')).toBeChecked();
  await expect(lab.dialog).toContainText('1 file changed since');
  const rate = lab.dialog.getByLabel('rate', { exact: true });
  await expect(rate).toHaveValue('2.0');
  await lab.dialog.getByLabel('The working files').check();
  await expect(rate).toHaveValue('3.0');
  await rate.fill('3');
  await rate.fill('3.0');
  await lab.dialog.getByLabel('The deployed version').check();
  await lab.dialog.getByLabel('Name').fill('Morning <b>report');
  await lab.dialog.getByLabel('When').selectOption('Every weekday');
  await expect(lab.dialog.getByRole('status')).toContainText('At 06:00 on Monday through Friday');
  await lab.dialog.getByLabel('Cron').fill('0 25 1 1 *');
  await press('Schedule');
  await expect(lab.dialog.getByRole('alert')).toContainText('bad hour');
  await lab.dialog.getByLabel('Cron').fill('0 5 29 2 *');
  await lab.dialog.getByLabel('Time zone').fill('Europe/Paris');
  await lab.dialog.getByLabel('day', { exact: true }).fill('{{ tick.date }}');
  await expect(lab.dialog.getByLabel('Next times').getByRole('listitem')).toHaveCount(5);
  await lab.shoot('schedule');
  await lab.dialog.getByText('Notifications').click();
  await lab.dialog.getByText('More options').click();
  await lab.dialog.getByLabel('Runs to keep').fill('10');
  await lab.expectAccessible('.nbrail-ScheduleForm');
  await lab.shoot('schedule-options');
  await press('Schedule');
  await expect(row).toContainText(/Next .*Version 2/);
  await runNow();
  await expect(lab.runPage).toContainText(/code 2 \d{4}-\d\d-\d\d 3\.0/);

  await row.getByRole('button', { name: 'Pause' }).click();
  await expect(row).toContainText('Paused');
  await row.getByRole('button', { name: 'More' }).click();
  await page.getByRole('menuitem', { name: 'Versions and Downloads…' }).click();
  await expect(lab.dialog).toContainText('Changed since version 2');
  await press('Roll back');
  await expect(lab.dialog.getByRole('listitem').last()).toContainText('Current');
  const download = page.waitForEvent('download');
  await lab.dialog.getByTitle('Download version 2').click();
  expect((await download).suggestedFilename()).toBe('report-v2.zip');
  await lab.expectAccessible('.nbrail-Versions');
  await lab.shoot('versions');
  await press('Close');
  await expect(row).toContainText('Version 1');

  lab.writeNotebook('report.ipynb', 'print("no parameters")');
  await row.getByRole('button', { name: 'Morning' }).click();
  await expect(lab.dialog.getByLabel('day', { exact: true })).toHaveValue('{{ tick.date }}');
  await lab.dialog.getByLabel('Cron').fill('0 7 29 2 *');
  await press('Save');
  await expect(row).toContainText(/At 07:00.*Paused/);
  await runNow();
  await expect(lab.runPage).toContainText(/code 1 \d{4}/);
  await lab.runPage.getByText('version 1').click();
  await lab.menu('Versions and Downloads…');
  await expect(lab.dialog).toContainText('Versions of report.ipynb');
  await press('Close');
  await row.getByRole('button', { name: 'More' }).click();
  await page.getByRole('menuitem', { name: 'Backfill…' }).click();
  await lab.dialog.getByLabel('First day').fill('2020-01-01');
  await lab.dialog.getByLabel('Last day').fill('2024-12-31');
  await press('Backfill');
  await expect(row.getByRole('button', { name: /^Succeeded/ })).toHaveCount(4);
  await expect(lab.sidebar).toContainText(/on disk for \d+ runs/);
  await lab.expectAccessible('.nbrail-Sidebar');
  await lab.shoot('schedules');
  expect(
    JSON.parse(lab.nbrail('schedule', 'remove', 'Morning <b>report', '--json')).keep_runs,
  ).toBe(10);
});
