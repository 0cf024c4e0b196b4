import { describe, expect, it } from '@jest/globals';
import { readdirSync } from 'node:fs';
import type { NacosModuleOptions } from '../../../lib/index.js';
import { startApp, startNacos, TRANSPORTS } from '../../support/app.js';
import { startChild } from '../../support/child.js';

import { collect, eventually } from '../../support/wait.js';
import { addressesOf, addressesOfNodes, nodesOf, startAddressServer } from './helpers.js';

const LOGIN = { username: 'nacos', password: 'a password' };
const NO_PROBE = { reportMs: 600_000 };

async function startCluster(count: number, options?: Parameters<typeof startNacos>[0]) {
  const nacos = await startNacos(options);
  await nacos.publish('app.yaml', 'limit: 1');
  const nodes = await nodesOf(nacos, count);
  return { nacos, nodes, serverAddr: addressesOfNodes(nodes) };
}

describe.each(TRANSPORTS)('over %s', (transport) => {
  async function start(options: NacosModuleOptions) {
    const started = await startApp({ transport, appName: 'app', ...options });
    const { config, naming } = started.transport;
    return {
      ...started,
      healthy: () => addressesOf(started.servers.getHealthyServers()),
      connectedTo: () => [config.connection.state.server, naming.connection.state.server],
    };
  }

  it('login, config and naming get past a node that is dead at the start and one that dies later', async () => {
    const { nacos, nodes, serverAddr } = await startCluster(3, { auth: LOGIN });
    const [a, b, c] = nodes;
    await Promise.all([a.refuse(), c.refuse()]);
    const { config, naming, connectedTo, healthy } = await start({ serverAddr, ...LOGIN, intervals: NO_PROBE });
    await naming.registerInstance('orders', { ip: '127.0.0.1', port: 1 });
    expect(connectedTo()).toEqual([b.serverAddr, b.serverAddr]);

    await c.restore();
    await b.refuse();
    nacos.revokeTokens();
    await nacos.publish('app.yaml', 'limit: 2');
    await naming.registerInstance('orders', { ip: '127.0.0.1', port: 2 });

    await eventually(() => expect([config.get('limit'), nacos.instances('orders').length]).toEqual([2, 2]));
    expect(connectedTo()).toEqual([c.serverAddr, c.serverAddr]);
    await eventually(() => expect(healthy()).not.toContain(b.serverAddr));
    expect(healthy()).toContain(c.serverAddr);
  });

  it('a node that accepts and stays silent is passed long before the timeout', async () => {
    const { nodes, serverAddr } = await startCluster(2, { auth: LOGIN });
    const [silent, good] = nodes;
    silent.silence();
    const options = { serverAddr, ...LOGIN, appName: undefined, requestTimeoutMs: 600_000, intervals: NO_PROBE };
    const { config, servers, connectedTo } = await start(options);
    // So that the silent one is tried first.
    servers.setHealthy({ host: '127.0.0.1', port: good.port }, false);

    expect(await config.getConfig('app.yaml')).toBe('limit: 1');
    expect(silent.accepted[transport]).toBeGreaterThan(0);
    expect(connectedTo()[0]).toBe(good.serverAddr);
  });

  it('a node that falls silent is left, and is unhealthy with no probe', async () => {
    const { nodes, serverAddr } = await startCluster(2);
    const { config, connectedTo, healthy } = await start({ serverAddr, requestTimeoutMs: 300, intervals: NO_PROBE });
    const used = nodes.find((node) => node.serverAddr === connectedTo()[0])!;
    used.silence();

    await eventually(async () => expect(await config.getConfig('absent.yaml')).toBeUndefined());
    expect(healthy()).toEqual(serverAddr.filter((address) => address !== used.serverAddr));
  });

  it('a connection that a live node drops does not make that node unhealthy', async () => {
    const { nodes, serverAddr } = await startCluster(2);
    const { config, servers } = await start({ serverAddr, intervals: NO_PROBE });
    const views = collect(servers.healthyServers$);
    for (const node of nodes) node.cut();

    expect(await config.getConfig('absent.yaml')).toBeUndefined();
    expect(views.values.map(addressesOf)).toEqual([serverAddr]);
  });

  it('a node that answers our requests is healthy again, though no probe visits a connected node', async () => {
    const { serverAddr } = await startCluster(1);
    const { config, servers, healthy } = await start({ serverAddr, intervals: NO_PROBE });
    servers.setHealthy(servers.getServers()[0], false);
    await config.getConfig('absent.yaml');

    expect(healthy()).toEqual(serverAddr);
  });

  it('the probe follows the nodes that we do not use, and logs each change once', async () => {
    const { nodes, serverAddr } = await startCluster(2);
    const { servers, connectedTo, healthy, log } = await start({ serverAddr, intervals: { reportMs: 20 } });
    const unused = nodes.find((node) => node.serverAddr !== connectedTo()[0])!;
    const views = collect(servers.healthyServers$);
    await unused.refuse();
    await eventually(() => healthy().length === 1);
    await unused.restore();
    await eventually(() => healthy().length === 2);

    expect(views.values.map(addressesOf)).toEqual([serverAddr, [connectedTo()[0]], serverAddr]);
    expect(log.lines().filter((line) => line.includes(`node ${unused.serverAddr}`))).toEqual([
      expect.stringContaining('does not answer'),
      expect.stringContaining('answers again'),
    ]);
  });

  it('connections move off a node that left the list, as soon as another answers', async () => {
    const { nacos, nodes } = await startCluster(2);
    const [old, next] = nodes;
    const source = await startAddressServer(old.serverAddr);
    const intervals = { refreshMs: 20, reportMs: 50 };
    const { config, naming, connectedTo, healthy } = await start({ endpoint: source.endpoint, intervals });
    await naming.registerInstance('orders', { ip: '127.0.0.1', port: 1 });
    await next.refuse();
    source.reply = next.serverAddr;
    await eventually(() => healthy().length === 0);
    expect(connectedTo()).toEqual([old.serverAddr, old.serverAddr]);

    await next.restore();
    await eventually(() => expect(connectedTo()).toEqual([next.serverAddr, next.serverAddr]));
    await eventually(() => old.openConnections('grpc') === 0);
    await old.refuse();
    await nacos.publish('app.yaml', 'limit: 2');
    await eventually(() => expect([config.get('limit'), nacos.instances('orders').length]).toEqual([2, 1]));
  });

  it('clients spread over the nodes', async () => {
    const { serverAddr } = await startCluster(3);
    const used = new Set();
    // All 60 miss a node once in 10^10 runs.
    for (let clients = 0; clients < 60 && used.size < 3; clients++) {
      const { app, connectedTo } = await start({ serverAddr, cacheDir: false });
      used.add(connectedTo()[0]);
      await app.close();
    }

    expect(used).toEqual(new Set(serverAddr));
  });

  it('clients in two namespaces see only their own values, and outlive each other', async () => {
    const nacos = await startNacos();
    const publish = (namespace: string, value: string) =>
      nacos.publish('app.json', JSON.stringify({ value }), { namespace });
    await Promise.all([publish('blue', 'blue 1'), publish('green', 'green 1')]);
    const optionsFor = (namespace: string) => ({
      serverAddr: nacos.serverAddr,
      namespace,
      config: { imports: ['app.json'] },
    });
    const [blue, green] = [await start(optionsFor('blue')), await start(optionsFor('green'))];
    expect([blue.config.get('value'), green.config.get('value')]).toEqual(['blue 1', 'green 1']);

    await blue.app.close();
    await Promise.all([publish('blue', 'blue 2'), publish('green', 'green 2')]);
    await eventually(() => expect(green.config.get('value')).toBe('green 2'));

    await Promise.all([green.app.close(), nacos.close()]);
    const fromCopy = await start({ ...optionsFor('blue'), startupTimeoutMs: 100 });
    expect(fromCopy.config.get('value')).toBe('blue 1');
  });
});

