import { execFile } from 'node:child_process';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';

export const commandIn = (entry) => join(dirname(entry), '../tools/cli/main.js');

/** It gets no other variables, so that the user's own NACOS_* settings cannot send a write to another server. */
export async function runNode(args, { serverAddr, username, password, namespace } = {}, input = '') {
  const env = {
    PATH: process.env.PATH,
    NACOS_SERVER_ADDR: serverAddr,
    NACOS_USERNAME: username,
    NACOS_PASSWORD: password,
    NACOS_NAMESPACE: namespace,
  };
  const startedAt = performance.now();
  const running = promisify(execFile)(process.execPath, args, { env, maxBuffer: 2 ** 26 });
  running.child.stdin.end(input);
  const { stdout } = await running;
  return { ms: performance.now() - startedAt, stdout };
}
