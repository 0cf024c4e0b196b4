import { afterEach, describe, expect, it, jest } from '@jest/globals';
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { claimFolder } from '../../lib/common/storage/cache-folder.js';
import type { NacosModuleOptions } from '../../lib/index.js';
import { QUICK, startApp, startNacos, TRANSPORTS } from '../support/app.js';
import { cleanup, tempDir } from '../support/cleanup.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { collect, eventually } from '../support/wait.js';

const stock = { ip: '127.0.0.1', port: 7001 };
const DAY_MS = 24 * 3_600_000;
const TIMERS = ['Timeout', 'Interval', 'Immediate'].flatMap((kind) => [`set${kind}`, `clear${kind}`]);

/** Moves the time of day, and leaves the timers alone. */
function passDays(days: number) {
  const doNotFake = [...TIMERS, 'nextTick', 'queueMicrotask', 'performance', 'hrtime'] as never[];
  jest.useFakeTimers({ now: Date.now() + days * DAY_MS, doNotFake });
}

afterEach(() => void jest.useRealTimers());

describe.each(TRANSPORTS)('a list of instances that came over %s', (transport) => {
  async function follow(naming?: NacosModuleOptions['naming']) {
    const nacos = await startNacos();
    const provider = (await startApp({ serverAddr: nacos.serverAddr })).naming;
    await provider.registerInstance('stock', stock);
    const proxy = await FaultProxy.start(nacos);
    const cacheDir = mkdtempSync(join(tmpdir(), 'saved-lists-'));
    cleanup(() => rmSync(cacheDir, { recursive: true, force: true }));
    const options = { serverAddr: proxy.serverAddr, transport, cacheDir, naming };
    const first = await startApp({ ...options, intervals: { ...QUICK, pollMs: 40 } });
    collect(first.naming.watch('stock'));
    const readRecord = () => {
      const file = readdirSync(cacheDir, { recursive: true, encoding: 'utf8' }).find((path) => /stock.*l$/.test(path));
      return readFileSync(join(cacheDir, file!), 'utf8');
    };
    await eventually(readRecord);
    const requests = collect(first.transport.requests$);
    const afterPolls = async () => {
      const count = requests.values.length + 4;
      await eventually(() => requests.values.length > count);
    };
    const restartInOutage = async (afterDays: number) => {
      await first.app.close();
      await proxy.refuse();
      passDays(afterDays);
      return startApp({ ...options, requestTimeoutMs: 250 });
    };
    return { first, provider, readRecord, afterPolls, restartInOutage };
  }

  it('serves a start in an outage for a week, and stays in memory after that', async () => {
    const { naming } = await (await follow()).restartInOutage(6.9);
    expect(await naming.getServiceInfo('stock')).toMatchObject({ source: 'cache', instances: [stock] });
    passDays(30);
    expect(await naming.getAllInstances('stock')).toMatchObject([stock]);
  });

  it('serves no lookup and no call of a later start', async () => {
    const { naming, log } = await (await follow()).restartInOutage(7.1);
    await expect(naming.getAllInstances('stock')).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    await expect(naming.balancer('stock')).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    expect(log.text.match(/Not using the saved instances of DEFAULT_GROUP@@stock/g)).toHaveLength(1);
  });

  it('stays new while Nacos confirms it, with no more than one write a day', async () => {
    const { readRecord, afterPolls, restartInOutage } = await follow();
    const record = readRecord();
    passDays(0.9);
    await afterPolls();
    expect(readRecord()).toBe(record);

    passDays(30);
    await eventually(() => readRecord() !== record);
    expect(await (await restartInOutage(1)).naming.getAllInstances('stock')).toMatchObject([stock]);
  });

  it('grows old while only pushEmptyProtection keeps it', async () => {
    const { first, provider, afterPolls, restartInOutage } = await follow({ pushEmptyProtection: true });
    await provider.deregisterInstance('stock', stock);
    await eventually(async () => (await first.naming.getServiceInfo('stock')).stale);
    passDays(30);
    await afterPolls();
    const { naming } = await restartInOutage(0);
    await expect(naming.getAllInstances('stock')).rejects.toMatchObject({ code: 'UNAVAILABLE' });
  });
});

describe('two clusters at one address', () => {
  it('stay apart after the folder was emptied', async () => {
    const { naming, parts } = await startApp({ serverAddr: (await startNacos()).serverAddr });
    await naming.registerInstance('stock', stock);
    await eventually(async () => (await naming.getAllInstances('stock', { subscribe: false })).length === 1);
    await parts.cache.flush();
    const note = join(parts.cache.root!, 'route');
    const route = readFileSync(note, 'utf8');
    rmSync(parts.cache.root!, { recursive: true });
    await parts.cache.checkForLoss();
    expect(readFileSync(note, 'utf8')).toBe(route);
  });

  it.each([
    ['a full disk left the note empty', ''],
    ['both wrote the note at once', '9848/nacos\n9848/other\n'],
  ])('stay apart if %s', (_, note) => {
    const root = join(tempDir(), 'cluster');
    writeFileSync(join(claimFolder(root, '9848/nacos')!, 'route'), note);
    expect(claimFolder(root, '9848/nacos')).toBe(root);
    expect(claimFolder(root, '9848/other')).not.toBe(root);
  });

  const routes = [
    ['http', { contextPath: '/other' }],
    ['grpc', { grpcPortOffset: 0 }],
  ] as const;

  it.each(routes)('share no saved list over %s, but each gets what a release saved', async (transport, route) => {
    const nacos = await startNacos();
    await (await startApp({ serverAddr: nacos.serverAddr })).naming.registerInstance('stock', stock);
    const proxy = await FaultProxy.start(nacos);
    const options = { serverAddr: proxy.serverAddr, transport, cacheDir: tempDir() };
    const first = await startApp(options);
    await eventually(async () => expect(await first.naming.getAllInstances('stock')).toMatchObject([stock]));
    await first.app.close();
    await proxy.refuse();
    const lookUp = async (more: NacosModuleOptions = {}) =>
      (await startApp({ ...options, requestTimeoutMs: 250, ...more })).naming.getAllInstances('stock');

    await expect(lookUp(route)).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    expect(await lookUp()).toMatchObject([stock]);

    // A release wrote no route, whatever its options, and all shared its folder.
    const cacheDir = tempDir();
    const released = join(cacheDir, basename(first.parts.cache.root!));
    cpSync(first.parts.cache.root!, released, { recursive: true, preserveTimestamps: true });
    rmSync(join(released, 'route'));
    expect(await lookUp({ ...route, cacheDir })).toMatchObject([stock]);
    expect(await lookUp({ cacheDir })).toMatchObject([stock]);
    expect(readdirSync(cacheDir)).toHaveLength(2);
  });
});