it('two processes in two namespaces open no port, and share a cache folder and nothing else', async () => {
  const nacos = await startNacos();
  const publish = (namespace: string, value: string) =>
    nacos.publish('app.json', JSON.stringify({ value }), { namespace });
  await Promise.all([publish('blue', 'blue 1'), publish('green', 'green 1')]);
  const startIn = (namespace: string, transport: string) =>
    startChild('test/apps/replica-namespace.ts', {
      env: { NACOS_SERVER_ADDR: nacos.serverAddr, NACOS_NAMESPACE: namespace, NACOS_TRANSPORT: transport },
    });
  const [blue, green] = [startIn('blue', 'http'), startIn('green', 'grpc')];
  await Promise.all([blue.printed(/blue 1/), green.printed(/green 1/)]);
  blue.process.kill('SIGKILL');
  await blue.exited;
  await Promise.all([publish('blue', 'blue 2'), publish('green', 'green 2')]);
  await green.printed(/green 2/);

  expect(blue.stdout).toBe('blue 1, with 0 ports open\n');
  expect(green.stdout).toBe('green 1, with 0 ports open\ngreen 2, with 0 ports open\n');
  expect(readdirSync(process.env.JM_SNAPSHOT_PATH!)).toHaveLength(1);
});

describe('with only the HTTP port open', () => {
  async function startHalfOpen() {
    const { nacos, nodes, serverAddr } = await startCluster(1);
    await nodes[0].refuse('grpc');
    return { nacos, port: nodes[0].port, options: { serverAddr, appName: 'app' } };
  }

  it('the error names the gRPC address, the cause and the options', async () => {
    const { port, options } = await startHalfOpen();
    const { message } = await startApp({ ...options, startupTimeoutMs: 3000, requestTimeoutMs: 200 }).catch(
      (error) => error,
    );

    for (const part of [`127.0.0.1:${port + 1000}`, 'ECONNREFUSED', 'grpcPort', "transport: 'http'"]) {
      expect(message).toContain(part);
    }
  });

  it('each of those options works', async () => {
    const { nacos, port, options } = await startHalfOpen();
    const grpcPort = nacos.port + 1000;

    for (const cure of [{ grpcPort }, { grpcPortOffset: grpcPort - port }, { transport: 'http' as const }]) {
      expect((await startApp({ ...options, ...cure, cacheDir: false })).config.get('limit')).toBe(1);
    }
  });
});
