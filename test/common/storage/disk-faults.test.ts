import { describe, expect, test } from '@jest/globals';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { at, startScene } from '../../faults/scene.js';
import { partsOf } from '../../support/app.js';
import { startChild } from '../../support/child.js';
import { cleanup, tempDir } from '../../support/cleanup.js';
import { eventually } from '../../support/wait.js';

const CONFIG = { config: { imports: ['orders.yaml'] } };
const ON_POSIX = process.platform === 'win32' ? describe.skip : describe;

function namesIn(folder: string) {
  return readdirSync(folder, { recursive: true, encoding: 'utf8' });
}

async function sceneWithConfig() {
  const scene = await startScene('grpc');
  await scene.nacos.publish('orders.yaml', 'limit: 1');
  return { ...scene, cacheDir: tempDir() };
}

ON_POSIX('the disk', () => {
  test('when read-only costs one warning', async () => {
    const { nacos, cacheDir } = await sceneWithConfig();
    chmodSync(cacheDir, 0o555);
    const args = [JSON.stringify({ serverAddr: nacos.serverAddr, cacheDir, ...CONFIG })];
    const child = startChild('test/apps/fault-client.ts', { args, env: { DROP_ROOT: '1' } });
    await child.printed(/value 1/);
    await nacos.publish('orders.yaml', 'limit: 2');
    await child.printed(/value 2/);
    child.process.stdin.end();
    expect(await child.exited).toEqual({ code: 0, signal: null });
    expect(child.output.match(/.*(?:cache folder|EACCES).*/g)).toEqual([
      expect.stringMatching(/WARN.*Cannot write.*EACCES/),
    ]);
    expect(namesIn(cacheDir)).toEqual([]);
  });

  test('when it fills during a write costs one warning, and keeps the earlier copy whole', async () => {
    const { nacos, proxy, cacheDir, ...scene } = await sceneWithConfig();
    const options = { serverAddr: proxy.serverAddr, cacheDir, ...CONFIG };
    const script = join(process.env.TEST_BUILD_DIR!, 'test/apps/fault-client.js');
    // A limit on file size fails a write halfway, as a full disk does.
    const child = spawn('sh', [
      '-c',
      'ulimit -f 8 && exec "$@"',
      'sh',
      process.execPath,
      script,
      JSON.stringify(options),
    ]);
    const exited = once(child, 'close');
    cleanup(() => (child.kill('SIGKILL'), exited));
    let output = '';
    child.stdout.on('data', (chunk) => (output += chunk));
    const errors = text(child.stderr);
    await eventually(() => namesIn(cacheDir).some((name) => /orders_yaml.*\.jsonl$/.test(name)), 45_000);
    for (const limit of [2, 3]) {
      await nacos.publish('orders.yaml', `limit: ${limit}\npadding: ${'x'.repeat(100_000)}`);
      await eventually(() => output.includes(`value ${limit}`));
    }
    child.stdin.end();
    expect(await exited).toEqual([0, null]);
    expect((output + (await errors)).match(/Cannot write.*/g)).toEqual([expect.stringContaining('EFBIG')]);
    expect(namesIn(cacheDir).filter((name) => name.endsWith('.tmp'))).toEqual([]);

    await proxy.refuse();
    expect((await scene.app(options)).config.get('limit')).toBe(1);
  });

  test('holds files and folders that only their owner can read', async () => {
    const scene = await sceneWithConfig();
    const cacheDir = join(scene.cacheDir, 'new');
    const { app, config, naming } = await scene.app({ cacheDir, ...CONFIG, requestTimeoutMs: 10_000 });
    await naming.registerInstance('stock', at(8001));
    await Promise.all([naming.getAllInstances('stock'), config.getConfig('orders.yaml')]);
    await partsOf(app).directory.backups.write();
    await app.close();
    const stats = ['.', ...namesIn(cacheDir)].map((name) => statSync(join(cacheDir, name)));
    expect(stats.filter((each) => each.isFile()).map(({ mode }) => mode & 0o777)).toEqual(Array(5).fill(0o600));
    expect(new Set(stats.filter((each) => !each.isFile()).map(({ mode }) => mode & 0o777))).toEqual(new Set([0o700]));
  });
});

test('a copy that could not be saved is saved by the polling job once the disk works', async () => {
  const scene = await sceneWithConfig();
  const cacheDir = join(scene.cacheDir, 'blocked');
  writeFileSync(cacheDir, '');
  const { log } = await scene.app({ cacheDir, ...CONFIG, intervals: { pollMs: 30 } });
  await eventually(() => log.text.includes('Cannot write'));
  rmSync(cacheDir);
  await eventually(() => expect(namesIn(cacheDir)).toContainEqual(expect.stringMatching(/\.jsonl$/)));
});

test('with cacheDir false, nothing is written', async () => {
  const scene = await sceneWithConfig();
  const { app, naming } = await scene.app({ cacheDir: false, ...CONFIG, requestTimeoutMs: 10_000 });
  await naming.registerInstance('stock', at(8001));
  await naming.getAllInstances('stock');
  await app.close();
  expect(namesIn(process.env.JM_SNAPSHOT_PATH!)).toEqual([]);
});
