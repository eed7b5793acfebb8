/** Prints the canvas's speed, and asserts none: `BENCHMARK=1 npx playwright test benchmark`. */
import { test } from './canvas';
import { expect, waitFor } from './lab';

test.skip(!process.env.BENCHMARK, 'BENCHMARK is not set.');

const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1]!;

/** Columns of 20 steps, each needing two of the column before. */
function grid(count: number, placed: boolean): string {
  const numbers = Array.from({ length: count }, (_, number) => number);
  const needs = (n: number) => (n < 20 ? '' : `s${n - 20}, s${n - 20 + (n % 20 ? -1 : 1)}`);
  const steps = numbers.map(n => `  s${n}:\n    run: step.py\n    needs: [${needs(n)}]\n`);
  const places = numbers.map(
    n => `    s${n}: {x: ${272 * Math.floor(n / 20)}, y: ${88 * (n % 20)}}\n`,
  );
  return `steps:\n${steps.join('')}${placed ? `layout:\n  steps:\n${places.join('')}` : ''}`;
}

test('500 steps open, and are dragged', async ({ page, lab, canvas }) => {
  lab.write('step.py');
  lab.nbrail('runs', 'list'); // Starts the service.
  for (const [name, placed] of [
    ['first', true],
    ['unplaced', false],
    ['placed', true],
  ] as const) {
    lab.write(`${name}.rail.yaml`, grid(500, placed));
    await lab.command('application:close-all');
    const milliseconds = await page.evaluate(async path => {
      const start = performance.now();
      void window.jupyterapp.commands.execute('docmanager:open', { path });
      while (document.querySelectorAll('.react-flow__edge').length < 960) {
        await new Promise(requestAnimationFrame);
      }
      await new Promise(requestAnimationFrame);
      return performance.now() - start;
    }, `${lab.path}/${name}.rail.yaml`);
    console.log(`Open 500 steps and 960 links, ${name}: ${Math.round(milliseconds)} ms`);
    await expect(canvas.root.locator('.react-flow__node')).toHaveCount(500);
  }

  for (const view of ['all in sight', 'zoomed in']) {
    const { x, y } = await canvas.point(canvas.box('s250'));
    await canvas.carry(canvas.box('s250'), { x: x + 6, y: y + 6 });
    // One move for each frame, from inside the page: the test's own round trips would set the pace.
    const perSecond = await page.evaluate(
      async ([x, y]) => {
        const [start, frames] = [performance.now(), 120];
        for (let frame = 0; frame < frames; frame++) {
          const at = {
            clientX: x! + frame / 2,
            clientY: y! + frame / 4,
            bubbles: true,
            buttons: 1,
            view: window,
          };
          const box = document.querySelector('.react-flow__node.dragging')!;
          box.dispatchEvent(
            new PointerEvent('pointermove', {
              ...at,
              pointerId: 1,
              isPrimary: true,
              pointerType: 'mouse',
            }),
          );
          box.dispatchEvent(new MouseEvent('mousemove', at));
          await new Promise(requestAnimationFrame);
        }
        return (1000 * frames) / (performance.now() - start);
      },
      [x, y],
    );
    expect((await canvas.point(canvas.box('s250'))).x).toBeGreaterThan(x + 40);
    await page.mouse.up();
    console.log(`Drag among 500 steps, ${view}: ${Math.round(perSecond)} frames a second`);
    await canvas.saved('placed.rail.yaml');
    await canvas.button('Find…').click();
    await page.keyboard.type('s250\n');
  }
});

test('a finished cell shows on its step', async ({ page, lab, canvas }) => {
  const cells = Array.from(
    { length: 10 },
    () => "time.sleep(0.4)\nprint(time.time(), file=open('times', 'a'))",
  );
  lab.writeNotebook('job.ipynb', waitFor('go'), ...cells, waitFor('never'));
  await canvas.open('flow.rail.yaml', 'steps:\n  job: {run: job.ipynb}\n');
  await canvas.run('Run All');
  await expect(canvas.box('job')).toContainText('0 of 12 cells');
  const watching = page.evaluate(async count => {
    const times = [];
    while (times.length < count) {
      await new Promise(requestAnimationFrame);
      if (
        Number(document.querySelector('.nbrail-Card .nbrail-Progress')?.ariaValueNow) >
        times.length + 1
      ) {
        times.push(Date.now());
      }
    }
    return times;
  }, cells.length);
  lab.write('go');
  const shown = await watching;
  const delays = lab
    .read('times')
    .trim()
    .split('\n')
    .map((ended, cell) => Math.round(shown[cell]! - 1000 * Number(ended)));
  console.log(
    `A finished cell shows after: median ${median(delays)} ms, longest ${Math.max(...delays)} ms`,
  );
  await canvas.button('Stop').click();
});

