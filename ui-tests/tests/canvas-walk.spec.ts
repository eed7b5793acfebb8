import { test } from './canvas';
import { expect, waitFor } from './lab';

test('a first pipeline, from the Launcher to parallel steps, with the mouse', async ({
  page,
  lab,
  canvas,
}) => {
  lab.writeNotebook(
    'load.ipynb',
    ['rows = 3', 'parameters'],
    "import os\nopen('raw.txt', 'w').write(os.environ['CITY'] * rows)\nprint('loaded', os.environ['CITY'])",
  );
  lab.write('clean.py', "print('cleaning', open('raw.txt').read())");
  // Each waits for the other, so they pass only side by side.
  lab.write('left.py', `open('left', 'w').close()\n${waitFor('right')}`);
  lab.write('right.py', `open('right', 'w').close()\n${waitFor('left')}`);
  await page.goto(`tree/${lab.path}?reset`);
  const file = (name: string) => page.locator('.jp-DirListing-item', { hasText: name });
  const hasCanvasCode = () =>
    page.evaluate(() =>
      [...document.querySelectorAll('style')].some(style =>
        style.textContent?.includes('react-flow'),
      ),
    );
  expect(await hasCanvasCode()).toBe(false);

  await page.locator('.jp-LauncherCard', { hasText: 'Pipeline' }).click();
  await expect(canvas.graph).toContainText('Drag notebooks and scripts here');
  expect(await hasCanvasCode()).toBe(true);
  await lab.expectAccessible('.nbrail-Canvas');
  await page
    .locator('.lm-TabBar-tab', { hasText: 'untitled.rail.yaml' })
    .click({ button: 'right' });
  await canvas.choose('Rename Pipeline…');
  await lab.dialog.getByRole('textbox').fill('first.rail.yaml');
  await lab.dialog.getByRole('button', { name: /Rename/ }).click();
  await expect(file('first.rail.yaml')).toBeVisible();

  await canvas.drag(file('clean.py'), await canvas.point(canvas.graph, 0.5, 0.4));
  await canvas.drag(file('load.ipynb'), await canvas.point(canvas.graph, 0.16, 0.4));
  await canvas.field('Parameters', 'rows').click();
  await page.keyboard.type('2');
  await canvas.button('Add CITY').click();
  await page.keyboard.type('Oslo');
  await canvas.field('Output files', 'File, folder or pattern 1').click();
  await page.keyboard.type('raw.txt');
  await canvas.button('Add Comment').click();
  await page.keyboard.type('Fetches <b>the</b> data');
  await canvas.link('load', 'clean');
  await expect(canvas.links).toHaveCount(1);
  await expect(canvas.box('comment')).toHaveText('Fetches <b>the</b> data');

  await canvas.carry(
    canvas.box('clean').locator('.source'),
    await canvas.point(canvas.box('load')),
  );
  await expect(canvas.graph).toContainText('This would close a cycle');
  await page.mouse.up();
  await expect(canvas.links).toHaveCount(1);

  const dirty = page.locator('.lm-TabBar-tab.jp-mod-dirty');
  await expect(dirty).toHaveCount(1);
  await canvas.button('Save').click();
  await expect(dirty).toHaveCount(0);
  const text = lab.read('first.rail.yaml');
  for (const part of [
    /needs: \[load\]/,
    /rows: 2/,
    /CITY: Oslo/,
    /outputs: \[raw.txt\]/,
    /attached_to: \[load\]/,
  ]) {
    expect(text).toMatch(part);
  }
  await canvas.box('load').click();
  await lab.expectAccessible('.nbrail-Canvas');

  await canvas.button('Run…').click();
  await lab.dialog.getByLabel('Run name').fill('first try');
  await lab.expectAccessible('.nbrail-Form');
  await lab.submit();
  await expect(canvas.status).toHaveText('Succeeded');
  await expect(canvas.panel.getByLabel('Summary')).toContainText('raw.txt');
  await canvas.button('Notebook').click();
  await expect(canvas.panel.locator('.jp-OutputArea')).toHaveText('loaded Oslo');
  await canvas.box('clean').click();
  await expect(canvas.panel.getByLabel('Log', { exact: true })).toContainText('cleaning OsloOslo');

  await file('left.py').click();
  await file('right.py').click({ modifiers: ['ControlOrMeta'] });
  await canvas.drag(file('right.py'), await canvas.point(canvas.graph, 0.83, 0.35));
  await canvas.link('clean', 'left');
  await canvas.link('clean', 'right');
  await canvas.run('Run What Changed');
  await expect(canvas.box('left')).toContainText('Succeeded');
  await expect(canvas.box('right')).toContainText('Succeeded');
  await expect(canvas.box('load')).toContainText('Reused');

  lab.nbrail('new', 'job', 'ingest');
  await lab.command('filebrowser:refresh');
  await canvas.drag(file('ingest'), await canvas.point(canvas.graph, 0.5, 0.8));
  await expect(canvas.box('ingest')).toBeVisible();
  await page.keyboard.press('Delete');
  await expect(canvas.box('ingest')).toHaveCount(0);
  await page.keyboard.press('a');
  await canvas.root.getByRole('option', { name: /^ingest(?!\/)/ }).click();
  expect(await canvas.saved('first.rail.yaml')).toMatch(/run: ingest\b(?!\/)/);

  await canvas.box('clean').dblclick();
  await expect(page.locator('.jp-FileEditor:visible')).toContainText('cleaning');
});
