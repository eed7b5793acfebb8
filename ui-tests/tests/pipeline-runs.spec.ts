import { test } from './canvas';
import { expect, waitFor } from './lab';

const FILE = 'flow.rail.yaml';
const PLOT =
  'from IPython.display import SVG\nSVG(\'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>\')';

test('a fan-out is watched through a reload, a failure leads to its cell, and earlier runs stay', async ({
  page,
  lab,
  canvas,
}) => {
  lab.writeNotebook(
    'train.ipynb',
    ['n = 0', 'parameters'],
    PLOT,
    `score = n * 10\nif n == 3:\n ${waitFor('go').replace('\n', '\n ')}`,
  );
  lab.writeNotebook('report.ipynb', "print('reporting')", "{}['best']");
  await canvas.open(
    FILE,
    `steps:
  train: {run: train.ipynb, for_each: {n: [1, 2, 3]}, returns: [score]}
  report: {run: report.ipynb, needs: [train], retries: 1, retry_delay: 0.01}
`,
  );
  const remembered = page.waitForResponse(
    response => response.request().postData()?.includes('nbrail-canvas:') ?? false,
  );
  await canvas.run('Run All');
  await expect(canvas.box('train')).toContainText('2 of 3');
  await remembered;
  await page.reload();
  await expect(canvas.box('train')).toContainText('2 of 3');
  await expect(canvas.box('train').getByRole('progressbar')).toBeVisible();
  await expect(page.locator('.nbrail-StatusButton')).toContainText('2/4');
  await canvas.box('train').click();
  await canvas.panel.getByRole('option', { name: /train\[2\]/ }).click();
  await expect(canvas.panel.getByLabel('Returned values')).toHaveText('score = 20');
  await expect(canvas.panel.getByRole('img', { name: 'Plot 1' })).toHaveJSProperty(
    'naturalWidth',
    9,
  );

  lab.write('go');
  await expect(canvas.box('report')).toContainText("Failed · attempt 2 · KeyError: 'best'");
  await canvas.button('Timeline').click();
  await expect(canvas.root.getByRole('option', { name: /critical/ })).toContainText([
    /train\[3\]/,
    /report/,
  ]);
  await canvas.root.getByRole('option', { name: /report.*critical/ }).click();
  await lab.expectAccessible('.nbrail-Canvas');
  await canvas.button('Go to cell 2').click();
  await expect(lab.cell(1).getByRole('alert')).toContainText('KeyError');

  await lab.cell(1).locator('.cm-content').fill('"mended"');
  await lab.open(FILE);
  await page.keyboard.press('Shift+Enter');
  await expect(canvas.box('report')).toContainText('Succeeded');
  await canvas.box('report').click();
  await page.keyboard.press('Delete');
  await canvas.box('train').click({ button: 'right' });
  await canvas.choose('Run Up to Here');
  await expect(canvas.root.locator('.nbrail-Drawer')).toContainText(/Succeeded3 of 3/);
  await canvas.root.getByLabel('Run to show').selectOption({ index: 3 });
  await expect(canvas.box('report')).toContainText('Failed');
  await expect(canvas.button('Add step')).toBeDisabled();
  await canvas.button('Back to editing').click();
  await expect(canvas.box('report')).toHaveCount(0);
});

