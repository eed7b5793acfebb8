import { PageConfig } from '@jupyterlab/coreutils';
import { expect, it } from 'vitest';

import { fieldsOf, hostNotices, settingsOf } from './fields';

const request = { target: 'job.ipynb' };

it('sends only the chosen trigger', () => {
  const settings = settingsOf({ ...fieldsOf(), trigger: 'files', files: ' in/*.csv ' }, request);
  expect([settings.cron, settings.files]).toEqual([undefined, 'in/*.csv']);
});

it('reads variables and numbers as people type them', () => {
  const typed = { variables: 'A = b=c\r\n\r\nD=', slowMinutes: ' 1.5', keepRuns: ' ' };
  expect(settingsOf({ ...fieldsOf(), ...typed }, request)).toMatchObject({
    env: { A: 'b=c', D: '' },
    notify: { slow_after: 90 },
    keep_runs: null,
  });
  expect(() => settingsOf({ ...fieldsOf(), keepRuns: '1O' }, request)).toThrow('above zero');
  expect(() => settingsOf({ ...fieldsOf(), variables: 'A' }, request)).toThrow('NAME=value');
});

it('warns of culling under JupyterHub alone', () => {
  expect(hostNotices()).toEqual([]);
  PageConfig.setOption('hubPrefix', '/hub/');
  expect(hostNotices()[0]).toContain('culls');
});
