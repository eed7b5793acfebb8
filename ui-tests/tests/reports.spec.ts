/** An HTML report, opened from another directory in a browser without a network. */
import { expect, test } from '@playwright/test';
import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';

const SVG =
  '<svg xmlns="http://www.w3.org/2000/svg" width="30" height="30"><circle r="30" fill="red"/></svg>';
const MARKDOWN = [
  String.raw`$\mathbb{R}^2$ $\boldsymbol{x} \cancel{y} \ce{H2O}$`,
  '```mermaid\ngraph LR\n  Extract --> Load\n```',
  '![attached](attachment:my%20dot.svg) ![relative](dot.svg) ![missing](attachment:gone.png)',
].join('\n\n');
const CODE = [
  'import plotly.graph_objects as go\nfigure = go.Figure(go.Bar(y=[1, 2]), {"title": "</script>Sales"})\nfigure',
  'import altair as alt\nchart = alt.Chart(alt.Data(values=[{"a": 1}])).mark_bar().encode(x="a:Q")\nchart',
  'alt.renderers.enable("mimetype")\nchart',
  'from bokeh.plotting import figure as plot, output_notebook, show\noutput_notebook()\np = plot(height=150)\np.line([1, 2], [3, 4])\nshow(p)',
  'import ipywidgets as w\nout = w.Output()\nwith out: display(figure)\nw.VBox([w.IntSlider(7), w.Label("$z^2$"), w.Button(icon="check"), out])',
];

test('report renders charts, widgets, math, diagrams and images offline', async ({
  page,
}, info) => {
  const directory = info.outputPath('project');
  mkdirSync(directory, { recursive: true });
  const attachments = { 'my dot.svg': { 'image/svg+xml': btoa(SVG) } };
  const cells = [
    { cell_type: 'markdown', source: MARKDOWN, attachments },
    ...CODE.map(source => ({ cell_type: 'code', source })),
  ];
  writeFileSync(join(directory, 'a.ipynb'), JSON.stringify({ cells, nbformat: 4 }));
  writeFileSync(join(directory, 'dot.svg'), SVG);
  execFileSync('nbrail', ['run', 'a.ipynb', '-o', '../report.html'], {
    cwd: directory,
    env: { ...process.env, NBRAIL_HOME: join(directory, 'home'), NBRAIL_SERVICE: '0' },
    stdio: 'pipe',
  });
  rmSync(directory, { recursive: true });

  const errors: string[] = [];
  page.on('pageerror', error => errors.push(error.message));
  await page.goto(pathToFileURL(info.outputPath('report.html')).href);
  await expect(page.locator('.gtitle')).toHaveText(['</script>Sales', '</script>Sales']);
  await expect(page.locator('nbrail-chart .vega-embed .marks').first()).toBeVisible();
  await expect(page.locator('.jp-RenderedHTML > div > .vega-embed .marks').first()).toBeVisible();
  await expect(page.locator('.bk-Figure canvas').first()).toBeVisible();
  await expect(page.locator('.widget-readout')).toHaveText('7');
  await expect(page.locator('mjx-container')).toHaveCount(3);
  await expect(page.locator('[data-mml-node=merror]')).toHaveCount(0);
  await expect(page.locator('.mermaid .node')).toHaveText(['Extract', 'Load']);
  for (const name of ['attached', 'relative']) {
    await expect(page.getByAltText(name)).toHaveJSProperty('naturalWidth', 30);
  }
  expect(errors).toEqual([]);
});