test('lineage suggests a link, a change marks steps out of date, and a run can be stopped', async ({
  page,
  lab,
  canvas,
}) => {
  lab.write('make.py', "open('made.txt', 'w').close()");
  lab.write('use.py', `${waitFor('made.txt')}\nopen('made.txt').read()`);
  await canvas.open(FILE, 'steps:\n  make: {run: make.py}\n  use: {run: use.py}\n');
  await canvas.run('Run All');
  await expect(canvas.status).toHaveText('Failed');
  await page.theme.setDarkTheme();
  await canvas.button(/^Problems/).click();
  await lab.expectAccessible('.nbrail-Canvas');
  await canvas.graph.getByRole('button', { name: 'Add link' }).click();
  await expect(canvas.links).toHaveCount(1);
  await canvas.box('make').click();
  await canvas.button('Properties').click();
  await canvas.button('Add made.txt').click();
  await canvas.run('Run All');
  await expect(canvas.status).toHaveText('Succeeded');
  expect(lab.read(FILE)).toBe(
    'steps:\n  make: {run: make.py, outputs: [made.txt]}\n  use: {run: use.py, needs: [make]}\n',
  );

  lab.write('use.py', waitFor('never'));
  await lab.command('launcher:create');
  await lab.open(FILE);
  await expect(canvas.box('use')).toContainText(/Out of date\. \w+/);
  await expect(canvas.box('make')).not.toContainText('Out of date');
  await lab.expectAccessible('.nbrail-Canvas');
  await canvas.box('use').click();
  await canvas.run('Run Selection');
  await expect(canvas.box('use')).toContainText('Running');
  await canvas.button('Stop').click();
  await expect(canvas.box('use')).toContainText('Stopped');
  await expect(page.locator('.nbrail-RunPage')).toHaveCount(0);
});

test("the Run dialog sweeps a notebook and runs a script, and a run's page shows each step", async ({
  page,
  lab,
  canvas,
}) => {
  lab.writeNotebook(
    'share.ipynb',
    ['n = 1', 'parameters'],
    "print('with', n)",
    '6 / n',
    '6 / (n - 2)',
  );
  await lab.open('share.ipynb');
  await lab.menu('Run…');
  await lab.dialog.getByLabel('Sweep').selectOption('n');
  await lab.dialog.getByLabel('n', { exact: true }).fill('0, 1, 2');
  await lab.submit();
  await expect(lab.runPage.getByRole('status')).toHaveText('Failed');
  await expect(lab.runPage).toContainText('1 of 3 steps');
  const steps = lab.runPage.getByRole('listbox', { name: 'Steps' });
  await expect(steps.getByRole('option')).toHaveText([
    /\[0\]Failed · Zero/,
    /\[1\]/,
    /\[2\]Failed/,
  ]);
  await steps.press('End');
  await expect(lab.runPage.getByLabel('Log', { exact: true })).toContainText('with 2');
  await lab.runPage.getByRole('button', { name: 'Summary' }).click();
  await lab.expectAccessible('.nbrail-RunPage');
  await lab.runPage.getByRole('button', { name: 'Go to cell 4' }).click();
  await expect(lab.cell(3)).toHaveClass(/jp-mod-active/);

  lab.write('hello.sh', 'echo hello from the shell');
  await page.filebrowser.refresh();
  await page.locator('.jp-DirListing-item', { hasText: 'hello.sh' }).click({ button: 'right' });
  await canvas.choose('Run as Job…');
  await lab.submit();
  const scriptPage = lab.runPage.filter({ hasText: 'hello.sh' });
  await expect(scriptPage.getByLabel('Log', { exact: true })).toContainText('hello from the shell');
  await lab.menu('Show Runs');
  await expect(lab.sidebar.getByRole('listitem').nth(1)).toContainText('1/3 steps');
  await lab.expectAccessible('.nbrail-Sidebar');
});

test('a run saves the open steps of included pipelines, and keeps long numbers', async ({
  lab,
  canvas,
}) => {
  lab.writeNotebook('inner.ipynb', 'id = 1');
  lab.write('inner.rail.yaml', 'steps:\n  leaf: {run: inner.ipynb, returns: [id]}\n');
  await lab.open('inner.ipynb');
  await expect(lab.cell(0)).toContainText('id = 1');
  await lab.cell(0).locator('.cm-content').fill('id = 9007199254740993');
  await canvas.open(FILE, 'steps:\n  part: {run: inner.rail.yaml}\n');
  await canvas.run('Run All');
  await expect(canvas.status).toHaveText('Succeeded');
  await canvas.box('part').click();
  await expect(canvas.panel.getByLabel('Returned values')).toHaveText('id = 9007199254740993');
});
