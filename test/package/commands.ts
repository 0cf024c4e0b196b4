import { execFile } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';

export const TARBALL = process.env.TARBALL!;

/** A folder outside the checkout, so that nothing in it finds the checkout's packages. */
export function createFolder(name: string) {
  const dir = join(process.env.PACKAGE_TEST_DIR!, name.toLowerCase().replaceAll(' ', '-'));
  mkdirSync(dir, { recursive: true });
  return dir;
}

export async function execute(cwd: string, command: string, ...args: string[]) {
  const options = { cwd, env: process.env, timeout: 850_000, maxBuffer: Infinity };
  return promisify(execFile)(command, args, options).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
}

/** Gives all that the command printed. */
export async function run(cwd: string, command: string, ...args: string[]) {
  const { stdout, stderr } = await execute(cwd, command, ...args);
  return stdout + stderr;
}

/** The level is stated because `npm run -s` hands its own on, which would hide every warning. */
export function install(dir: string, ...packages: string[]) {
  return run(dir, 'npm', 'install', '--no-audit', '--no-fund', '--loglevel=warn', ...packages);
}
