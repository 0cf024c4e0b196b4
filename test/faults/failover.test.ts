import { describe, expect, jest, test } from '@jest/globals';
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseFailoverFile, SWITCH_FILE } from '../../lib/discovery/failover/failover-files.js';
import { partsOf, TRANSPORTS } from '../support/app.js';
import { tempDir } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';
import { at, portsOf, startScene, watchPorts } from './scene.js';

const STOCK = 'DEFAULT_GROUP%40%40stock';

/** The naming cache of the official Java client, as it wrote it. */
function javaFolder(version: string) {
  return fileURLToPath(new URL(`fixtures/java-client-${version}`, import.meta.url));
}

function listOf(...ports: number[]) {
  return JSON.stringify({ name: 'stock', hosts: ports.map((port) => at(port)) });
}

async function failoverScene(transport: 'grpc' | 'http' = 'grpc') {
  const scene = await startScene(transport);
  const cacheDir = tempDir();
  const folder = join(cacheDir, 'test', 'naming', 'public', 'failover');
  const provider = await scene.directApp();
  await provider.naming.registerInstance('stock', at(8001));
  return {
    ...scene,
    provider,
    folder,
    write: (name: string, text: string | Buffer) => {
      mkdirSync(folder, { recursive: true });
      writeFileSync(join(folder, name), text);
    },
    saved: (name = STOCK) => portsOf(parseFailoverFile(name, readFileSync(join(folder, name), 'utf8')).instances),
    app: async (options = {}, more = {}) => {
      const app = await scene.app({ cacheDir, cacheName: 'test', requestTimeoutMs: 10_000, ...options }, more);
      return {
        ...app,
        check: () => partsOf(app.app).directory.failover.check(),
        backUp: async () => {
          await partsOf(app.app).directory.backups.write();
          await partsOf(app.app).cache.flush();
        },
      };
    },
  };
}

const BY_HAND = { intervals: { backupMs: 600_000, failoverMs: 600_000 } };

describe('the failover switch', () => {
  test.each(TRANSPORTS)(
    'replaces the list for lookups and watchers until it is turned off, over %s',
    async (transport) => {
      const { write, folder, provider, ...scene } = await failoverScene(transport);
      await provider.naming.registerInstance('billing', at(8500));
      const { naming } = await scene.app();
      const stock = watchPorts(naming.watch('stock'));
      await stock.reaches([8001]);

      write(STOCK, listOf(9001));
      write(SWITCH_FILE, '1');
      await stock.reaches([9001]);
      await provider.naming.registerInstance('stock', at(8002));
      expect(await naming.getServiceInfo('stock')).toMatchObject({ source: 'failover', instances: [at(9001)] });
      expect(await naming.getServiceInfo('billing')).toMatchObject({ source: 'server', instances: [at(8500)] });

      rmSync(join(folder, SWITCH_FILE));
      await stock.reaches([8001, 8002]);
    },
  );

  test('sees an edited data file, even with the old time', async () => {
    const { write, folder, ...scene } = await failoverScene();
    write(SWITCH_FILE, '1');
    const { naming, check } = await scene.app(BY_HAND);
    for (const port of [9001, 9002]) {
      write(STOCK, listOf(port));
      utimesSync(join(folder, STOCK), 1000, 1000);
      await check();
      expect(portsOf(await naming.getAllInstances('stock'))).toEqual([port]);
    }
  });

  test.each(['1.4.8', '2.5.1'])(
    'serves the files of the Java client %s from the start, with Nacos down',
    async (version) => {
      const { write, folder, proxy, ...scene } = await failoverScene();
      cpSync(javaFolder(version), folder, { recursive: true });
      write(SWITCH_FILE, '1\r\n');
      await proxy.refuse();
      const { naming, log } = await scene.app();
      const instances = [
        at(7001, { weight: 1, clusterName: 'east', metadata: { zone: '杭州' } }),
        at(7002, { weight: 2.5, clusterName: 'west', metadata: { zone: 'b' } }),
      ];
      expect(await naming.getAllInstances('stock')).toMatchObject(instances);
      expect(await naming.getAllInstances('SHOP@@pay.v2')).toMatchObject(instances);
      expect(await naming.selectOneHealthyInstance('pay.v2', { group: 'SHOP', clusters: ['west'] })).toMatchObject(
        at(7002),
      );
      expect(log.text).not.toContain('Ignoring');
    },
  );

  test('takes files as editors save them, and names the cause for those that it cannot trust', async () => {
    const { write, ...scene } = await failoverScene();
    const { naming, check, log } = await scene.app(BY_HAND);
    const portsWith = async (name: string, text: string | Buffer) => {
      write(name, text);
      await check();
      await check();
      return portsOf(await naming.getAllInstances('stock'));
    };
    write(STOCK, listOf(9001));
    for (const [on, off] of [
      ['1', '0'],
      ['\uFEFF1\r\n', '\uFEFF0\r\n'],
      ['\n 1 \n\n', ''],
      ['# note\r1\r', '0\n1\n'],
    ]) {
      expect(await portsWith(SWITCH_FILE, on)).toEqual([9001]);
      expect(await portsWith(SWITCH_FILE, off)).toEqual([8001]);
    }
    expect(await portsWith(SWITCH_FILE, Buffer.from('\uFEFF1\r\n', 'utf16le'))).toEqual([8001]);
    expect(log.lines('warn').at(-1)).toContain('UTF-8');

    write(SWITCH_FILE, '1');
    const indented = JSON.stringify(JSON.parse(listOf(9001, 9002)), null, 2).replaceAll('\n', '\r\n');
    const hostPerLine = `${JSON.stringify(at(9001))}\r\n\r\n${JSON.stringify(at(9002))}\r\n`;
    for (const text of [indented, `\uFEFF${indented}`, hostPerLine, `\uFEFF${hostPerLine}`]) {
      expect(await portsWith(STOCK, text)).toEqual([9001, 9002]);
    }
    for (const [text, cause] of [
      [listOf(9001, 9002).slice(0, -30), 'it is not whole JSON'],
      [listOf(70_000), 'hosts.0.port is missing or wrong'],
      [listOf(), 'it lists no instance'],
      [Buffer.from(listOf(9001), 'utf16le'), 'it is not UTF-8'],
      [Buffer.from(listOf(9001).replace('}]', ',"metadata":{"zone":"é"}}]'), 'latin1'), 'it is not UTF-8'],
      [' '.repeat(10 * 1024 * 1024 + 1), 'limit of 10 MiB'],
    ] as const) {
      write(STOCK, listOf(9001));
      await check();
      log.entries.length = 0;
      expect(await portsWith(STOCK, text)).toEqual([8001]);
      expect(log.lines('warn')).toEqual([expect.stringContaining(cause)]);
    }
  });
});

