/** With the `ide` extra: jupyterlab-git, jupyterlab-lsp and a Python language server. */
import { execFileSync } from 'node:child_process';

import { test } from './canvas';
import { expect } from './lab';

test('outputs that are written back show in Git and can be discarded, and code gets diagnostics', async ({
  page,
  lab,
  canvas,
}) => {
  const git = (...words: string[]) =>
    execFileSync('git', words, { cwd: lab.folder, encoding: 'utf8', stdio: 'pipe' });
  lab.writeNotebook('answer.ipynb', "print('it is', 6 * 7)");
  lab.write('slip.py', 'total = undefined_name\n');
  lab.write('.gitignore', '.ipynb_checkpoints\n');
  await canvas.open(
    'flow.rail.yaml',
    'steps:\n  answer: {run: answer.ipynb}\n  slip: {run: slip.py, disabled: true}\n',
  );
  const before = lab.read('answer.ipynb');
  git('init');
  git('add', '.');
  git('-c', 'user.name=Test', '-c', 'user.email=test@example.invalid', 'commit', '-m', 'Start');

  await canvas.button('Run…').click();
  await lab.dialog.getByLabel('Write outputs back').check();
  await lab.submit();
  await expect(canvas.status).toHaveText('Succeeded');

  await lab.command('filebrowser:go-to-path', { path: '/' });
  await lab.command('filebrowser:go-to-path', { path: `/${lab.path}` });
  await page.sidebar.openTab('jp-git-sessions');
  const changed = page.locator('#jp-git-sessions').getByTitle(/^answer.ipynb/);
  await changed.hover();
  await page.getByTitle('Diff this file').click();
  await expect(page.locator('.nbdime-Widget')).toContainText('it is 42');
  await changed.hover();
  await page.getByTitle('Discard changes', { exact: true }).click();
  await lab.dialog.getByRole('button', { name: 'Discard' }).click();
  // Git removes the file for a moment as it restores it.
  await expect(() => expect(lab.read('answer.ipynb')).toBe(before)).toPass({ timeout: 20_000 });

  await lab.open('flow.rail.yaml');
  await canvas.box('slip').dblclick();
  await expect(page.locator('.jp-FileEditor .cm-lintRange')).toHaveText('undefined_name');
});
