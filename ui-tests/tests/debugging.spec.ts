import { readFileSync } from 'node:fs';

import { expect, type Lab, test } from './lab';

const GIVE_SCORE = `import os, pathlib
pathlib.Path(os.environ['NBRAIL_RETURNS']).write_text('{"score": %r}' % score);`;
const EXPENSIVE = "open('paid', 'a').write('x')\nprices = [3, 4]";

async function runToFailure(lab: Lab): Promise<void> {
  lab.writeNotebook('sales.ipynb', EXPENSIVE, 'total = sum(price)', "print('total', total)");
  await lab.open('sales.ipynb');
  await lab.menu('Run…');
  await lab.submit();
  await expect(lab.runPage.getByRole('status')).toHaveText('Failed');
}

const press = (lab: Lab, name: string) =>
  lab.runPage.getByRole('button', { name, exact: true }).click();

test('a failure is debugged in its kernel, fixed and resumed', async ({ page, lab }) => {
  await runToFailure(lab);
  const attached = page.waitForResponse(/steps\/0\/kernel/);
  await press(lab, 'Debug here');
  const { id } = await (await attached).json();
  const kernelStatus = async () => (await page.request.get(`/api/kernels/${id}`)).status();
  expect(await kernelStatus()).toBe(200);
  const console = page.locator('.jp-CodeConsole');
  const prompt = console.locator('.jp-CodeConsole-promptCell .cm-content');
  await expect(prompt).toHaveText('total = sum(price)');
  await expect(prompt).toBeFocused();
  await page.keyboard.type('prices * 2');
  await page.keyboard.press('Shift+Enter');
  await expect(console.locator('.jp-OutputArea')).toContainText(['[3, 4, 3, 4]']);
  await lab.shoot('debug');

  await lab.cell(1).locator('.cm-content').fill('total = sum(prices)');
  await press(lab, 'Resume');
  await expect(lab.runPage.getByRole('status')).toHaveText('Succeeded');
  await expect(lab.runPage).toContainText('total 7');
  await expect(lab.runPage).toContainText('Resumed from');
  await expect(lab.runPage).toContainText('prices * 2');
  await expect(console).toHaveCount(0);
  await expect(page.getByText("name 'price' is not defined")).toHaveCount(0);
  expect(lab.read('paid')).toBe('x');
  await lab.shoot('resumed');

  await expect.poll(kernelStatus).toBe(404);
});

test('what is typed while the console opens reaches it, and not the notebook', async ({
  page,
  lab,
}) => {
  await runToFailure(lab);
  const typed = Promise.withResolvers<void>();
  await page.route(/steps\/0\/kernel/, route => typed.promise.then(() => route.fallback()), {
    times: 1,
  });
  await press(lab, 'Debug here');
  await expect(lab.cell(1).getByRole('alert')).toBeVisible();
  await page.keyboard.type('import os\nabs(prices[0]');
  typed.resolve();
  await page.keyboard.type(' - 10)');
  await expect(page.locator('.jp-CodeConsole-promptCell .cm-line')).toHaveText([
    'import os',
    'abs(prices[0] - 10)',
  ]);
  await expect(page.locator('.jp-Notebook .jp-Cell')).toHaveCount(3);
  await press(lab, 'Release');
});

for (const [target, file, source] of [
  ['ratio.py', 'ratio.py', 'def run(zero):\n    secret = 6 * 7\n    1 / zero\nrun(0)'],
  ['job', 'job/30_ratio.py', 'def run(job_input):\n    secret = 6 * 7\n    1 / 0'],
] as const) {
  test(`%debug opens the traceback of ${file}`, async ({ page, lab }) => {
    lab.nbrail('new', 'job', 'job');
    lab.write(file, source);
    const running = lab.command('nbrail:run', { target: `${lab.path}/${target}` });
    await lab.submit();
    await running;
    // The line is sent before the console has its kernel.
    const { promise: sent, resolve: connect } = Promise.withResolvers<void>();
    await page.route(/api\/sessions/, async route => {
      await (route.request().method() === 'POST' ? sent : null);
      await route.fallback();
    });
    await press(lab, 'Debug here');
    await expect(page.locator('.jp-FileEditor:visible')).toContainText('secret = 6 * 7');
    const console = page.locator('.jp-CodeConsole');
    await console.locator('.jp-CodeConsole-promptCell .cm-content').fill('%debug');
    await page.keyboard.press('Shift+Enter');
    connect();
    await console.locator('.jp-Stdin-input').fill('p secret * 1000');
    await page.keyboard.press('Enter');
    await expect(console).toContainText('42000');
    await page.getByRole('tab', { name: /^Run: / }).click();
    await press(lab, 'Release');
    await expect(console).toHaveCount(0);
  });
}

