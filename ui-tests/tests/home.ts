/** Each test starts with an empty home. Its path is fixed, since the Jupyter server has read it. */
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';

/** The entries of a home that has held nothing but runs. */
const BASE_ENTRY = /^(claims|frozen|owners|runs|service\.log|store\..*|.*\.key)$/;

function runCli(...commandLine: string[]): string {
  return execFileSync('nbrail', commandLine, { encoding: 'utf8', stdio: 'pipe' });
}

/** Delete the runs, so that the service stays warm. Return false if other state remains. */
function deleteRuns(home: string): boolean {
  const status = JSON.parse(runCli('service', 'status', '--json'));
  if (
    !status.pid ||
    status.active_runs ||
    !readdirSync(home).every(name => BASE_ENTRY.test(name)) ||
    JSON.parse(runCli('schedule', 'list', '--json')).length
  ) {
    return false;
  }
  const runs: { id: string }[] = JSON.parse(runCli('runs', 'list', '--json'));
  if (runs.length) {
    runCli('runs', 'delete', ...runs.map(run => run.id));
  }
  return ['runs', 'frozen'].every(name => !readdirSync(join(home, name)).length);
}

export function resetHome(): void {
  const home = process.env.NBRAIL_HOME!;
  if (existsSync(home) && !deleteRuns(home)) {
    runCli('service', 'stop', '--force');
    rmSync(home, { recursive: true });
  }
}
