import { describe, expect, test } from '@jest/globals';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { TRANSPORTS } from '../support/app.js';
import { tempDir } from '../support/cleanup.js';
import { deadAddress, FaultProxy } from '../support/fault-proxy.js';
import { RecordingLog } from '../support/recording-log.js';
import { collect, eventually } from '../support/wait.js';
import { ACCOUNT, at, portsOf, startScene, untilState, watchPorts } from './scene.js';

/** An app has run once against the server, and left its copies. */
async function afterOneRun(transport: 'grpc' | 'http') {
  const scene = await startScene(transport);
  const cacheDir = tempDir();
  const provider = await scene.directApp();
  await provider.naming.registerInstance('stock', at(8001));
  await scene.nacos.publish('db.yaml', 'port: 54321');
  const first = await scene.app({ cacheDir, config: { imports: ['db.yaml'] }, requestTimeoutMs: 10_000 });
  await first.naming.getAllInstances('stock');
  await first.app.close();

  const cutFiles = () => {
    for (const name of readdirSync(cacheDir, { recursive: true, encoding: 'utf8' }).filter((n) =>
      n.endsWith('.jsonl'),
    )) {
      const text = readFileSync(join(cacheDir, name), 'utf8');
      writeFileSync(join(cacheDir, name), text.slice(0, text.search(/(?<=port: 543|"port":80)/)));
    }
  };
  return { ...scene, provider, cacheDir, cutFiles };
}

describe.each(TRANSPORTS)('a start with Nacos down, over %s', (transport) => {
  test('runs on saved config and instances, marked stale, and catches up', async () => {
    const { nacos, proxy, provider, cacheDir, ...scene } = await afterOneRun(transport);
    await proxy.refuse();
    await nacos.publish('db.yaml', 'port: 5432');
    await provider.naming.registerInstance('stock', at(8002));

    const { config, naming, log } = await scene.app({ cacheDir, config: { imports: ['db.yaml'] } });
    expect(config.get('port')).toBe(54321);
    expect(log.text).toMatch(/stale saved copy of db\.yaml, \d+ s old/);
    const stock = watchPorts(naming.watch('stock'));
    expect(await naming.getServiceInfo('stock')).toMatchObject({ source: 'cache', stale: true, instances: [at(8001)] });
    await stock.reaches([8001]);

    await proxy.restore();
    await eventually(() => config.get('port') === 5432);
    await stock.reaches([8001, 8002]);
    await eventually(async () =>
      expect(await naming.getServiceInfo('stock')).toMatchObject({ source: 'server', stale: false }),
    );
  });

  test('with loadCacheAtStart answers from the saved list without waiting for a silent server', async () => {
    const { proxy, cacheDir, ...scene } = await afterOneRun(transport);
    proxy.silence();
    const app = await scene.app({ cacheDir, requestTimeoutMs: 600_000, naming: { loadCacheAtStart: true } });
    expect(await app.naming.selectOneHealthyInstance('stock')).toMatchObject(at(8001));
    expect(app.transport.naming.connection.state.state).toBe('connecting');
  });

  test('without loadCacheAtStart prefers a slow server to the saved list', async () => {
    const { proxy, provider, cacheDir, ...scene } = await afterOneRun(transport);
    await provider.naming.registerInstance('stock', at(8002));
    proxy.delayMs = 50;
    const { naming } = await scene.app({ cacheDir, requestTimeoutMs: 10_000 });
    expect(portsOf(await naming.getAllInstances('stock'))).toEqual([8001, 8002]);
  });

  test('does not bring back instances that were seen to leave', async () => {
    const { proxy, provider, cacheDir, ...scene } = await afterOneRun(transport);
    await provider.app.close();
    const second = await scene.app({ cacheDir });
    await watchPorts(second.naming.watch('stock')).reaches([]);
    await second.app.close();

    await proxy.refuse();
    const { naming } = await scene.app({ cacheDir });
    expect(await naming.getAllInstances('stock').catch(() => [])).toEqual([]);
  });

  test('never uses a file that was cut short, and warns of it once', async () => {
    const { proxy, cacheDir, cutFiles, ...scene } = await afterOneRun(transport);
    cutFiles();
    await proxy.refuse();
    const start = scene.app({ cacheDir, config: { imports: ['db.yaml'] }, startupTimeoutMs: 300 });
    await expect(start).rejects.toMatchObject({ code: 'UNAVAILABLE', message: expect.stringContaining('db.yaml') });

    const app = await scene.app({ cacheDir }, { log: new RecordingLog() });
    const lookups = await Promise.allSettled(Array.from({ length: 20 }, () => app.naming.getAllInstances('stock')));
    expect(new Set(lookups.map(({ status }) => status))).toEqual(new Set(['rejected']));
    expect(app.log.lines('warn').filter((line) => line.includes('damaged'))).toHaveLength(1);
  });

  test('fails by the deadline when the only server never answers', async () => {
    const { proxy, ...scene } = await startScene(transport);
    proxy.silence();
    const start = scene.app({ config: { imports: ['db.yaml'] }, startupTimeoutMs: 300, requestTimeoutMs: 600_000 });
    await expect(start).rejects.toMatchObject({ code: 'UNAVAILABLE', message: expect.stringContaining('db.yaml') });
    await eventually(() => proxy.openConnections() === 0);
  });
});

