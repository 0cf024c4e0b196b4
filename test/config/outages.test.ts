import { describe, expect, jest, test } from '@jest/globals';
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { ROUTE_FILE } from '../../lib/common/storage/cache-folder.js';
import { deferred } from '../../lib/common/waiting.js';
import { NacosClient, type NacosModuleOptions } from '../../lib/index.js';
import { TRANSPORTS } from '../support/app.js';
import { cleanup, tempDir } from '../support/cleanup.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { collect, eventually } from '../support/wait.js';
import { failureOf, nacosWith, startOrders } from './support.js';

/** A server behind a proxy, and a way to start apps that share one cache folder. */
async function setUp(documents: Record<string, string>, server?: Parameters<typeof nacosWith>[1]) {
  const nacos = await nacosWith(documents, server);
  const proxy = await FaultProxy.start(nacos);
  const cacheDir = tempDir();
  const start = (options: NacosModuleOptions = {}) =>
    startOrders({
      serverAddr: proxy.serverAddr,
      cacheDir,
      intervals: { failoverMs: 20 },
      ...options,
    });
  /** With the server down, no request has to succeed in time. */
  const startOffline = async (options: NacosModuleOptions = {}) => {
    await proxy.refuse();
    return start({ requestTimeoutMs: 250, ...options });
  };
  const runOnce = async (options?: NacosModuleOptions) => {
    const { app, cache } = await start(options);
    await app.close();
    return cache.root!;
  };
  const files = () =>
    readdirSync(cacheDir, { recursive: true, encoding: 'utf8' })
      .map((file) => join(cacheDir, file))
      .filter((file) => statSync(file).isFile() && !file.endsWith(ROUTE_FILE));
  return { nacos, proxy, cacheDir, start, startOffline, runOnce, files };
}

const SOON = { startupTimeoutMs: 400 };

describe('a start with Nacos down', () => {
  test.each(TRANSPORTS)('over %s, uses the saved copy, calls it stale, and catches up', async (transport) => {
    const { nacos, proxy, runOnce, startOffline } = await setUp({ 'orders.yaml': 'a: 1' });
    await runOnce({ transport });
    await nacos.publish('orders.yaml', 'a: 2');
    const { config, log, statusOf, parts } = await startOffline({ transport });
    expect(parts.context.problems.count('stale-config')).toBe(2);

    expect([config.get('a'), config.explain('a')!.source]).toEqual([1, 'snapshot']);
    expect(statusOf('orders.yaml')).toMatchObject({ source: 'snapshot', stale: true, ageMs: expect.any(Number) });
    expect(log.lines('warn')).toContainEqual(
      expect.stringMatching(/stale saved copy of orders, orders.yaml, \d+ s old/),
    );
    await proxy.restore();
    await eventually(() => {
      expect([config.get('a'), statusOf('orders').stale]).toEqual([2, false]);
      expect(statusOf('orders.yaml')).toMatchObject({ source: 'server', stale: false });
      expect(parts.context.problems.list()).toEqual([]);
    });
  });

  test('uses the saved copy by the deadline when the server accepts and says nothing', async () => {
    const { proxy, runOnce, start } = await setUp({ 'orders.yaml': 'a: 1' });
    await runOnce();
    proxy.silence();
    const { config } = await start({ ...SOON, requestTimeoutMs: 120_000 });

    expect(config.get('a')).toBe(1);
  });

  test('of a NacosClient warns and uses the saved copy, or fails with cacheDir: false', async () => {
    const { nacos, proxy, cacheDir } = await setUp({ 'orders.yaml': 'a: 1' });
    const options = { appName: 'orders', serverAddr: proxy.serverAddr, cacheDir, logger: false as const };
    await (await NacosClient.start(options)).close();
    await nacos.publish('orders.yaml', 'a: 2');
    await proxy.refuse();
    const offline = { ...options, ...SOON, requestTimeoutMs: 250 };
    const warnings: string[] = [];
    const client = await NacosClient.start({ ...offline, logger: { warn: (line) => warnings.push(line) } });
    cleanup(() => client.close());

    expect([client.config.get('a'), client.config.explain('a')!.source]).toEqual([1, 'snapshot']);
    expect(warnings).toContainEqual(expect.stringContaining('Starting from the stale saved copy'));
    await expect(NacosClient.start({ ...offline, cacheDir: false })).rejects.toMatchObject({ code: 'UNAVAILABLE' });
  });

  test('with no saved copy, fails naming the documents', async () => {
    const { startOffline } = await setUp({});
    const { code, message } = await failureOf(startOffline({ ...SOON, config: { imports: ['db.yaml'] } }));

    expect(code).toBe('UNAVAILABLE');
    expect(message).toMatch(
      /db.yaml \(group DEFAULT_GROUP, namespace public\), and it has no saved copy.*orders, orders.yaml/s,
    );
  });

  test('with no saved copy, waits for a server that comes up before the deadline', async () => {
    const { proxy, start } = await setUp({ 'orders.yaml': 'a: 1' });
    await proxy.refuse();
    setTimeout(() => void proxy.restore(), 600);

    expect((await start({ requestTimeoutMs: 250, startupTimeoutMs: 30_000 })).config.get('a')).toBe(1);
  });

  test('skips an optional import, and loads it later even with refresh: false', async () => {
    const { proxy, startOffline } = await setUp({ 'db.yaml': 'a: 2' });
    const imports = [{ dataId: 'db.yaml', optional: true, refresh: false }];
    const { config, log, statusOf } = await startOffline({
      appName: undefined,
      config: { imports, defaults: { a: 1 } },
    });

    expect([config.get('a'), statusOf('db.yaml').stale]).toEqual([1, true]);
    expect(log.text).toContain('Starting without the optional db.yaml');
    await proxy.restore();
    await eventually(() => config.get('a') === 2);
  });

  test("gets each app's own last good values, after a rejected edit, and nothing that was deleted", async () => {
    const { nacos, start, startOffline } = await setUp({ 'common.yaml': 'pool: 10', 'orders.yaml': 'own: 1' });
    const strict = { config: { imports: ['common.yaml'], schema: z.object({ pool: z.number() }) } };
    const lenient = { appName: 'stock', config: { imports: ['common.yaml'] } };
    const [orders, stock] = [await start(strict), await start(lenient)];
    const raw = collect(orders.config.watchConfig('common.yaml'));
    await nacos.publish('common.yaml', 'pool: many');
    await nacos.remove('orders.yaml');
    await eventually(
      () =>
        orders.store.activity.rejectedEdits === 2 &&
        stock.config.get('pool') === 'many' &&
        raw.values.includes('pool: many'),
    );
    await Promise.all([orders.app.close(), stock.app.close()]);

    expect((await startOffline(strict)).config.get('own')).toBeUndefined();
    expect((await startOffline(strict)).config.get('pool')).toBe(10);
    expect((await startOffline(lenient)).config.get('pool')).toBe('many');
  });
});

