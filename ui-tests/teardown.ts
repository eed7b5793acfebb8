import { execSync } from 'node:child_process';
import { rmSync } from 'node:fs';

export default function teardown(): void {
  execSync('nbrail service stop --force');
  process.on('exit', () => rmSync(process.env.UI_TEST_SCRATCH!, { recursive: true, force: true }));
}