describe.each(TRANSPORTS)('a start, over %s', (transport) => {
  test('gets past a node that refuses and one that never answers, without waiting for a timeout', async () => {
    const { nacos, proxy, ...scene } = await startScene(transport, { auth: ACCOUNT });
    const silent = await FaultProxy.start(nacos);
    silent.silence();
    await nacos.publish('db.yaml', 'port: 1');
    const serverAddr = [await deadAddress(), silent.serverAddr, proxy.serverAddr];
    const options = {
      serverAddr,
      config: { imports: ['db.yaml'] },
      requestTimeoutMs: 600_000,
      startupTimeoutMs: 30_000,
    };
    // The order is random, and each dial meets the silent node half of the time. All miss it once in 10^24 runs.
    const timesMet = () => silent.accepted.grpc + silent.accepted.http;
    for (let round = 0; round < 5 && timesMet() === 0; round++) {
      const apps = await Promise.all(Array.from({ length: 8 }, () => scene.app(options)));
      expect(apps.map(({ config }) => config.get('port'))).toEqual(Array(8).fill(1));
    }
    expect(timesMet()).toBeGreaterThan(0);
  });

  test('with a wrong password fails after one login, and shows the password nowhere', async () => {
    const scene = await startScene(transport, { auth: ACCOUNT });
    const log = new RecordingLog();
    let logins = 0;
    const credentials = () => (logins++, { username: ACCOUNT.username, password: 'not-the-password' });
    const options = { username: undefined, password: undefined, credentials, requestTimeoutMs: 10_000 };
    const error = await scene.app({ ...options, config: { imports: ['db.yaml'] } }, { log }).catch((e) => e);
    expect(error).toMatchObject({ code: 'LOGIN_FAILED' });
    // A second follows only if the first read takes longer than the pause between logins.
    expect(logins).toBeLessThanOrEqual(2);
    expect(inspect(error, { depth: 9 }) + log.text).not.toContain('not-the-password');
  });

  test('with a document absent gives undefined, and follows it as it comes and goes', async () => {
    const scene = await startScene(transport);
    const app = await scene.app();
    const texts = collect(app.config.watchConfig('greeting.txt'));
    await eventually(() => texts.values.length === 1);
    await untilState(app, 'connected', 'config');
    await eventually(() => app.config.publishConfig('greeting.txt', '早安 🌅'));
    await eventually(() => texts.values.length === 2);
    expect(await app.config.getConfig('greeting.txt')).toBe('早安 🌅');
    await scene.nacos.remove('greeting.txt');
    await eventually(() => expect(texts.values).toEqual([undefined, '早安 🌅', undefined]));
  });
});
