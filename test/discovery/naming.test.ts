import { describe, expect, it } from '@jest/globals';
import { startApp, startNacos } from '../support/app.js';
import { failure, scriptedGrpc } from '../support/scripted-nacos.js';
import { collect, eventually } from '../support/wait.js';

const ip = '127.0.0.1';

async function connect(naming = {}) {
  const nacos = await startNacos();
  return { nacos, ...(await startApp({ serverAddr: nacos.serverAddr, naming })) };
}

describe('registerInstance', () => {
  it.each([
    ['a ', { ip, port: 1 }, /service "a " must be/],
    ['stock', { ip: '', port: 1 }, /instance's ip must not be blank/],
    ['stock', { ip, port: '80' }, /instance's port must be a number/],
    ['stock', { ip, port: 1, weight: -1 }, /instance's weight must be a number from 0 to 10000/],
    ['stock', { ip, port: 1, wieght: 2 }, /instance's wieght is unknown/],
    ['stock', { ip, port: 1, clusterName: 'a,b' }, /instance's clusterName must be/],
    ['stock', { ip, port: 1, metadata: { a: {} } }, /instance's metadata must have only text/],
  ])('refuses %j with %j before it asks the server', async (service, instance: any, message) => {
    const { naming, transport } = await connect();
    await expect(naming.registerInstance(service, instance)).rejects.toThrow(message);
    expect(transport.naming.connection.state.state).toBe('idle');
  });

  it('uses the group and cluster of the options', async () => {
    const { nacos, naming } = await connect({ group: 'SHOP', cluster: 'east' });
    await naming.registerInstance('stock', { ip, port: 1 });
    expect(nacos.instances('stock', { group: 'SHOP' })).toMatchObject([{ clusterName: 'east' }]);
    expect(await naming.getServices()).toEqual(['stock']);
  });

  it('does not bring back on the next connection what the server refused', async () => {
    const server = await scriptedGrpc({
      InstanceRequest: ({ serviceName, type }) =>
        serviceName === 'bad' && type === 'registerInstance' ? failure(400) : {},
    });
    const { naming } = await startApp(server.options);
    await expect(naming.registerInstance('bad', { ip, port: 1 })).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
    await naming.registerInstance('good', { ip, port: 1 });
    server.streams[0].end();
    const registered = () => server.received('InstanceRequest').filter(({ body }) => body.type === 'registerInstance');
    await eventually(() => expect(registered().map(({ body }) => body.serviceName)).toEqual(['bad', 'good', 'good']));
  });

  it('sends a burst for one service as a few requests, and ends on the last values', async () => {
    const { nacos, naming, transport } = await connect();
    const requests = collect(transport.requests$);
    const writes = Array.from({ length: 300 }, (_, i) =>
      naming.registerInstance('stock', { ip, port: 1 + (i % 100), weight: i }),
    );
    await Promise.all(writes);
    expect(
      nacos
        .instances('stock')
        .map(({ weight }) => weight)
        .sort((a, b) => a - b),
    ).toEqual(Array.from({ length: 100 }, (_, i) => 200 + i));
    expect(requests.values.length).toBeLessThan(3);
  });
});

describe('registerInstances and deregisterInstances', () => {
  const instances = Array.from({ length: 200 }, (_, index) => ({ ip, port: 1 + index }));

  it('take one request each', async () => {
    const { nacos, naming, transport } = await connect();
    const requests = collect(transport.requests$);
    expect(await naming.registerInstances('stock', instances)).toBe('confirmed');
    expect(nacos.instances('stock')).toHaveLength(200);
    expect(await naming.deregisterInstances('stock', instances.slice(1))).toBe('confirmed');
    expect(nacos.instances('stock')).toMatchObject([{ port: 1 }]);
    expect(await naming.registerInstances('stock', [])).toBe('confirmed');
    expect(requests.values).toHaveLength(2);
  });

  it('write nothing if one instance is wrong', async () => {
    const { naming, transport } = await connect();
    await expect(naming.registerInstances('stock', [...instances, { ip, port: -1 }])).rejects.toThrow(/port/);
    await expect(naming.registerInstances('stock', instances[0] as any)).rejects.toThrow(/must be an array/);
    await expect(naming.deregisterInstances('stock', [instances[0], null as any])).rejects.toThrow(/instance/);
    expect(transport.naming.connection.state.state).toBe('idle');
  });

  it('keep the others when Nacos rejects one', async () => {
    const { nacos, naming } = await connect();
    const tooLarge = { ip, port: 999, metadata: { note: 'x'.repeat(2000) } };
    await expect(naming.registerInstances('stock', [tooLarge, ...instances])).rejects.toThrow(/metadata/i);
    expect(nacos.instances('stock')).toHaveLength(200);
    expect(await naming.getAllInstances('stock')).toHaveLength(200);
  });
});

describe('watch', () => {
  it('gives frozen lists, and only those that differ for its filter', async () => {
    const { naming } = await connect();
    const [all, v2] = [collect(naming.watch('stock')), collect(naming.watch('stock', { metadata: { version: 'v2' } }))];
    await eventually(() => all.values.length === 1);
    await naming.registerInstance('stock', { ip, port: 1 });
    await eventually(() => all.values.length === 2);
    await naming.registerInstance('stock', { ip, port: 1 });
    await naming.registerInstance('stock', { ip, port: 2, metadata: { version: 'v2' } });
    await eventually(() => expect(v2.values.map((list) => list.length)).toEqual([0, 1]));
    expect(all.values.map((list) => list.length)).toEqual([0, 1, 2]);
    const list = all.values[2];
    expect([list, list[0], list[0].metadata, v2.values[1]].every((each) => Object.isFrozen(each))).toBe(true);
  });

  it('does not start with what an earlier lookup saw', async () => {
    const { naming } = await connect();
    await naming.registerInstance('stock', { ip, port: 1 });
    await naming.getAllInstances('stock', { subscribe: false });
    await naming.deregisterInstance('stock', { ip, port: 1 });
    const seen = collect(naming.watch('stock'));
    await eventually(() => expect(seen.values).toEqual([[]]));
  });

  it('catches up at the polling job when a push was lost', async () => {
    const hosts = [{ ip, port: 1 }];
    const server = await scriptedGrpc({ SubscribeServiceRequest: () => ({ serviceInfo: { name: 'stock', hosts } }) });
    const seen = collect((await startApp({ ...server.options, intervals: { pollMs: 30 } })).naming.watch('stock'));
    await eventually(() => seen.values.length === 1);
    hosts.push({ ip, port: 2 });
    await eventually(() => expect(seen.values.map((list) => list.length)).toEqual([1, 2]));
  });
});

describe('a lookup', () => {
  it('lists once an address that two clients registered', async () => {
    const hosts = [false, true, false].map((healthy) => ({ ip, port: 1, healthy }));
    const server = await scriptedGrpc({ SubscribeServiceRequest: () => ({ serviceInfo: { name: 'stock', hosts } }) });
    expect(await (await startApp(server.options)).naming.getAllInstances('stock')).toMatchObject([{ healthy: true }]);
  });

  it('of services has all names, however many', async () => {
    const names = Array.from({ length: 5001 }, (_, i) => `s${i}`);
    const server = await scriptedGrpc({
      ServiceListRequest: ({ pageNo, pageSize }) => ({
        count: names.length,
        serviceNames: names.slice((pageNo - 1) * pageSize, pageNo * pageSize),
      }),
    });
    expect(await (await startApp(server.options)).naming.getServices()).toEqual(names.toSorted());
  });
});
