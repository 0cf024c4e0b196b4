import { expect, test } from '@jest/globals';
import { NacosStatus } from '../../lib/index.js';
import { nacosNest } from '../tools/cli/support.js';
import { startApp, startNacos, TRANSPORTS } from '../support/app.js';
import { collect, eventually } from '../support/wait.js';

const ADMIN = { username: 'nacos', password: 'right' };
const ID = 'orders.yaml';
const OVER_HTTP = { transport: 'http', appName: 'orders' } as const;

async function nacosWithoutV1(options: object = {}) {
  const nacos = await startNacos({ v1Api: false, ...options });
  await nacos.publish(ID, 'limit: 1');
  return nacos;
}

test('an app starts on the documents of a server with no v1 API, polls them, and is up', async () => {
  const nacos = await nacosWithoutV1({ auth: ADMIN });
  const { app, config, log } = await startApp({ ...OVER_HTTP, ...ADMIN, serverAddr: nacos.serverAddr });
  expect(config.explain('limit')).toMatchObject({ source: 'server' });
  const rules = collect(config.watchConfig('rules'));
  await eventually(() => rules.values.length > 0);

  await config.publishConfig(ID, 'limit: 2', { casMd5: (await config.getDocument(ID))!.md5 });
  await config.publishConfig('rules', 'one');
  await eventually(() => expect([config.get('limit'), rules.values]).toEqual([2, [undefined, 'one']]));
  await expect(config.publishConfig(ID, 'limit: 3', { casMd5: '0' })).rejects.toMatchObject({ code: 'CAS_CONFLICT' });
  expect(app.get(NacosStatus).report()).toMatchObject({ state: 'up', problems: [] });
  expect(log.text).toContain('so documents are polled');
  expect([log.lines('warn'), log.lines('error')]).toEqual([[], []]);
});

test('"not found" during a write of the document is not taken for its deletion', async () => {
  const nacos = await nacosWithoutV1();
  const { config } = await startApp({ transport: 'http', serverAddr: nacos.serverAddr });
  const { documents } = (nacos as any).state;
  const servedTo = documents.servedTo.bind(documents);
  let reads = 0;
  documents.servedTo = (...args: unknown[]) => (++reads <= 2 ? undefined : servedTo(...args));
  expect(await config.getConfig(ID)).toBe('limit: 1');

  // An absence that has been confirmed costs one request.
  await config.getConfig('absent');
  reads = 10;
  expect([await config.getConfig('absent'), reads]).toEqual([undefined, 11]);
});

test('instances of every cluster are found, and one that the server has forgotten comes back', async () => {
  const nacos = await nacosWithoutV1({ timings: { beatExpiryMs: 1 } });
  const { naming } = await startApp({ transport: 'http', serverAddr: nacos.serverAddr });
  const metadata = {
    'preserved.heart.beat.interval': '50',
    'preserved.heart.beat.timeout': '60000',
    'preserved.ip.delete.timeout': '60000',
  };
  await naming.registerInstance('stock', { ip: '127.0.0.1', port: 7001, clusterName: 'east', metadata });
  expect(await naming.getAllInstances('stock')).toMatchObject([{ port: 7001, clusterName: 'east', metadata }]);

  const url = `http://${nacos.serverAddr}/nacos/v3/client/ns/instance?serviceName=stock&ip=127.0.0.1&port=7001`;
  expect(await (await fetch(url, { method: 'DELETE' })).json()).toMatchObject({ code: 0 });
  await eventually(() => expect(nacos.instances('stock')).toMatchObject([{ port: 7001, metadata }]));
});

test('a running app follows its server to a version with no v1 API, and back', async () => {
  let nacos = await startNacos();
  await nacos.publish(ID, 'limit: 1');
  const { port, serverAddr } = nacos;
  const { app, config, transport } = await startApp({ ...OVER_HTTP, serverAddr, intervals: { healthCheckMs: 50 } });
  for (const [limit, v1Api] of [
    [2, false],
    [3, true],
  ] as const) {
    await nacos.close();
    // The v3 API stays, so only a new session can find that the v1 API is back.
    if (v1Api) await eventually(() => transport.config.connection.state.state !== 'connected');
    nacos = await startNacos({ port, v1Api });
    await nacos.publish(ID, `limit: ${limit}`);
    await eventually(() => config.get('limit') === limit);
    await nacos.publish(ID, `limit: ${10 * limit}`);
    await eventually(() => config.get('limit') === 10 * limit);
    await eventually(() => expect(app.get(NacosStatus).report().problems).toEqual([]));
  }
  await eventually(() => nacos.listenerCount(ID) === 1);
});

test('an app with a tag is told that the v3 API ignores it', async () => {
  const { log } = await startApp({ ...OVER_HTTP, tag: 'blue', serverAddr: (await nacosWithoutV1()).serverAddr });
  expect(log.lines('warn')).toEqual([expect.stringContaining('ignores tags')]);
});

test.each(TRANSPORTS)('doctor passes a server with no v1 API over %s, and names a missing login', async (transport) => {
  const { serverAddr } = await nacosWithoutV1({ auth: ADMIN });
  const line = `doctor -s ${serverAddr} -a orders --transport ${transport}`;
  const sound = await nacosNest(line, { env: { NACOS_USERNAME: 'nacos', NACOS_PASSWORD: 'right' } });
  expect(sound).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/ok +http .*v3 API only.*Failures: 0\. Warnings: 0/s),
  });
  expect((await nacosNest(line)).stdout).toMatch(/FAIL +login +The server wants a login, and none is set/);
  await expect(startApp({ transport, serverAddr, appName: 'orders' })).rejects.toMatchObject({
    code: 'FORBIDDEN',
    message: expect.stringContaining('The server wants a login'),
  });
});