describe('a refusal', () => {
  const users = [{ username: 'guest', password: 'guest-pw', permissions: [] }];
  const auth = { username: 'admin', password: 'admin-pw', users };
  const admin = { username: 'admin', password: 'admin-pw' };

  test('of the login is not hidden by the saved copy', async () => {
    const { runOnce, start } = await setUp({ 'orders.yaml': 'a: 1' }, { auth });
    await runOnce(admin);

    await expect(start({ ...admin, password: 'wrong' })).rejects.toMatchObject({ code: 'LOGIN_FAILED' });
  });

  test('of a read is not hidden either, nor is the copy used in a later outage', async () => {
    const { start, proxy, files } = await setUp({ 'orders.yaml': 'a: s3cr3t', note: 's3cr3t' }, { auth });
    const only = { appName: undefined, config: { imports: ['orders.yaml'] } };
    const first = await start({ ...admin, ...only });
    await first.config.getConfig('note');
    await first.app.close();
    const guest = { username: 'guest', password: 'guest-pw' };
    const { config, app } = await start({ ...guest, appName: undefined });

    await expect(start({ ...guest, ...only })).rejects.toMatchObject({ code: 'FORBIDDEN' });
    await expect(config.getConfig('note')).rejects.toMatchObject({ code: 'FORBIDDEN' });
    const watcher = collect(config.watchConfig('note'));
    await eventually(() => expect(watcher).toMatchObject({ values: [], error: { code: 'FORBIDDEN' } }));
    await proxy.refuse();
    await expect(config.getConfig('note')).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    await app.close();
    expect(files()).toEqual([]);
  });
});

