import { describe, expect, it } from '@jest/globals';
import type { Instance, LookupOptions, NamingService } from '../../lib/index.js';
import { cleanup } from '../support/cleanup.js';
import { collect, eventually } from '../support/wait.js';
import { connect, differs, transportsAndDouble, unique } from './target.js';

const ip = '127.0.0.1';
const portsOf = (instances: readonly Instance[] | undefined) => instances?.map(({ port }) => port);

/** Asks the server, since a lookup from memory shows the app's own writes whatever the server has. */
function listed(naming: NamingService, service: string, ports: number[], options?: LookupOptions) {
  const ask = () => naming.getAllInstances(service, { ...options, subscribe: false });
  return eventually(async () => expect(portsOf(await ask())).toEqual(ports));
}

describe.each(transportsAndDouble)('naming over %s', (transport) => {
  it('has no instances for an unknown service', async () => {
    const { naming } = await connect(transport);
    expect(await naming.getAllInstances(unique('absent'))).toEqual([]);
    await expect(naming.selectOneHealthyInstance(unique('absent'))).rejects.toMatchObject({ code: 'NO_INSTANCE' });
  });

  it('registers, updates and deregisters, as another client sees it', async () => {
    const [provider, { naming }] = [await connect(transport), await connect(transport)];
    const service = unique('Orders');
    const instance = { ip, port: 7001, weight: 2.5, clusterName: 'east', metadata: { note: '早安 a=b&c', rev: '1' } };
    expect(await provider.naming.registerInstance(service, instance)).toBe('confirmed');
    const expected = { ...instance, healthy: true, enabled: true, ephemeral: true };
    await eventually(async () => expect(await naming.getAllInstances(service)).toEqual([expected]));

    await provider.naming.registerInstance(service, { ...instance, weight: 3, metadata: { rev: 2 } });
    const metadata = differs('keeps the first metadata', transport) ? instance.metadata : { rev: '2' };
    await eventually(async () =>
      expect(await naming.getAllInstances(service)).toEqual([{ ...expected, weight: 3, metadata }]),
    );
    await provider.naming.deregisterInstance(service, { ip, port: 7001 });
    await listed(naming, service, []);
  });

  it('holds several instances of one service, and removes them one by one', async () => {
    const { naming } = await connect(transport);
    const service = unique('several');
    await Promise.all([7001, 7002, 7003].map((port) => naming.registerInstance(service, { ip, port })));
    await listed(naming, service, [7001, 7002, 7003]);
    for (const [port, ...left] of [[7002, 7001, 7003], [7001, 7003], [7003]]) {
      expect(await naming.deregisterInstance(service, { ip, port })).toBe('confirmed');
      await listed(naming, service, left);
    }
  });

  it('registers and deregisters many instances in one call', async () => {
    const [{ naming }, other] = [await connect(transport), await connect(transport)];
    const service = unique('many');
    const ports = Array.from({ length: transport === 'http' ? 20 : 500 }, (_, index) => 7001 + index);
    const instances = ports.map((port) => ({ ip, port }));
    expect(await naming.registerInstances(service, instances)).toBe('confirmed');
    await listed(other.naming, service, ports);
    expect(await naming.deregisterInstances(service, instances.slice(3))).toBe('confirmed');
    await listed(other.naming, service, ports.slice(0, 3));
    await naming.deregisterInstances(service, instances.slice(0, 3));
    await listed(other.naming, service, []);
  });

  it("shows the app's own writes at once, before the server lists them", async () => {
    const { naming } = await connect(transport);
    const service = unique('own');
    expect(await naming.getAllInstances(service)).toEqual([]);
    await naming.registerInstance(service, { ip, port: 7001 });
    await naming.registerInstance(service, { ip, port: 7002 });
    expect(portsOf(await naming.getAllInstances(service))).toEqual([7001, 7002]);
    await listed(naming, service, [7001, 7002]);
    await naming.deregisterInstance(service, { ip, port: 7001 });
    expect(portsOf(await naming.selectInstances(service))).toEqual([7002]);
  });

  it('leaves its instance alone when asked to deregister another', async () => {
    const { naming } = await connect(transport);
    const service = unique('kept');
    await naming.registerInstance(service, { ip, port: 7001 });
    expect(await naming.deregisterInstance(service, { ip, port: 7009 })).toBe('confirmed');
    // Another client's instance shows when the list has caught up.
    await (await connect(transport)).naming.registerInstance(service, { ip, port: 7002 });
    await listed(naming, service, [7001, 7002]);
  });

  it('follows a service until its last instance goes with its app', async () => {
    const [provider, { naming }] = [await connect(transport), await connect(transport)];
    const service = unique('watched');
    const seen = collect(naming.watch(service));
    const west = collect(naming.watch(service, { clusters: ['west'] }));
    await eventually(() => seen.values.length === 1);
    await provider.naming.registerInstance(service, { ip, port: 7001 });
    await eventually(() => expect(portsOf(seen.values.at(-1))).toEqual([7001]));
    await provider.naming.registerInstance(service, { ip, port: 7002, clusterName: 'west' });
    await eventually(() => expect(portsOf(seen.values.at(-1))).toEqual([7001, 7002]));
    await provider.app.close();
    await eventually(() => expect(seen.values.at(-1)).toEqual([]));
    expect(west.values.map(portsOf)).toEqual([[], [7002], []]);
  });

  it('selects by weight and leaves out disabled instances', async () => {
    const { naming } = await connect(transport);
    const service = unique('select');
    await naming.registerInstance(service, { ip, port: 7003, enabled: false });
    await naming.registerInstance(service, { ip, port: 7002, weight: 0 });
    await naming.registerInstance(service, { ip, port: 7001 });
    await listed(naming, service, [7001, 7002]);
    expect(portsOf(await naming.selectInstances(service))).toEqual([7001]);
    expect((await naming.selectOneHealthyInstance(service)).port).toBe(7001);
  });

  it('keeps groups and namespaces apart, and lists the services of a group', async () => {
    const [group, namespace] = [unique('group'), unique('ns')];
    const [{ naming }, elsewhere] = [await connect(transport), await connect(transport, { naming: { namespace } })];
    await naming.registerInstance('b', { ip, port: 7001, group });
    await naming.registerInstance('a', { ip, port: 7002, group });
    await elsewhere.naming.registerInstance('a', { ip, port: 7003, group });
    await listed(naming, 'a', [7002], { group });
    await listed(elsewhere.naming, `${group}@@a`, [7003]);
    await eventually(async () => expect(await naming.getServices({ group })).toEqual(['a', 'b']));
    expect(await elsewhere.naming.getServices({ group })).toEqual(['a']);
  });

  it('keeps a persistent instance after its app, until another app removes it', async () => {
    const [provider, { naming }] = [await connect(transport), await connect(transport)];
    const service = unique('persistent');
    // The server probes a persistent instance, so it gets an address that answers: the server's own.
    const { port } = provider.servers.getServers()[0];
    cleanup(() => naming.deregisterInstance(service, { ip, port, ephemeral: false }));
    expect(await provider.naming.registerInstance(service, { ip, port, ephemeral: false })).toBe('confirmed');
    await provider.app.close();
    await eventually(async () =>
      expect(await naming.getAllInstances(service)).toMatchObject([{ port, ephemeral: false }]),
    );
    await naming.deregisterInstance(service, { ip, port });
    await listed(naming, service, []);
  });

  it('tells healthy instances from unhealthy ones', async () => {
    const { naming } = await connect(transport);
    const service = unique('health');
    const registering = naming.registerInstance(service, { ip, port: 7002, healthy: false });
    // Over HTTP a heartbeat would make it healthy.
    expect(await registering.catch((error) => error.code)).toBe(transport === 'http' ? 'NOT_SUPPORTED' : 'confirmed');
    await naming.registerInstance(service, { ip, port: 7001 });
    const healthy = [7001];
    const unhealthy = transport === 'http' || differs('hides unhealthy instances', transport) ? [] : [7002];
    await listed(naming, service, [...healthy, ...unhealthy]);
    const lookups = (await connect(transport)).naming;
    expect(portsOf(await lookups.selectInstances(service))).toEqual(healthy);
    expect(portsOf(await lookups.selectInstances(service, { healthy: false }))).toEqual(unhealthy);
  });
});