describe('failover backups', () => {
  test('can be switched to after a restart with Nacos down', async () => {
    const { write, saved, proxy, ...scene } = await failoverScene();
    const first = await scene.app({ intervals: { backupMs: 2 } });
    await first.naming.getAllInstances('stock');
    await eventually(() => expect(saved()).toEqual([8001]), 45_000);
    await first.app.close();

    write(SWITCH_FILE, '1');
    await proxy.refuse();
    const { naming } = await scene.app();
    expect(await naming.getServiceInfo('stock')).toMatchObject({ source: 'failover', instances: [at(8001)] });
  });

  test('begin even if the status was read before the first lookup', async () => {
    const { saved, ...scene } = await failoverScene();
    const { naming, parts } = await scene.app({ intervals: { backupMs: 2 } });
    // As the status does.
    await parts.directory.failover.start();
    await naming.getAllInstances('stock');
    await eventually(() => expect(saved()).toEqual([8001]), 45_000);
  });

  test('come after 10 seconds, after 30 minutes, and then daily', async () => {
    const { parts } = await (await failoverScene()).app({ intervals: {} });
    const write = jest.spyOn(parts.directory.backups, 'write').mockResolvedValue();
    jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate', 'queueMicrotask', 'performance'] });
    try {
      parts.directory.backups.start();
      for (const [done, seconds] of [10, 30 * 60 - 10, 24 * 3600, 24 * 3600].entries()) {
        await jest.advanceTimersByTimeAsync(seconds * 1000 - 1);
        expect(write).toHaveBeenCalledTimes(done);
        await jest.advanceTimersByTimeAsync(1);
        expect(write).toHaveBeenCalledTimes(done + 1);
      }
    } finally {
      jest.useRealTimers();
    }
  });

  test("spare an operator's files, and the last list of a service that has emptied", async () => {
    const { write, saved, folder, provider, ...scene } = await failoverScene();
    const { app, naming } = await scene.app(BY_HAND);
    const backUp = async (...services: string[]) => {
      for (const service of services) await naming.getAllInstances(service);
      await partsOf(app).directory.backups.write();
      await partsOf(app).cache.flush();
    };
    const stock = watchPorts(naming.watch('stock'));
    await stock.reaches([8001]);
    write(SWITCH_FILE, '1');
    await backUp();
    expect(existsSync(join(folder, STOCK))).toBe(false);
    write(SWITCH_FILE, '0');
    await backUp();

    const ours = readFileSync(join(folder, STOCK), 'utf8');
    write('DEFAULT_GROUP%40%40copied', ours);
    for (const service of ['copied', 'edited']) await provider.naming.registerInstance(service, at(8500));
    await backUp('copied', 'edited');
    const edited = 'DEFAULT_GROUP%40%40edited';
    write(edited, readFileSync(join(folder, edited), 'utf8').replace('8500', '9500'));
    await provider.naming.deregisterInstance('stock', at(8001));
    await stock.reaches([]);
    await backUp();
    expect([saved(), saved('DEFAULT_GROUP%40%40copied'), saved(edited)]).toEqual([[8001], [8001], [9500]]);
  });

  test('hold every service, whatever its name', async () => {
    const { write, provider, proxy, ...scene } = await failoverScene();
    const names = [
      'meta',
      'old.bak',
      'a+b',
      'a%40b',
      '../up',
      'x.json',
      'Pay',
      'pay',
      'nul.x@@a',
      'dot.',
      'é'.repeat(300),
    ];
    const { naming, backUp, check } = await scene.app(BY_HAND);
    for (const [index, name] of names.entries()) {
      await provider.naming.registerInstance(name, at(9000 + index));
      await naming.getAllInstances(name);
    }
    await backUp();
    await proxy.refuse();
    write(SWITCH_FILE, '1');
    await check();
    for (const [index, name] of names.entries()) {
      expect([name, await naming.getServiceInfo(name)]).toMatchObject([
        name,
        { source: 'failover', instances: [at(9000 + index)] },
      ]);
    }
  });
});