test('in an outage, raw reads give snapshots, but nothing that was deleted', async () => {
  const { nacos, proxy, start, startOffline } = await setUp({ kept: '1', removed: '1', missed: '1', watched: '1' });
  const first = await start({ appName: undefined });
  const watched = collect(first.config.watchConfig('watched'));
  await eventually(() => watched.values.length === 1);
  for (const dataId of ['kept', 'removed', 'missed']) await first.config.getConfig(dataId);
  await first.config.removeConfig('removed');
  await Promise.all([nacos.remove('missed'), nacos.remove('watched')]);
  await first.config.getConfig('missed');
  await eventually(() => watched.values.length === 2);
  await first.app.close();
  const { config } = await startOffline({ appName: undefined });
  const watchers = ['kept', 'watched', 'removed'].map((dataId) => collect(config.watchConfig(dataId)));

  expect(
    await Promise.allSettled(['kept', 'watched', 'removed', 'missed'].map((id) => config.getDocument(id))),
  ).toMatchObject([
    { value: { content: '1', source: 'snapshot' } },
    { status: 'fulfilled', value: undefined },
    { reason: { code: 'UNAVAILABLE' } },
    { reason: { code: 'UNAVAILABLE' } },
  ]);
  await eventually(() => expect(watchers.map(({ values }) => values)).toEqual([['1'], [undefined], []]));
  await proxy.restore();
  await eventually(() => expect(watchers.map(({ values }) => values)).toEqual([['1'], [undefined], [undefined]]));
});

describe('override files', () => {
  const write = (path: string, content: string | Buffer) => {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(`${path}~`, content);
    renameSync(`${path}~`, path);
  };

  test('appear, change and go while the app runs, and are never saved as the last good values', async () => {
    const { nacos, start, startOffline } = await setUp({ 'orders.yaml': 'a: 1' });
    const { config, cache, statusOf, app, log } = await start();
    const a = collect(config.watch('a'));
    const file = join(cache.root!, 'data/config-data/DEFAULT_GROUP/orders.yaml');

    write(file, '\ufeffa: 2\r\n');
    await eventually(() => config.explain('a')!.source === 'override');
    await nacos.publish('orders.yaml', 'a: 9');
    write(file, 'a: [');
    await eventually(() => statusOf('orders.yaml').rejection !== undefined);
    write(file, '');
    await eventually(() => config.get('a') === undefined);
    rmSync(file);
    await eventually(() => config.get('a') === 9);
    write(file, 'a: 3');
    await eventually(() => config.get('a') === 3);
    await app.close();

    expect(a.values).toEqual([1, 2, undefined, 9, 3]);
    expect(log.lines('error')).toEqual([expect.stringContaining('The override file of orders.yaml')]);
    const again = await startOffline();
    expect(again.config.get('a')).toBe(3);
    rmSync(file);
    await eventually(() => again.config.get('a') === 9);
  });

  test('of a namespace let an app start with no server and no saved copy', async () => {
    const { runOnce, startOffline } = await setUp({});
    const root = await runOnce({ appName: undefined });
    write(join(root, 'data/config-data-tenant/dev/SHOP/cipher-db.yaml'), Buffer.from('a: 1').toString('hex'));
    write(join(root, 'encrypted-data-key/failover-tenant/dev/SHOP/cipher-db.yaml'), 'hex\n');
    write(join(root, 'data/config-data-tenant/public/SHOP/note'), '早安');
    write(join(root, 'data/config-data/SHOP/gbk'), Buffer.from([0xd4, 0xe7, 0xb0, 0xb2]));
    const cipher = {
      encrypt: () => ({ content: '' }),
      decrypt: ({ content, encryptedDataKey }) => Buffer.from(content, encryptedDataKey).toString(),
    };
    const { config, log } = await startOffline({
      appName: undefined,
      namespace: 'dev',
      config: { group: 'SHOP', cipher, imports: ['cipher-db.yaml'] },
    });

    expect(config.get('a')).toBe(1);
    expect(await config.getConfig('note', { namespace: '' })).toBe('早安');
    expect(log.lines('warn').filter((line) => /override .*gbk.*UTF-8/.test(line))).toHaveLength(1);
  });

  test("over one of the app's absent documents can be taken away again", async () => {
    const { start } = await setUp({ 'orders.yaml': 'a: 1' });
    const { config, cache, log } = await start({ profiles: 'dev' });
    const file = join(cache.root!, 'data/config-data/DEFAULT_GROUP/orders-dev.yaml');
    write(file, 'a: 2');
    await eventually(() => config.get('a') === 2);
    rmSync(file);

    await eventually(() => config.get('a') === 1);
    expect(log.lines('error')).toEqual([]);
  });
});

