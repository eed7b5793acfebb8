/** Pictures of every view, to look at and for the docs: `SCREENSHOTS=folder npx playwright test screenshots`. */
import { test } from './canvas';
import { expect } from './lab';

const folder = process.env.SCREENSHOTS;
test.skip(!folder, 'SCREENSHOTS names no folder.');
test.use({ tmpPath: 'demo' });
test.afterEach(({ page }) => page.close()); // Its size and styles have been changed.

for (const theme of ['Light', 'Dark']) {
  test(`the views of a notebook job, ${theme}`, async ({ page, lab }) => {
    const shoot = (name: string) =>
      page.screenshot({ path: `${folder}/${name}-${theme.toLowerCase()}.png` });
    await page.theme.setTheme(`JupyterLab ${theme}`);
    lab.nbrail('demo', '.', '--no-lab');
    await lab.open('wine.ipynb');
    await lab.menu('Show Runs');
    await lab.cell(2).locator('.jp-InputPrompt').click();
    await lab.menu('Run…');
    await lab.dialog.getByLabel('trees').fill('4000');
    await shoot('dialog');
    await lab.submit();
    await expect(lab.runPage).toContainText('4 of 6 cells');
    await expect(lab.runPage.locator('img')).toBeVisible();
    await page.waitForTimeout(1500);
    await lab.runPage.locator('img').evaluate(plot => plot.scrollIntoView({ block: 'start' }));
    await shoot('running');
    await expect(lab.runPage.getByRole('status')).toHaveText('Succeeded');
    await lab.runPage.getByRole('button', { name: 'Cell times' }).click();
    await lab.runPage.getByRole('button', { name: 'Download', exact: true }).click();
    await shoot('times');
    await page.keyboard.press('Escape');

    await lab.cell(2).locator('.jp-InputPrompt').click();
    await lab.menu('Run…');
    await lab.dialog.getByLabel('measurement').fill('sugar');
    await lab.submit();
    await lab.runPage.getByRole('button', { name: /Go to cell/ }).click();
    await page.waitForTimeout(1000);
    await shoot('failed');

    lab.nbrail('deploy', 'wine.ipynb', '-m', 'The first');
    lab.nbrail('schedule', 'add', 'models/compare.rail.yaml', '--after', 'cellar', '--changed');
    lab.nbrail('schedule', 'add', 'wine.ipynb', '--name', 'weekly', '--cron', '0 9 * * MON');
    for (const name of ['weekly', 'compare', 'weekly', 'weekly']) {
      lab.nbrail('schedule', 'run', name);
    }
    await page.addStyleTag({ content: '.Toastify { display: none }' });
    await page.setViewportSize({ width: 1280, height: 1000 });
    await lab.command('application:close-all');
    await lab.open('wine.ipynb');
    await lab.menu('Show Schedules');
    await lab.menu('Schedule…');
    await lab.dialog.getByLabel('Name').fill('nightly');
    await lab.dialog.getByLabel('When').selectOption('Every weekday');
    await lab.dialog.getByLabel('Time zone').fill('Europe/Paris');
    await page.waitForTimeout(1000);
    await shoot('schedule');
    lab.nbrail('schedule', 'remove', 'weekly', 'compare');
  });
}

const PIPELINE = `name: wine
params: {test_share: 0.3}
steps:
  fetch: {run: fetch.py, label: Fetch the wines, outputs: [wines.csv]}
  check: {run: check.sh, label: Check the file, needs: [fetch]}
  train:
    run: wine.ipynb
    label: Train forests
    needs: [fetch]
    for_each: {trees: [50, 200, 4000]}
  report: {run: report.ipynb, label: Report, needs: [train, check]}
layout:
  steps:
    fetch: {x: 0, y: 160}
    check: {x: 280, y: 250}
    train: {x: 280, y: 120}
    report: {x: 560, y: 160}
  comments:
    note: {text: 'One forest for each size, side by side.', x: 280, y: 20, height: 52, attached_to: [train]}
`;

for (const [theme, width, height] of [
  ['Light', 1440, 900],
  ['Dark', 1280, 720],
] as const) {
  test(`the canvas, ${theme}`, async ({ page, lab, canvas }) => {
    const shoot = (name: string) =>
      page.screenshot({ path: `${folder}/canvas-${name}-${theme.toLowerCase()}.png` });
    await page.setViewportSize({ width, height });
    await page.theme.setTheme(`JupyterLab ${theme}`);
    lab.nbrail('demo', '.', '--no-lab');
    lab.write(
      'fetch.py',
      "import os\nopen('wines.csv', 'w').write(os.environ.get('SOURCE', 'wines'))",
    );
    lab.write('check.sh', 'test -s wines.csv');
    lab.writeNotebook('report.ipynb', 'scores = {}', "scores['best']");
    await canvas.open('empty.rail.yaml', '');
    await shoot('empty');
    await lab.command('application:close');
    await canvas.open(`${theme.toLowerCase()}.rail.yaml`, PIPELINE);
    await canvas.box('train').click();
    await expect(canvas.field('Parameters', 'trees')).toBeVisible();
    await shoot('editing');
    await canvas.button('Run…').click();
    await expect(lab.dialog).toContainText('4 steps');
    await shoot('dialog');
    await lab.submit();
    await canvas.button('Timeline').click();
    await expect(canvas.box('train')).toContainText('2 of 3');
    await expect(canvas.panel.locator('img').first()).toBeVisible();
    await shoot('running');
    await expect(canvas.status).toHaveText('Failed');
    await canvas.box('report').click();
    lab.write('check.sh', 'test -f wines.csv');
    await canvas.button('Save').click();
    await expect(canvas.box('check')).toContainText('Out of date');
    await shoot('failed');
    await canvas.button('Open run').click();
    await expect(lab.runPage.locator('.nbrail-Cell').first()).toBeVisible();
    await shoot('page');
  });
}
