import { describe, expect, it } from '@jest/globals';
import { startApp, startNacos } from '../support/app.js';
import { setEnv } from '../support/cleanup.js';
import { deadAddress, FaultProxy } from '../support/fault-proxy.js';
import { failure, scriptedGrpc } from '../support/scripted-nacos.js';
import { collect, eventually } from '../support/wait.js';

const ip = '127.0.0.1';
const stock = (ports: number[], lastRefTime = 1) => ({
  serviceInfo: { name: 'stock', groupName: 'DEFAULT_GROUP', lastRefTime, hosts: ports.map((port) => ({ ip, port })) },
});
const portsSeen = (seen: { values: readonly (readonly { port: number }[])[] }) =>
  seen.values.map((instances) => instances.map(({ port }) => port));

describe('the gRPC handshake', () => {
  it('labels each connection, and asks for the setup ack', async () => {
    const server = await scriptedGrpc({ ConfigQueryRequest: () => failure(300), ServiceQueryRequest: () => stock([]) });
    const { config, naming } = await startApp(server.options);
    await config.getConfig('a');
    await naming.getAllInstances('stock', { subscribe: false });
    expect(server.streamed).toMatchObject([
      { clientIp: ip, body: { abilityTable: {}, labels: { source: 'sdk', module: 'config' } } },
      { clientIp: ip, body: { abilityTable: {}, labels: { source: 'sdk', module: 'naming' } } },
    ]);
  });

  it('sends nothing to a server that does not negotiate until that has registered the connection', async () => {
    let checks = 0;
    const unknown = failure(301, 'Connection is unregistered.', 'ErrorResponse');
    const server = await scriptedGrpc(
      { HealthCheckRequest: () => (++checks < 4 ? unknown : {}), ConfigQueryRequest: () => ({ content: `${checks}` }) },
      { negotiates: false },
    );
    expect(await (await startApp(server.options)).config.getConfig('a')).toBe('4');
    expect(server.streams).toHaveLength(1);
  });

  it('registers nothing in the first moment in which such a server answers, since it would drop that', async () => {
    let [knownAt, registeredAt] = [0, 0];
    const server = await scriptedGrpc(
      {
        HealthCheckRequest: () => ((knownAt ||= performance.now()), {}),
        InstanceRequest: () => ((registeredAt ||= performance.now()), {}),
      },
      { negotiates: false },
    );
    await (await startApp(server.options)).naming.registerInstance('stock', { ip, port: 1 });
    expect(registeredAt - knownAt).toBeGreaterThan(90);
  });

  it('gives up on a server that promises a setup ack and sends none', async () => {
    const server = await scriptedGrpc({}, { acksSetup: false });
    const { naming } = await startApp({ ...server.options, requestTimeoutMs: 1000 });
    await expect(naming.getAllInstances('stock')).rejects.toThrow(/did not confirm the setup/);
    expect(server.received('ServiceQueryRequest')).toEqual([]);
  });

  it('ignores proxy variables', async () => {
    const proxy = `http://${await deadAddress()}`;
    setEnv({ grpc_proxy: proxy, https_proxy: proxy, http_proxy: proxy, HTTP_PROXY: proxy, no_proxy: '', NO_PROXY: '' });
    const auth = { username: 'nacos', password: 'secret' };
    const { naming } = await startApp({ serverAddr: (await startNacos({ auth })).serverAddr, ...auth });
    expect(await naming.getAllInstances('stock', { subscribe: false })).toEqual([]);
  });
});

