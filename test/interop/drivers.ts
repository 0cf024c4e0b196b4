import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { cleanup, tempDir } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';

const { INTEROP_DIR = '', INTEROP_JAVA_VERSIONS = '' } = process.env;
export const isLoopbackOnly = Object.values(networkInterfaces())
  .flat()
  .every((address) => address?.internal);

export interface OfficialClient {
  name: string;
  folder: string;
  /** Whether it opens no port of its own, and so may run where there is more than loopback. */
  onlyDials?: boolean;
  command(home: string): string[];
}

export const JAVA_CLIENTS: OfficialClient[] = INTEROP_JAVA_VERSIONS.split(',').map((version) => ({
  name: `Java client ${version}`,
  folder: `java-${version}`,
  onlyDials: version.startsWith('3.'),
  command: (home) => [
    'java',
    '-XX:TieredStopAtLevel=1',
    '-XX:+UseSerialGC',
    `-Duser.home=${home}`,
    '-cp',
    '.:lib/*',
    version.startsWith('3.') ? 'Nacos3Driver' : 'Driver',
  ],
}));

export const NODE_CLIENT: OfficialClient = {
  name: 'Node client',
  folder: 'node',
  command: () => [process.execPath, 'driver.cjs'],
};

/**
 * Starts a program around an official client. It reads a line `[verb, ...arguments]` and prints `driver: [kind, value]`,
 * where the kind is `result` or `error` for the command, `content` for a listener, `instances` for a subscription and
 * `names` for a watch by pattern.
 */
export async function startDriver(client: OfficialClient, options: Record<string, string>) {
  if (!INTEROP_DIR || !(isLoopbackOnly || client.onlyDials))
    throw new Error('Run these tests with `npm run test:interop`, which isolates them.');
  const home = tempDir();
  const [program, ...args] = client.command(home);
  const child = spawn(program, args, { cwd: join(INTEROP_DIR, client.folder), env: { ...process.env, HOME: home } });
  const exited = once(child, 'close');
  const kill = () => (child.kill('SIGKILL'), exited);
  cleanup(kill);

  const answers: [string, any][] = [];
  const heard = { content: [] as (string | null)[], instances: [] as any[][], names: [] as string[][] };
  let errorOutput = '';
  child.stderr.on('data', (text) => (errorOutput += text));
  createInterface({ input: child.stdout }).on('line', (line) => {
    if (!line.startsWith('driver: ')) return;
    const [kind, value] = JSON.parse(line.slice('driver: '.length));
    if (kind in heard) heard[kind].push(value);
    else answers.push([kind, value]);
  });

  const run = async (...command: unknown[]) => {
    child.stdin.write(`${JSON.stringify(command)}\n`);
    await eventually(() => answers.length > 0 || child.exitCode !== null, 60_000);
    const [kind, value] = answers.shift() ?? ['error', `it exited: ${errorOutput}`];
    if (kind === 'error') throw new Error(`${client.name}, ${String(command[0])}: ${value}`);
    return value;
  };
  await run('connect', options);
  return { run, heard, kill };
}
