import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

import { test } from './canvas';
import { expect } from './lab';

const FILE = 'flow.rail.yaml';
const TEXT = `# Written by hand.
steps:
  a:
    run: a.py  # the first
    params: {id: 9007199254740993}
  b:
    run: b.py
    needs: [a]
  c:
    run: c.py
    needs: [b]
`;

test.beforeEach(({ lab }) => ['a.py', 'b.py', 'c.py'].forEach(name => lab.write(name)));

test('edits are small, and each can be undone', async ({ page, lab, canvas }) => {
  await canvas.open(FILE, TEXT);
  await expect(canvas.links).toHaveCount(2);
  await expect(page.locator('.jp-mod-dirty')).toHaveCount(0);

  await canvas.box('b').click();
  await canvas.panel.getByText('Retries and time limits').click();
  await canvas.panel.getByLabel('Retries', { exact: true }).fill('two');
  await expect(canvas.panel.getByRole('alert')).toHaveText('Give a whole number.');
  await canvas.panel.getByLabel('Retries', { exact: true }).fill('2');
  // The field still has the focus, and the save waits for it.
  expect(await canvas.saved(FILE)).toBe(
    TEXT.replace('needs: [a]\n', 'needs: [a]\n    retries: 2\n'),
  );

  await canvas.panel.getByRole('textbox', { name: 'Name', exact: true }).fill('middle');
  await canvas.panel.getByLabel('Label', { exact: true }).fill('In the middle');
  await canvas.box('middle').click();
  await page.keyboard.press('d');
  await expect(canvas.box('middle')).toContainText('In the middleDisabled');
  await canvas.box('c').click({ modifiers: ['Shift'] });
  await page.keyboard.press('ControlOrMeta+c');
  await page.keyboard.press('ControlOrMeta+v');
  await expect(canvas.links).toHaveCount(3);
  await canvas.drag(canvas.box('c_2'), await canvas.point(canvas.graph, 0.6, 0.8));
  await canvas.box('a').click();
  await page.keyboard.press('Delete');
  await page.keyboard.press('l');
  expect(await canvas.saved(FILE)).toMatch(/c_2:\n {4}run: c.py\n {4}needs: \[middle_2\]/);

  for (let edits = 8; edits > 0; edits--) {
    await page.keyboard.press('ControlOrMeta+z');
  }
  await expect(canvas.button('Undo')).toBeDisabled();
  expect(await canvas.saved(FILE)).toBe(TEXT);
  await canvas.button('Redo').click();
  await expect.poll(() => canvas.saved(FILE)).toContain('retries: 2');

  await page.filebrowser.refresh();
  await page.locator('.jp-DirListing-item', { hasText: 'c.py' }).click();
  await page.keyboard.press('F2');
  await page.keyboard.type('last\n');
  await expect(canvas.box('c').locator('[data-problem]')).toBeVisible();
  await page.locator('.Toastify').getByRole('button', { name: 'Update the step' }).click();
  await expect(canvas.box('c')).toHaveText('clast.py');

  lab.write(FILE, '# Changed elsewhere.\n');
  await canvas.button('Save').click();
  await expect(lab.dialog).toContainText('has changed on disk');
});

test('text and canvas follow each other, and broken text is left alone', async ({
  page,
  canvas,
}) => {
  await canvas.open(FILE, TEXT);
  await canvas.button('Open as Text').click();
  const text = page.locator('.jp-FileEditor .cm-content');
  await text.click();
  await page.keyboard.press('ControlOrMeta+End');
  await page.keyboard.insertText('  d: {run: gone.py, needs: [c]}\n');
  await expect(canvas.links).toHaveCount(3);
  await canvas.button('Problems (1)').click();
  await expect(canvas.root.getByRole('region', { name: 'Problems' })).toContainText('gone.py');
  await canvas.root
    .getByRole('region', { name: 'Problems' })
    .getByRole('button', { name: 'd', exact: true })
    .click();
  await canvas.panel.getByLabel('File', { exact: true }).fill('a.py');
  await page.keyboard.press('Enter');
  await expect(text).toContainText('d: {run: a.py, needs: [c]}');
  await expect(canvas.root).toContainText('No problems');

  await text.click();
  await page.keyboard.press('ControlOrMeta+End');
  await page.keyboard.insertText('  e: [');
  await expect(canvas.root.getByRole('alert').first()).toContainText(
    'The text cannot be read at line',
  );
  await canvas.box('d').click();
  await page.keyboard.press('Delete');
  await expect(canvas.button('Add step')).toBeDisabled();
  expect(await canvas.saved(FILE)).toBe(`${TEXT}  d: {run: a.py, needs: [c]}\n  e: [`);
});

