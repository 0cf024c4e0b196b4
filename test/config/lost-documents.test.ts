import { describe, expect, test } from '@jest/globals';
import { rmSync } from 'node:fs';
import type { NacosModuleOptions } from '../../lib/index.js';
import { TRANSPORTS } from '../support/app.js';
import { tempDir } from '../support/cleanup.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { eventually } from '../support/wait.js';
import { boot, nacosWith, startOrders } from './support.js';

const DOCUMENTS = { 'db.yaml': 'db: 1', 'extra.yaml': 'extra: 1', 'orders.yaml': 'own: 1' };
const ALL = { db: 1, extra: 1, own: 1 };

async function setUp(options: NacosModuleOptions = {}) {
  let server = await nacosWith(DOCUMENTS);
  const nacos = {
    publish: (dataId: string, content: string) => server.publish(dataId, content),
    remove: (dataId: string) => server.remove(dataId),
  };
  const proxy = await FaultProxy.start(server);
  const config = { imports: ['db.yaml', { dataId: 'extra.yaml', optional: true }] };
  const all = { serverAddr: proxy.serverAddr, cacheDir: tempDir(), config, ...options };
  const start = (more?: NacosModuleOptions) => startOrders({ ...all, ...more });
  const valuesOfARun = async (more?: NacosModuleOptions) => {
    const { app, config } = await start(more);
    await app.close();
    return config.get('');
  };
  const valuesInAnOutage = async () => {
    await proxy.refuse();
    return valuesOfARun({ requestTimeoutMs: 100 }).finally(() => proxy.restore());
  };
  /** A new server has no history either. */
  const loseAll = async () => {
    await proxy.refuse();
    server = await nacosWith({});
    proxy.targetPort = server.port;
    await proxy.restore();
  };
  return { nacos, start, valuesOfARun, valuesInAnOutage, loseAll };
}

describe('when Nacos has lost all documents', () => {
  test.each(TRANSPORTS)(
    'over %s, each start uses the last good copies, until they are published again',
    async (transport) => {
      const { nacos, start, valuesOfARun, valuesInAnOutage, loseAll } = await setUp({ transport });
      await valuesOfARun();
      await loseAll();
      expect([await valuesOfARun(), await valuesInAnOutage()]).toEqual([ALL, ALL]);
      const { config, status } = await start();

      expect([config.get(''), config.explain('own')!.source]).toEqual([ALL, 'snapshot']);
      expect(status.summary()).toMatchObject({ state: 'degraded', rejectedEdits: 0 });
      expect(status.summary().problems[0]!.reason).toMatch(/saved copy of .* Nacos does not have it/);
      for (const [dataId, content] of Object.entries({ ...DOCUMENTS, 'orders.yaml': 'own: 2' }))
        await nacos.publish(dataId, content);
      await eventually(() => expect([config.get('own'), status.summary().state]).toEqual([2, 'up']));
    },
  );

  test('a running app does not overwrite its copies', async () => {
    const { start, valuesOfARun, loseAll } = await setUp();
    const { app, config, store } = await start();
    await loseAll();
    await eventually(() => store.activity.rejectedEdits === 2 && config.get('extra') === undefined);
    await app.close();

    expect(await valuesOfARun()).toEqual(ALL);
  });

  test('the log says how to drop the copies', async () => {
    const { start, valuesOfARun, loseAll } = await setUp({ config: {} });
    await valuesOfARun();
    await loseAll();
    const { app, log, config } = await start();
    await app.close();
    expect(config.get('')).toEqual({ own: 1 });
    rmSync(/remove the folder (.*) and restart/.exec(log.lines('warn').join())![1]!, { recursive: true });

    expect(await valuesOfARun()).toEqual({});
  });
});

test('a document that was deleted beside others stays away, until it is published again', async () => {
  const { nacos, valuesOfARun, valuesInAnOutage, loseAll } = await setUp();
  await valuesOfARun();
  await nacos.remove('extra.yaml');
  const without = { db: 1, own: 1 };
  expect([await valuesOfARun(), await valuesInAnOutage()]).toEqual([without, without]);
  await loseAll();
  expect(await valuesOfARun()).toEqual(without);

  for (const [dataId, content] of Object.entries(DOCUMENTS)) await nacos.publish(dataId, content);
  expect([await valuesOfARun(), await valuesInAnOutage()]).toEqual([ALL, ALL]);
});

describe.each(TRANSPORTS)("over %s, an app's only document stays deleted", (transport) => {
  test('if the app saw the deletion, even with no history and in an outage', async () => {
    const { nacos, start, valuesOfARun, valuesInAnOutage, loseAll } = await setUp({ transport, config: {} });
    const { app, store, config } = await start();
    await nacos.remove('orders.yaml');
    await eventually(() => store.activity.rejectedEdits === 1);
    expect(config.get('own')).toBe(1);
    await app.close();
    await loseAll();

    expect([await valuesInAnOutage(), await valuesOfARun()]).toEqual([{}, {}]);
  });

  test('if the history shows the deletion', async () => {
    const { nacos, valuesOfARun, valuesInAnOutage } = await setUp({ transport, config: {} });
    await valuesOfARun();
    await nacos.remove('orders.yaml');

    expect([await valuesOfARun(), await valuesInAnOutage()]).toEqual([{}, {}]);
  });
});

test('an app with no documents can say so, as the warning advises', async () => {
  const warnings = async (options: NacosModuleOptions) => (await boot({}, options)).log.lines('warn');

  expect(await warnings({})).toEqual([expect.stringContaining('set config.appDocuments to false')]);
  expect(await warnings({ config: { appDocuments: false } })).toEqual([]);
});

test('a required import that was deleted beside others still fails the start', async () => {
  const { nacos, start, valuesOfARun } = await setUp();
  await valuesOfARun();
  await nacos.remove('db.yaml');

  await expect(start()).rejects.toMatchObject({ code: 'DOCUMENT_NOT_FOUND' });
});

test.each([
  [
    ['orders.yaml', 'override.yaml'],
    ['orders', 'orders.yaml', 'override.yaml', 'orders-dev.yaml'],
  ],
  [
    ['orders-dev.yaml', 'override.yaml'],
    ['orders', 'orders.yaml', 'orders-dev.yaml', 'override.yaml'],
  ],
  [
    ['override.yaml', 'orders.yaml'],
    ['override.yaml', 'orders', 'orders.yaml', 'orders-dev.yaml'],
  ],
  [
    ['override.yaml', 'orders.yaml', 'override.yaml'],
    ['orders', 'orders.yaml', 'override.yaml', 'orders-dev.yaml'],
  ],
])('with the imports %j, the layers are %j', async (imports, order) => {
  const documents = Object.fromEntries(order.map((dataId) => [dataId, 'a: 1']));
  const { config } = await boot(documents, { profiles: 'dev', config: { imports } });
  const { layer, hides } = config.explain('a')!;

  expect([layer, ...hides.map((origin) => origin.layer)].reverse()).toEqual(order);
});