test("1,000 steps scroll on a run's page", async ({ page, lab }) => {
  lab.write('step.sh');
  lab.write(
    'many.rail.yaml',
    `steps:\n  s: {run: step.sh, for_each: {n: [${[...Array(1000).keys()]}]}}\n`,
  );
  const id = lab.nbrail('run', 'many.rail.yaml', '--detach');
  await lab.command('nbrail:open-run', { id });
  await expect(lab.runPage).toContainText('of 1000 steps');
  const scroll = async (list: Element) => {
    const [start, frames] = [performance.now(), 120];
    for (let frame = 0; frame < frames; frame++) {
      list.scrollTop = frame * 200;
      await new Promise(requestAnimationFrame);
    }
    return (1000 * frames) / (performance.now() - start);
  };
  for (const [state, status] of [
    ['while they run', 'Running'],
    ['afterwards', 'Succeeded'],
  ] as const) {
    await expect(lab.runPage.getByRole('status')).toHaveText(status, { timeout: 90_000 });
    const perSecond = await page.locator('.nbrail-StepList').evaluate(scroll);
    console.log(`Scroll 1,000 steps, ${state}: ${Math.round(perSecond)} frames a second`);
  }
});

test('JupyterLab starts with nbrail and without', async ({ page, baseURL }) => {
  test.setTimeout(300_000);
  const tab = await page.context().newPage();
  const url = `${baseURL}/lab/workspaces/start`;
  const times: Record<string, number[]> = { with: [], without: [] };
  for (let round = 0; round < 11; round++) {
    for (const [kind, taken] of Object.entries(times)) {
      const html = await (await tab.request.get(url)).text();
      const body = html.replace(/(?<=id="jupyter-config-data"[^>]*>)[^<]*/, text => {
        const config = JSON.parse(text);
        const kept = ({ name }: { name: string }) => kind === 'with' || name !== 'nbrail';
        return JSON.stringify({
          ...config,
          federated_extensions: config.federated_extensions.filter(kept),
        });
      });
      await tab.route(url, route => route.fulfill({ body, contentType: 'text/html' }), {
        times: 1,
      });
      await tab.goto(url);
      const ready = await tab.waitForFunction(() =>
        window.jupyterapp?.restored.then(() => performance.now()),
      );
      taken.push(await ready.jsonValue());
      expect(await tab.evaluate(() => window.jupyterapp.hasPlugin('nbrail:api'))).toBe(
        kind === 'with',
      );
    }
  }
  await tab.close();
  for (const [kind, taken] of Object.entries(times)) {
    console.log(`Start ${kind} nbrail: ${Math.round(median(taken))} ms`);
  }
});

test('a long list of runs scrolls, and a log of 1 GB opens', async ({ page, lab }) => {
  test.setTimeout(300_000);
  lab.write('quick.sh');
  lab.write('many.py', "import nbrail\nfor _ in range(1000): nbrail.run('quick.sh')");
  lab.nbrail('run', 'many.py');
  await lab.menu('Show Runs');
  while ((await lab.sidebar.getByRole('listitem').count()) < 1000) {
    await lab.sidebar.getByRole('button', { name: 'Show older runs' }).click();
  }
  const perSecond = await lab.sidebar.locator('.nbrail-Sidebar-runs').evaluate(async list => {
    const [start, frames] = [performance.now(), 180];
    for (let frame = 0; frame < frames; frame++) {
      list.scrollTop = frame * 100;
      await new Promise(requestAnimationFrame);
    }
    return (1000 * frames) / (performance.now() - start);
  });
  console.log(`Scroll 1,000 runs in the sidebar: ${Math.round(perSecond)} frames a second`);

  lab.write('loud.sh', "yes 'A line of a long log' | head -c 1000000000; echo THE END");
  const { id } = JSON.parse(lab.nbrail('run', 'loud.sh', '--json'));
  const milliseconds = await page.evaluate(async id => {
    const start = performance.now();
    void window.jupyterapp.commands.execute('nbrail:open-run', { id });
    while (!document.querySelector('.nbrail-Log')?.textContent?.includes('THE END')) {
      await new Promise(requestAnimationFrame);
    }
    return performance.now() - start;
  }, id);
  console.log(`Open a log of 1 GB at its end: ${Math.round(milliseconds)} ms`);
  lab.nbrail('runs', 'delete', id);
});