test('groups collapse and come apart, and steps are added and found by keyboard', async ({
  page,
  lab,
  canvas,
}) => {
  await canvas.open(FILE, TEXT);
  await canvas.box('a').click();
  await canvas.box('b').click({ modifiers: ['Shift'] });
  await canvas.button('Group').first().click();
  await canvas.panel.getByLabel('Label').fill('Prepare');
  await page.keyboard.press('Enter');
  await lab.expectAccessible('.nbrail-Canvas');
  await canvas.button('Collapse Prepare').click();
  await expect(canvas.box('a')).toHaveCount(0);
  await expect(canvas.box('group')).toHaveText('Prepare2 steps');
  await expect(canvas.links).toHaveCount(1);
  expect(await canvas.saved(FILE)).toMatch(/label: Prepare.*collapsed: true/);

  await canvas.graph.focus();
  await page.keyboard.press('a');
  await page.keyboard.type('c.p');
  await expect(canvas.graph.getByRole('option').first()).toHaveText('c.py');
  await lab.expectAccessible('.nbrail-Canvas');
  await page.keyboard.press('Enter');
  await canvas.link('group', 'c_2');
  expect(await canvas.saved(FILE)).toMatch(/c_2:\n {4}run: c.py\n {4}needs: \[b\]/);

  await canvas.graph.focus();
  await page.keyboard.press('ControlOrMeta+f');
  await page.keyboard.type('prep\n');
  await page.keyboard.press('Shift+G');
  await expect(canvas.links).toHaveCount(3);
  expect(await canvas.saved(FILE)).not.toContain('group');
});

test('an Elyra file is edited in its own terms, by mouse and by keyboard', async ({
  page,
  lab,
  canvas,
}) => {
  lab.write(FILE, TEXT.replace(/ +params.*\n/, ''));
  lab.nbrail('convert', FILE, 'flow.pipeline');
  await canvas.open('flow.pipeline', lab.read('flow.pipeline'));
  const saved = async () => JSON.parse(await canvas.saved('flow.pipeline')).pipelines[0];
  const before = await saved();
  const step = (name: string) => canvas.root.getByRole('group', { name, exact: true });

  await step('b').click();
  await page.keyboard.press('ArrowDown');
  await canvas.panel.getByText('Advanced').click();
  await canvas.field('Pod labels', 'Key 1').fill('team');
  await canvas.field('Pod labels', 'Value 1').fill('data');
  await canvas.button('Add Comment').click();
  await page.keyboard.type('Mind this');
  await page.keyboard.press('Escape');
  const note = canvas.root.locator('.react-flow__node-comment');
  await canvas.drag(note.locator('.react-flow__resize-control'), await canvas.point(note, 1.5, 1));
  const { nodes, app_data } = await saved();
  expect([nodes[0], nodes[2]]).toEqual([before.nodes[0], before.nodes[2]]);
  expect(nodes[1].app_data.ui_data.y_pos).toBeGreaterThan(before.nodes[1].app_data.ui_data.y_pos);
  expect(nodes[1].app_data.component_parameters.kubernetes_pod_labels).toEqual([
    { key: 'team', value: 'data' },
  ]);
  const [comment] = app_data.ui_data.comments;
  expect(comment).toMatchObject({
    content: 'Mind this',
    associated_id_refs: [{ node_ref: nodes[1].id }],
  });
  expect(comment.width).toBeGreaterThan(200);

  await canvas.links.first().press('Enter');
  await page.keyboard.press('Delete');
  await expect(canvas.links).toHaveCount(1);
  const [corner, opposite] = [
    await canvas.point(canvas.graph, 0.01, 0.02),
    await canvas.point(canvas.graph, 0.99, 0.8),
  ];
  await page.keyboard.press('f');
  await page.keyboard.down('Shift');
  await page.mouse.move(corner.x, corner.y);
  await page.mouse.down();
  await page.mouse.move(opposite.x, opposite.y, { steps: 4 });
  await page.mouse.up();
  await page.keyboard.up('Shift');
  await expect(canvas.panel).toContainText('4 items selected');
  await page.keyboard.press('g');
  expect((await saved()).nodes.map(({ type }: { type: string }) => type)).toEqual(['super_node']);
});

