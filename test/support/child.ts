import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { cleanup } from './cleanup.js';
import { eventually } from './wait.js';

interface ChildOptions {
  env?: Record<string, string>;
  args?: string[];
  nodeArgs?: string[];
}

/** Runs a source file, such as `test/apps/stock.ts`, as its own process, which ends with the test at the latest. */
export function startChild(file: string, { env, args = [], nodeArgs = [] }: ChildOptions = {}) {
  const script = join(process.env.TEST_BUILD_DIR!, file.replace(/\.ts$/, '.js'));
  const child = spawn(process.execPath, [...nodeArgs, script, ...args], { env: { ...process.env, ...env } });
  const exited = once(child, 'close').then(([code, signal]) => ({ code, signal }));
  const handle = {
    process: child,
    exited,
    stdout: '',
    output: '',
    /** Waits for the pattern on stdout or stderr. */
    printed: (pattern: RegExp) =>
      eventually(() => {
        const match = pattern.exec(handle.output);
        if (!match) throw new Error(`${file} did not print ${pattern}:\n${handle.output}`);
        return match;
      }, 45_000),
  };
  child.stdout.setEncoding('utf8').on('data', (text) => ((handle.stdout += text), (handle.output += text)));
  child.stderr.setEncoding('utf8').on('data', (text) => (handle.output += text));
  cleanup(() => (child.kill('SIGKILL'), exited));
  return handle;
}