describe('gRPC pushes', () => {
  it('are each acked with their id, known or not', async () => {
    const server = await scriptedGrpc({ SubscribeServiceRequest: () => stock([]) });
    const seen = collect((await startApp(server.options)).naming.watch('stock'));
    await eventually(() => seen.values.length === 1);
    server.push('ClientDetectionRequest', { requestId: '7' });
    server.push('SomethingNewRequest', { requestId: '8' });
    server.push('NotifySubscriberRequest', { requestId: '9', ...stock([1]) });
    await eventually(() =>
      expect(server.streamed.slice(1).map(({ type, body }) => [type, body.requestId, body.resultCode])).toEqual([
        ['ClientDetectionResponse', '7', 200],
        ['SomethingNewResponse', '8', 200],
        ['NotifySubscriberResponse', '9', 200],
      ]),
    );
  });

  it("count in the order sent, whatever the server's clock says", async () => {
    const server = await scriptedGrpc({ SubscribeServiceRequest: () => stock([1], 5000) });
    const seen = collect((await startApp(server.options)).naming.watch('stock'));
    await eventually(() => seen.values.length === 1);
    server.push('NotifySubscriberRequest', stock([2], 10));
    await eventually(() => expect(portsSeen(seen)).toEqual([[1], [2]]));
  });

  it('win over a subscribe reply that they overtook', async () => {
    const server = await scriptedGrpc({
      async SubscribeServiceRequest() {
        server.push('NotifySubscriberRequest', { requestId: '1', ...stock([2]) });
        await eventually(() => server.streamed.length === 2);
        return stock([1]);
      },
    });
    const { naming } = await startApp(server.options);
    expect(await naming.getAllInstances('stock', { subscribe: true })).toMatchObject([{ port: 2 }]);
  });

  it('that make no sense cost a new connection, not the instances', async () => {
    const server = await scriptedGrpc({ SubscribeServiceRequest: () => stock([1]) });
    const seen = collect((await startApp(server.options)).naming.watch('stock'));
    await eventually(() => seen.values.length === 1);
    server.push('NotifySubscriberRequest', { serviceInfo: { name: 'stock' } });
    await eventually(() => server.received('SubscribeServiceRequest').length === 2);
    expect(portsSeen(seen)).toEqual([[1]]);
  });

  it.each([undefined, null, '', 'public'])('for config may spell the default namespace as %j', async (tenant) => {
    let content = 'one';
    const server = await scriptedGrpc({ ConfigQueryRequest: () => ({ content }) });
    const seen = collect((await startApp({ ...server.options, namespace: 'public' })).config.watchConfig('a'));
    await eventually(() => server.received('ConfigBatchListenRequest').length > 0 && seen.values.length === 1);
    content = 'two';
    server.push('ConfigChangeNotifyRequest', { dataId: 'a', group: 'DEFAULT_GROUP', tenant });
    await eventually(() => expect(seen.values).toEqual(['one', 'two']));
    expect(server.received('ConfigQueryRequest')[0].body.tenant).toBe('');
  });
});

