import { describe, expect, it } from '@jest/globals';
import { setTimeout as delay } from 'node:timers/promises';
import { md5Of } from '../../../lib/transport/protocol/document.js';
import { eventually } from '../../support/wait.js';
import { connect, dial, DOCUMENT, listen, portsOf, register, SERVICE, startServer } from './helpers.js';
import type { WireClient } from './wire-client.js';

const subscribe = (client: WireClient, fields = {}) =>
  client.call('SubscribeServiceRequest', { ...SERVICE, subscribe: true, clusters: '', ...fields });
const lists = (client: WireClient) => client.pushed('NotifySubscriberRequest').map((push) => push.serviceInfo);
const lastPorts = (client: WireClient) => portsOf(lists(client).at(-1).hosts);

describe('a gRPC connection to the embedded server', () => {
  it('is its socket: a setup on one registers no other', async () => {
    const server = await startServer();
    const [first, second] = [await connect(server), dial(server.serverAddr)];
    const idOf = async (client: WireClient) => (await client.call('ServerCheckRequest')).body.connectionId;
    expect(await idOf(first)).toMatch(/^\d{13}_127\.0\.0\.1_\d+$/);
    expect(await idOf(first)).toBe(await idOf(first));
    expect(await idOf(second)).not.toBe(await idOf(first));
    expect(await second.call('HealthCheckRequest')).toMatchObject({ type: 'ErrorResponse', body: { errorCode: 301 } });
  });

  it('gets a setup ack only if it sent an ability table', async () => {
    const server = await startServer();
    const clients = [await connect(server), await dial(server.serverAddr).setUp('config', {})];
    server.resetConnections('127.0.0.1:9');
    await eventually(() => clients.every((client) => client.pushed('ConnectResetRequest').length === 1));
    expect(clients.map((client) => client.pushed('SetupAckRequest').length)).toEqual([1, 0]);
    expect(clients[0].pushed('ConnectResetRequest')).toMatchObject([{ serverIp: '127.0.0.1', serverPort: '9' }]);
  });

  it('keeps its first labels after a second setup', async () => {
    const client = await connect(await startServer(), 'config');
    await client.setUp('naming');
    await eventually(() => client.pushed('SetupAckRequest').length === 2);
    expect((await register(client, 7001)).body.errorCode).toBe(-401);
  });

  it('loses instances, subscriptions and listens when the socket closes', async () => {
    const server = await startServer();
    const client = await connect(server);
    await Promise.all([register(client, 7001), subscribe(client), listen(client)]);
    const held = () => [
      server.instances('stock').length,
      server.subscriberCount('stock'),
      server.listenerCount('app.yaml'),
    ];
    expect(held()).toEqual([1, 1, 1]);
    client.close();
    await eventually(() => expect(held()).toEqual([0, 0, 0]));
  });

  it('outlives the end of its stream, until a push finds that out', async () => {
    const server = await startServer();
    const client = await connect(server);
    await Promise.all([register(client, 7001), listen(client)]);
    client.stream!.end();
    await eventually(() => client.isStreamOver);
    expect((await client.call('HealthCheckRequest')).body.resultCode).toBe(200);
    await server.publish('app.yaml', 'a: 1');
    await eventually(() => server.instances('stock').length === 0);
  });

  it('is probed when silent, and stays while it answers', async () => {
    const server = await startServer({ timings: { detectionIdleMs: 20 } });
    const client = await connect(server);
    await register(client, 7001);
    await eventually(() => client.pushed('ClientDetectionRequest').length >= 3);
    expect(server.instances('stock')).toHaveLength(1);
  });

  it('is closed when it does not answer the probe', async () => {
    const server = await startServer({ timings: { detectionIdleMs: 500, ackWaitMs: 500 } });
    const client = await connect(server);
    await register(client, 7001);
    client.ackWith = () => undefined;
    await eventually(() => client.isStreamOver);
    await eventually(() => expect(server.instances('stock')).toEqual([]));
  });

  it('gets error 502 for what cannot be read, and goes on', async () => {
    const client = await connect(await startServer());
    const unreadable = { type: 'ErrorResponse', body: { errorCode: 502 } };
    expect(await client.callWithBytes(Buffer.from([255, 255, 255]))).toMatchObject(unreadable);
    expect(await client.call('ConfigQueryRequest', { dataId: {} })).toMatchObject(unreadable);
    await expect(client.call('ConfigPublishRequest', { content: 'x'.repeat(10 * 2 ** 20) })).rejects.toThrow(
      /exceeds maximum size/,
    );
    expect((await client.call('HealthCheckRequest')).body.resultCode).toBe(200);
  });
});

