import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

export interface Assets {
  readonly script: string;
  readonly style: string;
}

let bundling: Promise<Assets> | undefined;

/** Bundles the page from its sources. In the package, the build replaces this module with the finished bundle. */
export function loadAssets(): Promise<Assets> {
  const bundler = fileURLToPath(new URL('../../../scripts/bundle-console.mjs', import.meta.url));
  bundling ??= promisify(execFile)(process.execPath, [bundler], { maxBuffer: Infinity }).then(
    ({ stdout }) => JSON.parse(stdout) as Assets,
  );
  return bundling;
}
