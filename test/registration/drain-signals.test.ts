import { describe, expect, it } from '@jest/globals';
import { setTimeout as delay } from 'node:timers/promises';
import { fileWatcherIn, readFromPs } from '../../lib/registration/file-watcher.js';
import { startNacos } from '../support/app.js';
import { startChild } from '../support/child.js';
import { cleanup } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';

async function startStock(env = {}, nodeArgs: string[] = []) {
  const nacos = await startNacos();
  const child = startChild('test/apps/drain-app.ts', { env: { SERVER_ADDR: nacos.serverAddr, ...env }, nodeArgs });
  const [, pid, url] = await child.printed(/serving as (\d+) at (\S+)/);
  const expectToServeOn = async () => {
    await child.printed(/Serving for/);
    await delay(700);
    expect((await fetch(url)).status).toBe(404);
  };
  /** A signal in the first moments of a drain is taken for a duplicate, and on a busy machine those can last. */
  const signalUntilExit = async (signal: NodeJS.Signals) => {
    await eventually(() => child.output.includes('torn down') || !child.process.kill(signal));
    await child.exited;
  };
  return { nacos, child, pid: Number(pid), expectToServeOn, signalUntilExit };
}

describe('a second signal ends the wait', () => {
  it('but a duplicate of the first does not', async () => {
    const { nacos, child, expectToServeOn, signalUntilExit } = await startStock({ DUPLICATE: '1' });
    child.process.kill('SIGTERM');
    await expectToServeOn();
    await signalUntilExit('SIGINT');
    expect(child.output).toContain('torn down');
    expect(nacos.instances('stock')).toEqual([]);
  });

  it('but a first signal after drain() does not', async () => {
    const { child, expectToServeOn, signalUntilExit } = await startStock();
    child.process.stdin.write('\n');
    await expectToServeOn();
    child.process.kill('SIGTERM');
    await expectToServeOn();
    await signalUntilExit('SIGTERM');
    expect(child.output).toContain('torn down');
  });
});

describe('a file watcher', () => {
  it('makes the app deregister and close with no wait', async () => {
    const { nacos, child, pid } = await startStock({}, ['--watch']);
    cleanup(() => child.output.includes('torn down') || process.kill(pid, 'SIGKILL'));
    process.kill(pid, 'SIGTERM');
    await child.printed(/no drain, because node --watch[^]*torn down/);
    await eventually(() => expect(nacos.instances('stock')).toEqual([]));
  });

  it.each([
    ['node /app/node_modules/.bin/nest start --watch', 'nest --watch'],
    ['node /app/node_modules/@nestjs/cli/bin/nest.js start orders -b swc -w', 'nest --watch'],
    ['node /Users/a b/node_modules/.bin/nest start --debug --watch', 'nest --watch'],
    ['node /app/node_modules/.bin/nodemon dist/main.js', 'nodemon'],
    ['node /app/node_modules/tsx/dist/cli.mjs watch src/main.ts', 'tsx watch'],
    ['node /app/node_modules/.bin/nest start', undefined],
    ['node /app/node_modules/.bin/nest start --watchAssets --webpack', undefined],
    ['node /app/node_modules/.bin/nest start -- --watch', undefined],
    ['node /app/node_modules/.bin/tsx src/main.ts watch', undefined],
    ['node /srv/nodemon/main.js --user nest -w', undefined],
  ])('in "%s" is %s', (command, watcher) => {
    expect(fileWatcherIn(command.split(' '))).toBe(watcher);
  });

  it('can be looked for with ps, where there is no /proc', async () => {
    const { parentId, command } = await readFromPs(process.pid);
    expect(parentId).toBe(process.ppid);
    expect(command[0]).toContain('node');
  });
});
