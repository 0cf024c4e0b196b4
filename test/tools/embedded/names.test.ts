import { describe, expect, it } from '@jest/globals';
import { readdirSync } from 'node:fs';
import { nameProblem, type NameKind } from '../../../lib/transport/protocol/names.js';
import { startApp, startNacos, TRANSPORTS } from '../../support/app.js';
import { tempDir } from '../../support/cleanup.js';
import { eventually } from '../../support/wait.js';

const ip = '127.0.0.1';
const metadata = { note: 'x'.repeat(1500) };

describe.each(TRANSPORTS)('names and sizes over %s', (transport) => {
  it('pass when the server takes them', async () => {
    const dir = tempDir();
    const nacos = await startNacos({ paramCheck: false, dir });
    const scope = { group: '财务', namespace: 'n'.repeat(100) };
    await nacos.publish('报表.yaml', 'limit: 1', scope);
    const { config, naming } = await startApp({
      serverAddr: nacos.serverAddr,
      transport,
      namespace: scope.namespace,
      appName: '报表',
      config: { group: scope.group },
    });
    expect(config.get('limit')).toBe(1);

    await config.publishConfig('报表.yaml', 'limit: 2');
    await eventually(() => expect(config.get('limit')).toBe(2));
    await naming.registerInstance('库存 服务', { ip, port: 7001, metadata });
    await eventually(async () => expect(await naming.getAllInstances('库存 服务')).toMatchObject([{ metadata }]));
    expect(readdirSync(`${dir}/namespace=${scope.namespace}/group=财务`)).toEqual(['报表.yaml']);
  });

  it("fail with the server's reason when it does not, and harm no other instance", async () => {
    const nacos = await startNacos();
    const { config, naming } = await startApp({ serverAddr: nacos.serverAddr, transport });
    const rejection = (reason: RegExp) => ({ code: 'INVALID_ARGUMENT', message: expect.stringMatching(reason) });
    await naming.registerInstance('stock', { ip, port: 7001 });

    await expect(config.getConfig('报表.yaml')).rejects.toMatchObject(rejection(/'dataId' is illegal/));
    await expect(config.publishConfig('报表.yaml', 'a: 1')).rejects.toMatchObject(rejection(/'dataId' is illegal/));
    await expect(config.getConfig('a', { namespace: '生产' })).rejects.toMatchObject(rejection(/not its display name/));
    await expect(naming.registerInstance('stock', { ip, port: 7002, metadata })).rejects.toMatchObject(
      rejection(/should not exceed 1024/),
    );
    await naming.registerInstance('stock', { ip, port: 7003 });
    expect(nacos.instances('stock').map(({ port }) => port)).toEqual([7001, 7003]);
  });

  it('that the server rejects do not stop the pushes of other documents', async () => {
    const nacos = await startNacos();
    await nacos.publish('orders.yaml', 'limit: 1');
    const { config } = await startApp({ serverAddr: nacos.serverAddr, transport, appName: 'orders' });
    config.watchConfig('报表.yaml').subscribe({ error: () => {} });

    for (const limit of [2, 3, 4]) {
      await nacos.publish('orders.yaml', `limit: ${limit}`);
      await eventually(() => expect(config.get('limit')).toBe(limit));
    }
  });
});

it('the embedded server keeps the rules that Nacos has even with its parameter check off', async () => {
  const nacos = await startNacos({ paramCheck: false });

  await expect(nacos.publish('a*b', 'text')).rejects.toThrow('invalid dataId');
  await expect(nacos.publish('a', 'text', { namespace: '..\\up' })).rejects.toThrow('invalid tenant');
});

it.each<[NameKind, string[]]>([
  ['dataId', ['', 'a/b', 'a\u0001b', 'a\u0002b', 'a%01b', 'a+b', 'a b', 'a\nb', 'a\u2028b', 'a\uD800']],
  ['namespace', ['a/b', 'a\u0001']],
  ['group', ['a/b', 'a@@b', 'a@']],
  ['service', ['a@@b', ' a', 'a\u3000', 'a\rb']],
  ['cluster', ['a,b', 'a#b']],
  ['ip', ['a b', 'a#1']],
])('the client refuses a %s that it could not send or keep apart', (kind, names) => {
  expect(names.filter((name) => !nameProblem(kind, name))).toEqual([]);
});