describe('gRPC requests', () => {
  it.each([
    ['Nacos 2', '', {}],
    ['Nacos 3', 'public', { fuzzyWatch: true }],
  ])('listen on %s to the default namespace as %j', async (_server, tenant, abilities) => {
    const server = await scriptedGrpc({ ConfigQueryRequest: () => ({ content: 'one' }) }, { abilities });
    collect((await startApp(server.options)).config.watchConfig('a'));
    await eventually(() => server.received('ConfigBatchListenRequest').length > 0);
    expect(server.received('ConfigBatchListenRequest')[0].body.configListenContexts).toMatchObject([{ tenant }]);
  });

  it('state false and 0, and name the default namespace public for naming', async () => {
    const server = await scriptedGrpc();
    const { naming } = await startApp(server.options);
    await naming.registerInstance('stock', { ip, port: 1, weight: 0, enabled: false, healthy: false });
    expect(server.received('InstanceRequest')[0].body).toMatchObject({
      namespace: 'public',
      groupName: 'DEFAULT_GROUP',
      instance: { weight: 0, enabled: false, healthy: false, ephemeral: true },
    });
  });

  it('do not read a server that is starting as an absent document', async () => {
    const server = await scriptedGrpc({ ConfigQueryRequest: () => failure(300, 'starting', 'ErrorResponse') });
    const { config } = await startApp(server.options);
    await expect(config.getConfig('a')).rejects.toMatchObject({ code: 'UNAVAILABLE' });
  });

  it('read again a document that is being written', async () => {
    const replies = [failure(400, 'requested file is being modified, please try later.'), { content: 'one' }];
    const server = await scriptedGrpc({ ConfigQueryRequest: () => replies.shift()! });
    expect(await (await startApp(server.options)).config.getConfig('a')).toBe('one');
  });

  it.each([301, -401])('go again on a new connection after error %d', async (code) => {
    const replies = [failure(code, 'unregistered', 'ErrorResponse'), stock([1])];
    const server = await scriptedGrpc({ ServiceQueryRequest: () => replies.shift()! });
    expect(await (await startApp(server.options)).naming.getAllInstances('stock', { subscribe: false })).toHaveLength(
      1,
    );
    expect(server.streams).toHaveLength(2);
  });

  it('are not repeated when a compare-and-set may have arrived', async () => {
    const server = await scriptedGrpc({
      ConfigQueryRequest: () => ({ content: 'old' }),
      ConfigPublishRequest: () => (server.streams[0].end(), new Promise(() => {})),
    });
    const { config } = await startApp(server.options);
    const publishing = config.publishConfig('a', 'one', { casMd5: 'f'.repeat(32) });
    await expect(publishing).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    expect(server.received('ConfigPublishRequest')).toHaveLength(1);
  });

  it('say so when an old server cannot hold a second instance, and keep the first', async () => {
    const server = await scriptedGrpc({ BatchInstanceRequest: () => failure(302, 'no handler', 'ErrorResponse') });
    const { naming } = await startApp(server.options);
    await naming.registerInstance('stock', { ip, port: 1 });
    await expect(naming.registerInstance('stock', { ip, port: 2 })).rejects.toThrow(/Before Nacos 2\.1\.1/);
    expect(server.received('InstanceRequest').map(({ body }) => body.instance.port)).toEqual([1]);
  });

  it('carry a document of 9 MiB, and refuse one that the message limit would stop', async () => {
    const { config } = await startApp({ serverAddr: (await startNacos()).serverAddr, requestTimeoutMs: 30_000 });
    await config.publishConfig('large', 'x'.repeat(9 * 2 ** 20));
    expect(await config.getConfig('large')).toHaveLength(9 * 2 ** 20);
    await expect(config.publishConfig('large', '"'.repeat(6 * 2 ** 20))).rejects.toMatchObject({
      code: 'LIMIT_EXCEEDED',
    });
  });
});

describe('a connect-reset', () => {
  it('moves to the named node with no gap in the registration', async () => {
    const nacos = await startNacos();
    const nodes = [await FaultProxy.start(nacos), await FaultProxy.start(nacos), await FaultProxy.start(nacos)];
    const { naming, transport } = await startApp({ serverAddr: nodes.map((node) => node.serverAddr) });
    await naming.registerInstance('stock', { ip, port: 1 });
    const seen = collect((await startApp({ serverAddr: nacos.serverAddr })).naming.watch('stock'));
    await eventually(() => seen.values.length === 1);

    const from = nodes.find((node) => node.serverAddr === transport.naming.connection.state.server)!;
    const to = nodes.find((node) => node !== from)!;
    nacos.resetConnections(to.serverAddr);
    await eventually(() => from.openConnections() === 0);
    expect(transport.naming.connection.state).toMatchObject({ state: 'connected', server: to.serverAddr });
    expect(nacos.instances('stock')).toHaveLength(1);
    expect(portsSeen(seen)).toEqual([[1]]);
  });

  it('dials no address that is not in the list', async () => {
    const nacos = await startNacos();
    const [listed, stranger] = [await FaultProxy.start(nacos), await FaultProxy.start(nacos)];
    await (await startApp({ serverAddr: listed.serverAddr })).naming.getAllInstances('stock');
    nacos.resetConnections(stranger.serverAddr);
    await eventually(() => listed.accepted.grpc === 2);
    expect(stranger.accepted.grpc).toBe(0);
  });
});