describe('config pushes', () => {
  it('name the default namespace as each listener spelt it, and come only for a change', async () => {
    const server = await startServer();
    const [empty, spelt] = [await connect(server), await connect(server)];
    await server.publish('app.yaml', 'a: 1');
    expect((await listen(empty)).body.changedConfigs).toEqual([DOCUMENT]);
    expect((await listen(spelt, { ...DOCUMENT, tenant: 'public' }, md5Of('a: 1'))).body.changedConfigs).toEqual([]);
    await server.publish('app.yaml', 'a: 1');
    await server.remove('app.yaml');
    server.resetConnections();
    await eventually(() => [empty, spelt].every((client) => client.pushed('ConnectResetRequest').length === 1));
    expect(empty.pushed('ConfigChangeNotifyRequest').map(({ tenant }) => tenant || '')).toEqual(['']);
    expect(spelt.pushed('ConfigChangeNotifyRequest').map(({ tenant }) => tenant)).toEqual(['public']);
  });

  it('are repeated while they fail, and the connection is closed after 50', async () => {
    const server = await startServer({ timings: { pushRetryMs: 1 } });
    const client = await connect(server);
    client.ackWith = () => 500;
    await listen(client);
    await server.publish('app.yaml', 'a: 1');
    await eventually(() => client.isStreamOver);
    expect(client.pushed('ConfigChangeNotifyRequest')).toHaveLength(50);
  });

  it('never make a beta or tagged release everyone’s', async () => {
    const client = await connect(await startServer());
    for (const additionMap of [{ tag: 'blue' }, { betaIps: '127.0.0.2' }]) {
      const reply = await client.call('ConfigPublishRequest', { ...DOCUMENT, content: 'a: 1', additionMap });
      expect(reply.body).toMatchObject({ success: true });
    }
    expect((await client.call('ConfigQueryRequest', DOCUMENT)).body.errorCode).toBe(300);
  });
});

describe('naming pushes', () => {
  it('follow every subscription and change, with a time that grows with each change', async () => {
    const server = await startServer();
    const client = await connect(server);
    await subscribe(client);
    await eventually(() => expect(lastPorts(client)).toEqual([]));
    for (const port of [7001, 7002, 7003]) {
      await register(client, port);
      await eventually(() => expect(lastPorts(client)).toEqual([port]));
    }
    const times = lists(client).map(({ lastRefTime }) => lastRefTime);
    expect(times).toEqual([...new Set(times)].sort((a, b) => a - b));
  });

  it('merge the changes within pushDelayMs', async () => {
    const server = await startServer({ pushDelayMs: 50 });
    const client = await connect(server);
    await register(client, 7001);
    await subscribe(client);
    await eventually(() => lists(client).length === 1);
    await Promise.all(
      [2, 3, 4].map((weight) => server.updateInstance('stock', { ip: '127.0.0.1', port: 7001, weight })),
    );
    await eventually(() => lists(client).at(-1).hosts[0]?.weight === 4);
    expect(lists(client)).toHaveLength(2);
  });

  it('are repeated when no ack comes', async () => {
    const client = await connect(await startServer({ timings: { ackWaitMs: 10, pushRetryMs: 10 } }));
    client.ackWith = () => undefined;
    await subscribe(client);
    await eventually(() => expect(lists(client).length).toBeGreaterThan(2));
  });

  it('obey the cluster filter of the latest subscription only', async () => {
    const server = await startServer();
    const client = await connect(server);
    const instances = ['east', 'west'].map((clusterName, index) => ({
      ip: '127.0.0.1',
      port: 7001 + index,
      clusterName,
    }));
    await client.call('BatchInstanceRequest', { ...SERVICE, type: 'batchRegisterInstance', instances });
    await subscribe(client, { clusters: 'east' });
    await subscribe(client, { clusters: 'west' });
    await eventually(() => expect(lists(client).at(-1)).toMatchObject({ clusters: 'west', hosts: [{ port: 7002 }] }));
    expect(server.subscriberCount('stock')).toBe(1);
    await subscribe(client, { subscribe: false, clusters: 'east' });
    expect(server.subscriberCount('stock')).toBe(0);
  });
});

describe('an operator’s edit', () => {
  const address = { ip: '127.0.0.1', port: 7001 };

  it('adds to earlier edits, is pushed, and wins over a new registration, also in what it left alone', async () => {
    const server = await startServer();
    const client = await connect(server);
    await Promise.all([register(client, 7001, { metadata: { zone: 'east' } }), subscribe(client)]);
    await server.updateInstance('stock', { ...address, weight: 0, metadata: { rev: '2' } });
    await server.updateInstance('stock', { ...address, healthy: false });
    await register(client, 7001, { weight: 5, metadata: { zone: 'west', rev: '1', added: 'later' } });
    const edited = { weight: 0, healthy: false, metadata: { zone: 'east', rev: '2', added: 'later' } };
    await eventually(() => expect(lists(client).at(-1).hosts).toMatchObject([edited]));
    await server.updateInstance('stock', { ...address, enabled: false });
    await eventually(() => expect(lastPorts(client)).toEqual([]));
    expect(server.instances('stock')).toMatchObject([{ ...edited, enabled: false }]);
  });

  it('is forgotten some time after the instance has gone, as is the kind of an empty service', async () => {
    const server = await startServer({ timings: { retentionMs: 20 } });
    const client = await connect(server);
    await register(client, 7001);
    await server.updateInstance('stock', { ...address, weight: 9 });
    await register(client, 7002);
    // The server's timer is in this process and was set first, so it fires first.
    await delay(30);
    await register(client, 7001);
    expect(server.instances('stock')).toMatchObject([{ weight: 1 }]);
    client.close();
    const other = await connect(server);
    await eventually(async () => (await register(other, 7001, {}, 'PersistentInstanceRequest')).body.success);
  });

  it('needs an instance', async () => {
    const server = await startServer();
    await expect(server.updateInstance('stock', address)).rejects.toMatchObject({ code: 'NO_INSTANCE' });
  });
});
