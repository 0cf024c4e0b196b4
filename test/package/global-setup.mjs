import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** `APPS_DIR` keeps the installed apps for the next run, and `TARBALL` names a package that is already built. */
export default function pack() {
  const dir = (process.env.PACKAGE_TEST_DIR = process.env.APPS_DIR ?? mkdtempSync(join(tmpdir(), 'nacos-nest-apps-')));
  mkdirSync(dir, { recursive: true });
  if (process.env.TARBALL) return;
  const output = execFileSync('npm', ['pack', '--pack-destination', dir], { encoding: 'utf8', stdio: 'pipe' });
  process.env.TARBALL = join(dir, output.trim().split('\n').at(-1));
}
