import { spawn } from 'node:child_process';

import { expect, test, waitFor } from './lab';

// It ends when the test closes its input.
const CLUSTER = `
import sys
from distributed import LocalCluster
where = {'host': '127.0.0.1', 'dashboard_address': '127.0.0.1:0', 'worker_dashboard_address': '127.0.0.1:0'}
with LocalCluster(n_workers=1, threads_per_worker=1, **where) as cluster:
    print(cluster.scheduler_address.replace('tcp', 'dask'), flush=True)
    sys.stdin.read()
`;

test('a runtime is added, tested and run on, and a pipeline is exported', async ({ page, lab }) => {
  const cluster = spawn('python', ['-c', CLUSTER], { stdio: ['pipe', 'pipe', 'ignore'] });
  const address = new Promise<string>(resolve =>
    cluster.stdout.once('data', line => resolve(String(line).trim())),
  );
  try {
    lab.writeNotebook(
      'job.ipynb',
      "print('on its way')",
      waitFor(`${lab.folder}/go`),
      "open('out.txt', 'w').write('home')",
    );
    await lab.menu('Runtimes…');
    await lab.dialog.getByLabel('Name', { exact: true }).fill('cluster');
    await lab.dialog.getByLabel('Address').fill('somewhere');
    await lab.dialog.getByRole('button', { name: 'Save' }).click();
    await expect(lab.dialog.getByRole('alert')).toContainText('must be like dask://HOST:PORT');
    await lab.dialog.getByLabel('Address').fill(await address);
    await lab.dialog.getByRole('button', { name: 'Test connection' }).click();
    await expect(lab.dialog.getByRole('status')).toContainText('Workers: 1', { timeout: 60_000 });
    await lab.expectAccessible('.nbrail-Form');
    await lab.shoot('runtime');
    if (process.env.SCREENSHOTS) {
      await lab.dialog.getByLabel('Engine').selectOption('airflow');
      await lab.shoot('runtime-airflow');
      await lab.dialog.getByLabel('Engine').selectOption('dask');
    }
    await lab.dialog.getByRole('button', { name: 'Save' }).click();
    await expect(lab.dialog).toBeHidden();

    await lab.command('nbrail:show-runs');
    void lab.command('nbrail:run', { target: `${lab.path}/job.ipynb` });
    await lab.dialog.getByLabel('Engine').selectOption('cluster');
    await lab.submit();
    await lab.sidebar.getByRole('button', { name: /job.*cluster/ }).click();
    await expect(
      lab.runPage.locator('.jp-OutputArea-output, .jp-RenderedText').first(),
    ).toContainText('on its way');
    await expect(lab.runPage).toContainText('1 of 3 cells');
    await expect(lab.runPage).toContainText('on cluster');
    await lab.shoot('on-dask');
    lab.write('go');
    await expect(lab.runPage.getByRole('status')).toHaveText('Succeeded');
    expect(lab.read('out.txt')).toBe('home');

    const exportDag = async () => {
      await lab.menu('Export to Airflow or Kubeflow…');
      await lab.dialog.getByLabel('Target').fill(`${lab.path}/job.ipynb`);
      await lab.dialog.getByLabel('Storage').fill(`${lab.folder}/storage`);
      await lab.shoot('export');
      await lab.dialog.getByRole('button', { name: 'Export' }).click();
    };
    await exportDag();
    await expect(page.locator('.jp-FileEditor')).toContainText('Exported by nbrail');
    const dag = lab.read('job_dag.py');
    expect(dag).toContain("dag_id='job'");
    lab.write('job_dag.py', `${dag}# mine`);
    await exportDag();
    await expect(lab.dialog).toContainText('job_dag.py was edited after it was exported');
    await lab.shoot('export-edited');
    await lab.dialog.getByRole('button', { name: 'Cancel' }).click();
    await exportDag();
    await expect(lab.dialog).toContainText('was edited');
    expect(lab.read('job_dag.py')).toBe(`${dag}# mine`);
    await lab.dialog.getByRole('button', { name: 'Replace' }).click();
    await expect.poll(() => lab.read('job_dag.py')).not.toContain('# mine');

    await lab.menu('Runtimes…');
    await lab.dialog.getByRole('button', { name: 'Remove' }).click();
    await lab.dialog.getByRole('button', { name: 'Really remove cluster' }).click();
    await expect(lab.dialog.getByLabel('Name', { exact: true })).toBeVisible();
    expect(lab.nbrail('runtimes', 'list', '--json')).toBe('[]');
  } finally {
    cluster.stdin.end();
  }
});