describe('the cache folder', () => {
  test.each(['the polling job', 'the shutdown'])('is filled again by %s after it was emptied', async (cause) => {
    const { nacos, start, startOffline, files } = await setUp({ 'db.yaml': 'db: 1', 'orders.yaml': 'a: 1', note: 'n' });
    const options = { config: { imports: ['db.yaml'] } };
    const { app, cache, config, naming } = await start({
      ...options,
      intervals: { pollMs: cause === 'the polling job' ? 30 : 3_600_000 },
    });
    collect(config.watchConfig('note'));
    await naming.registerInstance('users', { ip: '127.0.0.1', port: 1 });
    await eventually(async () => (await naming.getAllInstances('users')).length === 1 && files().length === 5);
    await cache.flush();
    // A watch has ended by the shutdown.
    const wanted = files().filter((file) => cause !== 'the shutdown' || !file.includes('config-snapshots'));
    for (const file of files()) rmSync(file);

    await nacos.publish('orders.yaml', 'a: 2');
    await eventually(() => config.get('a') === 2);
    if (cause === 'the shutdown') await app.close();
    await eventually(() => expect(files()).toEqual(expect.arrayContaining(wanted)));
    await app.close();
    expect((await startOffline(options)).config.get('db')).toBe(1);
  });

  test('holds owner-only files, and a cut one is never used', async () => {
    const { runOnce, startOffline, files } = await setUp({ 'orders.yaml': 'a: 1234' });
    await runOnce();
    const saved = files().find((file) => file.includes('orders_yaml'))!;

    expect(files().map((file) => statSync(file).mode & 0o777)).toEqual([0o600, 0o600]);
    writeFileSync(saved, readFileSync(saved, 'utf8').replace('1234', '12'));
    await expect(startOffline(SOON)).rejects.toThrow(/orders.yaml .* no saved copy/);
  });

  test('costs one warning when it cannot be written', async () => {
    const { start, cacheDir } = await setUp({ 'orders.yaml': 'a: 1' });
    // A file in the way stops root too, which a read-only mode does not.
    writeFileSync(join(cacheDir, 'file'), '');
    const { config, cache, log } = await start({ cacheDir: join(cacheDir, 'file') });
    await cache.flush();

    expect(config.get('a')).toBe(1);
    expect(log.lines('warn')).toEqual([expect.stringContaining('Cannot write to the cache folder')]);
  });

  test('can be shared by two writers, or turned off', async () => {
    const { nacos, start, startOffline, runOnce, files } = await setUp({ 'orders.yaml': 'n: 0' });
    await runOnce({ cacheDir: false });
    expect([files(), readdirSync(process.env.JM_SNAPSHOT_PATH!)]).toEqual([[], []]);

    const apps = await Promise.all([start(), start()]);
    for (let n = 1; n <= 10; n++) {
      await nacos.publish('orders.yaml', `n: ${n}`);
      await eventually(() => apps.every(({ config }) => config.get('n') === n));
    }
    await Promise.all(apps.map(({ app }) => app.close()));
    expect(apps.flatMap(({ log }) => log.lines('warn'))).toEqual([]);
    expect((await startOffline()).config.get('n')).toBe(10);
  });
});

test('a publish renews the copy that an earlier run has read, and saves none of its own', async () => {
  const { start, startOffline } = await setUp({ read: 'old' });
  const reader = await start();
  await reader.config.getConfig('read');
  await reader.app.close();
  const writer = await start();
  for (const dataId of ['read', 'unread']) await writer.config.publishConfig(dataId, 'new');
  await writer.app.close();
  const { config } = await startOffline();

  expect(await config.getDocument('read')).toMatchObject({ content: 'new', source: 'snapshot' });
  await expect(config.getConfig('unread')).rejects.toThrow('it has no saved copy');
});

test('a publish that waits for the disk does not bring back the copy of a document removed meanwhile', async () => {
  const { start, startOffline } = await setUp({ doc: 'old' });
  const { app, config, cache } = await start();
  await config.getConfig('doc');
  const disk = deferred<boolean>();
  const has = jest.spyOn(cache, 'has').mockReturnValue(disk.promise);
  const publishing = config.publishConfig('doc', 'new');
  await eventually(() => expect(has).toHaveBeenCalled());
  await config.removeConfig('doc');
  disk.resolve(true);
  await publishing;
  await app.close();

  await expect((await startOffline()).config.getConfig('doc')).rejects.toThrow('it has no saved copy');
});
