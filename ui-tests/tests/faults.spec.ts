import { test } from './canvas';
import { expect, waitFor } from './lab';

const OFFLINE_SECONDS = process.env.NBRAIL_TEST_SLOW ? 60 : 2;

test('the page catches up after the browser has been offline', async ({ page, lab }) => {
  // Going offline leaves open sockets alone, so they are cut here as a lost network would.
  const sockets: { close(options: { code: number }): Promise<void> }[] = [];
  let offline = false;
  await page.routeWebSocket(/nbrail\/api/, socket => {
    if (offline) {
      return socket.close({ code: 4000 });
    }
    socket.connectToServer();
    sockets.push(socket);
  });
  await page.reload();
  lab.writeNotebook('job.ipynb', "print('before')", waitFor('go'), "print('meanwhile')");
  await lab.menu('Show Runs');
  await lab.command('nbrail:open-run', { id: lab.nbrail('run', 'job.ipynb', '--detach') });
  const log = lab.runPage.locator('.nbrail-Log');
  await expect(log).toContainText('before');

  offline = true;
  await page.context().setOffline(true);
  await Promise.all(sockets.map(socket => socket.close({ code: 4000 })));
  await expect(lab.runPage).toContainText('Reconnecting');
  lab.write('go');
  lab.nbrail('run', 'job.ipynb', '--name', 'from the shell');
  await page.waitForTimeout(OFFLINE_SECONDS * 1000);
  offline = false;
  await page.context().setOffline(false);

  await expect(lab.runPage.getByRole('status')).toHaveText('Succeeded');
  await expect(log).toHaveText(/^[^b]*before[^b]*meanwhile\s*$/);
  await expect(lab.sidebar.getByRole('listitem').first()).toContainText('from the shell');
  await expect(lab.sidebar.getByRole('alert')).toHaveCount(0);
  await page.close(); // Its sockets stay routed.
});

test('names, labels, comments, logs and errors stay text', async ({ page, lab, canvas }) => {
  const markup = '<img src=x class=injected>';
  lab.write(`${markup}.py`, `print('${markup}')\nraise KeyError('${markup}')`);
  await canvas.open(
    'flow.rail.yaml',
    JSON.stringify({
      name: markup,
      params: { text: markup },
      steps: { step: { run: `${markup}.py`, label: markup } },
      layout: { comments: { note: { text: markup, x: 0, y: -120 } } },
    }),
  );
  await canvas.run('Run All');
  await expect(canvas.status).toContainText('Failed');
  await canvas.box('step').click();
  await expect(canvas.panel).toContainText(`KeyError: '${markup}'`);
  await lab.menu('Show Runs');
  await lab.sidebar.getByRole('listitem').first().getByText(markup).click();
  await expect(lab.runPage.locator('.nbrail-Log')).toContainText(markup);
  await expect(page.locator('img.injected')).toHaveCount(0);
});
