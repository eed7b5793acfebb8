import { cpSync, existsSync } from 'node:fs';
import { join } from 'node:path';

import { expect, type Lab, test } from './lab';

const SALES = 'shop/src/shop/pipelines/sales.py';

async function openCanvas(lab: Lab, project: string, name: string) {
  const { page } = lab;
  cpSync(project, join(lab.folder, name), { recursive: true });
  await lab.command('filebrowser:refresh');
  await page.locator('.jp-DirListing-item', { hasText: name }).click({ button: 'right' });
  await page.locator('.lm-Menu').getByText('Open Kedro Canvas').click();
  const canvas = page.locator('.nbrail-KedroCanvas');
  const box = (id: string) => canvas.locator(`.react-flow__node[data-id="${id}"]`);
  await expect(canvas.locator('.nbrail-Card').first()).toBeVisible({ timeout: 60_000 });
  return { canvas, box, panel: canvas.getByRole('region', { name: 'Side panel' }) };
}

test('runs a slice from the canvas, and opens a failed node', async ({ lab, page }) => {
  const fixture = join(__dirname, '../../tests/fixtures/kedro_project');
  const { canvas, box, panel } = await openCanvas(lab, fixture, 'shop');
  const press = (name: string) => canvas.getByRole('button', { name, exact: true }).click();
  await expect(canvas.locator('.nbrail-Band')).toHaveText(['raw', 'clean', 'reporting']);
  await expect(box('dataset:prices')).toContainText('In memory');

  await press('Collapse pricing');
  await expect(box('namespace:pricing')).toContainText('2 nodes');
  await expect(canvas.getByLabel('From pricing to prices')).toHaveCount(1);
  await press('Expand pricing');
  await press('prep');
  await expect(canvas.locator('.nbrail-Card strong')).toHaveText(['tidy', 'count']);
  await press('prep');

  await box('node:pricing.total').click();
  await expect(panel).toContainText('return sum(prices)');
  await lab.shoot('kedro-source');
  await press('Run up to here');
  await expect(canvas.getByRole('status')).toHaveText('Succeeded');
  const passed = canvas.locator('.nbrail-Card[data-status="succeeded"] strong');
  await expect(passed).toHaveText(['tidy', 'scale', 'total']);
  await expect(panel.getByRole('list', { name: 'Phases' })).toContainText('Saving total');
  expect(existsSync(join(lab.folder, 'shop/data/reports'))).toBe(false);
  await box('dataset:items').click();
  await press('Preview as pandas');
  await expect(panel.getByRole('row').last()).toHaveText('oats5');
  await lab.shoot('kedro-preview');
  await lab.expectAccessible('.nbrail-KedroCanvas');

  // A change that leaves the graph as it is still marks the nodes that it affects.
  const ordersPath = 'shop/data/orders.json';
  const orders = lab.read(ordersPath);
  const tidyMark = box('node:tidy').getByTitle(/Out of date. The input data.orders.json changed/);
  lab.write(ordersPath, orders.replace('tea', 'rye'));
  await expect(tidyMark).toBeVisible();
  await lab.shoot('kedro-out-of-date');
  lab.write(ordersPath, orders);
  await expect(tidyMark).toBeHidden();

  // The graph follows the code, and outlasts a slip in it.
  const source = lab.read(SALES);
  lab.write(SALES, `${source}\n)`);
  await expect(canvas.getByRole('alert')).toContainText('SyntaxError');
  lab.write(SALES, source.replace('sum(prices)', 'sum(prices) + 1'));
  await expect(box('node:pricing.total').getByTitle(/Out of date. The code changed/)).toBeVisible();

  await press('Run…');
  await lab.dialog.getByLabel('limit').fill('15');
  await lab.shoot('kedro-dialog');
  await lab.submit();
  await expect(box('node:describe')).toContainText('ValueError: 6 over the limit');
  await box('node:describe').click();
  await lab.shoot('kedro-failed');
  await panel.locator('.nbrail-Remedies').getByText('Open as notebook').click();
  await expect(lab.cell(2)).toContainText('excess = total - limit');
  await page.notebook.run();
  await expect(lab.cell(3).locator('.jp-OutputArea')).toContainText('6 over the limit');
  await lab.shoot('kedro-notebook');

  await page.notebook.addCell('code', '%load_node count');
  await page.notebook.runCell(4, true);
  await expect(lab.cell(6)).toContainText('def count(text)');
  await expect(lab.cell(7)).toContainText('result = node.func(text)');
  await page.notebook.setCell(4, 'code', '%run_viz --pipeline preparation');
  await lab.command('notebook:run-cell');
  await expect(canvas.locator('.nbrail-Card strong')).toHaveText(['tidy', 'count']);

  // A dialog at this point would keep JupyterLab from starting.
  const restoring = lab.command('nbrail:restore-kedro-canvas', { target: `${lab.path}/gone` });
  await expect(restoring).rejects.toThrow('is not in a Kedro project');
});

test("gives the score of Kedro's own starter", async ({ lab }) => {
  const starter = process.env.NBRAIL_TEST_SPACEFLIGHTS;
  test.skip(!starter, 'NBRAIL_TEST_SPACEFLIGHTS names no project.');
  const { canvas, box, panel } = await openCanvas(lab, starter!, 'spaceflights');
  await box('node:evaluate_model_node').click({ button: 'right' });
  await lab.page.locator('.lm-Menu').getByText('Run up to here').click();
  await expect(box('node:preprocess_shuttles_node')).toContainText('Loading shuttles');
  await expect(canvas.getByRole('status')).toHaveText('Succeeded', { timeout: 60_000 });
  await expect(panel).toContainText('R^2 of 0.387');
  await lab.shoot('kedro-spaceflights');
});