test('the main menus start a pipeline and undo in it, and a lost ending is offered back', async ({
  page,
  lab,
  canvas,
}) => {
  await page.filebrowser.refresh();
  await expect(page.locator('.jp-DirListing-item', { hasText: 'a.py' })).toBeVisible();
  await lab.menu('New Pipeline');
  await expect(canvas.panel).toBeVisible();
  await page.menu.clickMenuItem('File>New>Pipeline');
  await expect(page.locator('.lm-TabBar-tab', { hasText: 'untitled1.rail.yaml' })).toBeVisible();
  await canvas.field('Parameters', 'Name 1').fill('years');
  await canvas.field('Parameters', 'Default 1').fill('[2013, 2014]');
  await page.keyboard.press('Enter');
  await expect(canvas.button('Undo')).toBeEnabled();
  await page.menu.clickMenuItem('Edit>Undo');
  await expect(canvas.field('Parameters', 'Name 1')).toHaveValue('');
  await page.menu.clickMenuItem('Edit>Redo');
  await expect(canvas.field('Parameters', 'Name 1')).toHaveValue('years');

  await page.menu.clickMenuItem('File>Rename Pipeline…');
  await lab.dialog.getByRole('textbox').fill('mine.yaml');
  await page.keyboard.press('Enter');
  await page.locator('.Toastify').getByRole('button', { name: 'Rename to mine.rail.yaml' }).click();
  await expect(page.locator('.lm-TabBar-tab', { hasText: 'mine.rail.yaml' })).toBeVisible();
  expect(await canvas.saved('mine.rail.yaml')).toContain('years: [2013, 2014]');
});

test("every one of Elyra's sample files opens, and stays as it is", async ({
  page,
  lab,
  canvas,
}) => {
  const folder = join(__dirname, '../../../shared/cases/elyra');
  test.skip(!existsSync(folder), 'The samples in ../shared/cases/elyra are not here.');
  const expected: Record<string, { execution_nodes: number }> = JSON.parse(
    readFileSync(join(folder, 'expected.json'), 'utf8'),
  );
  expect(Object.keys(expected).length).toBeGreaterThan(30);
  for (const [name, { execution_nodes }] of Object.entries(expected)) {
    await test.step(name, async () => {
      const text = readFileSync(join(folder, name), 'utf8');
      await canvas.open(name, text);
      await expect(canvas.root.locator('.react-flow__node').first()).toBeVisible();
      await expect(page.locator('.jp-mod-dirty')).toHaveCount(0);
      const collapsed = canvas.button(/^Expand /);
      const hasGroups = (await collapsed.count()) > 0;
      while (await collapsed.count()) {
        await collapsed.first().press('Enter');
      }
      await expect(canvas.root.locator('.react-flow__node-step')).toHaveCount(execution_nodes);
      await lab.command('application:close');
      if (hasGroups) {
        await lab.dialog.getByRole('button', { name: /Discard/ }).click();
      }
      await expect(canvas.root).toHaveCount(0);
      expect(lab.read(name)).toBe(text);
    });
  }
});
