import { test } from './canvas';
import { expect } from './lab';

const FILE = 'flow.rail.yaml';
const TEXT = `steps:
  first:
    run: first.sh
    inputs: []
  fit:
    run: fit.ipynb
    needs: [first]
`;

test.beforeEach(async ({ lab, canvas }) => {
  lab.write('first.sh', 'echo x >> ran');
  lab.writeNotebook('fit.ipynb', ['n = 0', 'parameters'], 'double = 2 * n');
  await canvas.open(FILE, TEXT);
  await canvas.box('fit').click();
});

test("a step's fields reach the file and the run", async ({ lab, canvas }) => {
  await canvas.field('File dependencies', 'File, folder or pattern 1').fill('first.sh');
  await canvas.panel.getByLabel('Include subfolders').check();
  await canvas.field('Returned values', 'Variable 1').fill('double');
  for (const section of ['When it runs', 'Retries and time limits', 'Kernel and resources']) {
    await canvas.panel.getByText(section).click();
  }
  await canvas.field('For each', 'Parameter 1').fill('n');
  await canvas.field('For each', 'Values 1').fill('[1, 2, 3]');
  const typed = {
    Condition: '{{ n < 3 }}',
    Timeout: '10m',
    Kernel: 'python3',
    Image: 'python:3.12',
    CPU: '0.5',
    Memory: '200MB',
    GPU: '1',
  };
  for (const [label, text] of Object.entries(typed)) {
    await canvas.panel.getByLabel(label, { exact: true }).fill(text);
  }
  const saved = (await canvas.saved(FILE)).replace(/["']/g, '');
  for (const line of [
    'inputs: [first.sh]',
    'include_subfolders: true',
    'if: {{ n < 3 }}',
    'timeout: 10m',
    'kernel: python3',
    'image: python:3.12',
    'cpu: 0.5',
    'memory: 200MB',
    'gpu: 1',
  ]) {
    expect(saved).toContain(`\n    ${line}\n`);
  }

  await canvas.run('Run From Here');
  await expect(canvas.status).toHaveText('Succeeded');
  const { steps } = JSON.parse(lab.nbrail('runs', 'show', '--json'));
  const returned = steps.flatMap(
    ({ returns }: { returns: { double?: number } }) => returns.double ?? [],
  );
  expect(returned).toEqual([2, 4]);
  expect(() => lab.read('ran')).toThrow();

  await canvas.run('Run All');
  await expect(canvas.box('first')).toContainText('Succeeded');
  await expect(canvas.status).toHaveText('Succeeded');
  await canvas.button('Run…').click();
  await lab.dialog.getByLabel('Run only what changed').check();
  await lab.shoot('pipeline-dialog');
  await lab.submit();
  await expect(canvas.box('first')).toContainText('Reused');
});

test('typed parameter values reach the file with their types', async ({ lab, canvas }) => {
  lab.writeNotebook('typed.ipynb', [
    "verbose = True\nrate = 1.0\nzip = 'a'\ncolumns = limit = None",
    'parameters',
  ]);
  const file = 'typed.rail.yaml';
  await canvas.open(
    file,
    "params:\n  version: '1.1'\n  scale: 2.0\n  id: 9007199254740993\nsteps:\n  typed: typed.ipynb\n",
  );
  await expect(canvas.field('Parameters', 'Default 2')).toHaveValue('2.0');
  await canvas.field('Parameters', 'Default 1').fill('1.20');
  await canvas.field('Parameters', 'Default 2').fill('3');
  expect(await canvas.saved(file)).toContain(
    "version: '1.20'\n  scale: 3.0\n  id: 9007199254740993\n",
  );
  await expect(canvas.field('Parameters', 'Default 1')).toHaveValue('"1.20"');
  await lab.shoot('typed-defaults');

  await canvas.box('typed').click();
  const typed = { verbose: 'False', rate: '2', zip: '007', columns: "['x', None]", limit: 'None' };
  for (const [name, text] of Object.entries(typed)) {
    await canvas.field('Parameters', name).fill(text);
  }
  expect(await canvas.saved(file)).toContain(
    '{verbose: false, rate: 2.0, zip: "007", columns: [x, null], limit: null}',
  );
  await lab.shoot('typed-values');
});

test('a step is cut into a pipeline in another folder, and the view zooms', async ({
  page,
  lab,
  canvas,
}) => {
  await page.keyboard.press('ControlOrMeta+x');
  expect(await canvas.saved(FILE)).not.toContain('fit');
  lab.nbrail('new', 'job', 'other');
  await canvas.open('other/more.rail.yaml', '');
  await canvas.graph.focus();
  await page.keyboard.press('ControlOrMeta+v');
  expect(await canvas.saved('other/more.rail.yaml')).toContain('run: ../fit.ipynb');

  const width = async () => (await canvas.box('fit').boundingBox())!.width;
  const before = await width();
  await canvas.button('Zoom Out').click();
  await expect.poll(width).toBeLessThan(before);
  await canvas.button('Minimap').click();
  await expect(canvas.root.locator('.react-flow__minimap-node')).toHaveCount(1);
});