test('it asks before it starts from the top, and a kernel can be released', async ({ lab }) => {
  await runToFailure(lab);
  await lab.cell(0).locator('.cm-content').fill('prices = [5]');
  await press(lab, 'Resume');
  await expect(lab.dialog).toContainText(/sales.*cell 1/i);
  await lab.shoot('question');
  await lab.dialog.getByRole('button', { name: 'Cancel' }).click();

  await lab.menu('Show Runs');
  const row = lab.sidebar.getByRole('listitem').first();
  await expect(row).toContainText('Kernel held');
  await lab.expectAccessible('.nbrail-Sidebar, .nbrail-RunPage-header');
  await lab.shoot('held');
  await row.getByRole('button', { name: 'Release' }).click();
  await expect(row).not.toContainText('Kernel held');
  await press(lab, 'Reproduce');
  await expect(lab.page.getByRole('tab', { name: /sales-run-\w+\.ipynb/ })).toBeVisible();
  await expect(lab.page.locator('.jp-Notebook:visible').last()).toContainText('prices = [3, 4]');
});

test('resume asks before it reuses an untraced step', async ({ lab }) => {
  lab.write('prepare.sh', 'echo x >> count');
  lab.write('report.sh', 'test -e gate');
  lab.write(
    'flow.rail.yaml',
    `steps:
  prepare: {run: prepare.sh, env: {NBRAIL_TRACE: "0"}}
  report: {run: report.sh, needs: prepare}`,
  );
  await lab.open('flow.rail.yaml');
  await lab.menu('Run…');
  await lab.submit();
  await lab.page.locator('.nbrail-Card[data-status="failed"]').click();
  lab.write('gate');
  await lab.page.getByRole('button', { name: 'Resume', exact: true }).click();
  await expect(lab.dialog).toContainText(/could not be traced.*prepare/);
  await lab.shoot('untraced');
  await lab.dialog.getByRole('button', { name: 'Reuse' }).click();
  await expect.poll(() => lab.nbrail('runs', 'list')).toContain('succeeded');
  expect(lab.read('count')).toBe('x\n');
});

test('runs are compared and charted, and a sweep is a table', async ({ page, lab }) => {
  const plot = 'import matplotlib.pyplot as plt\nplt.figure(figsize=(4, 2))\nplt.plot([0, n, 1]);';
  const write = (score: string) =>
    lab.writeNotebook('fit.ipynb', ['n = 1', 'parameters'], plot, `score = ${score}`, GIVE_SCORE);
  write('n * 1.5');
  lab.nbrail('run', 'fit.ipynb', '-p', 'n', '2');
  write('n * 2.5');
  lab.nbrail('run', 'fit.ipynb', '-p', 'n', '3');

  await lab.menu('Show Runs');
  const rows = lab.sidebar.getByRole('listitem');
  await rows.first().getByRole('button', { name: 'Compare' }).click();
  await rows.nth(1).getByText('fit').click();
  const report = page.locator('.nbrail-Report:visible');
  await expect(report.getByRole('region', { name: 'Parameters' })).toHaveText('Parametersn23');
  await expect(report.getByRole('region', { name: 'Returned' })).toContainText('score3.07.5');
  await expect(report).toContainText('-score = n * 1.5+score = n * 2.5');
  await expect(report.locator('img')).toHaveCount(2);
  await lab.expectAccessible('.nbrail-Comparison-row:not(:has(img))');
  await lab.shoot('compare');

  await rows.first().getByText('fit').click();
  await press(lab, 'History');
  await expect(report.getByRole('figure', { name: /score/ }).getByRole('button')).toHaveCount(2);
  await lab.expectAccessible('.nbrail-History');
  await lab.shoot('history');

  lab.nbrail('run', 'fit.ipynb', '--each', 'n', '4,10,-1');
  await expect(rows.first()).toContainText('3/3');
  await rows.first().getByText('fit').click();
  await press(lab, 'Table');
  await press(lab, 'score');
  await expect(lab.runPage.locator('td:last-child')).toHaveText(['-2.5', '10', '25']);
  await lab.expectAccessible('.nbrail-Results');
  await lab.shoot('table');
  const download = page.waitForEvent('download');
  await press(lab, 'Export CSV');
  const lines = readFileSync(await (await download).path(), 'utf8').split('\r\n');
  expect(lines[1]).toMatch(/,succeeded,-1,-2\.5$/);
});
