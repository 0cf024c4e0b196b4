import { randomBytes } from 'node:crypto';
import { interleave, median } from '../support/statistics.mjs';

export const method =
  'The CPU time of the calling process, or of the gateway, in 7 samples after a warm-up. Every reply is checked. The ' +
  "floor makes the same call to a fixed address, with no deadline, retry or balancing: Node's `fetch`, the same " +
  "`node:http` request with a signal, Nest's own TCP and gRPC clients, and two pipes as a gateway. For lanes it is the " +
  'same `@ServiceClient` with lanes and propagation off.';

const SAMPLES = 7;
const SIZES = { small: { calls: 1000, warmUps: 7 }, large: { calls: 8, warmUps: 1 } };
const INTERFACES = {
  fetch: { title: 'NacosHttpService.fetch', atMost: 1 },
  balancer: { title: 'balancer.call', atMost: 1.5 },
  lanes: { title: '@ServiceClient in a lane', atMost: 1.5 },
  proxy: { title: 'NacosHttpService.proxy', atMost: 1.5 },
  tcp: { title: 'NacosClientTcp', atMost: 1.5 },
  grpc: { title: 'gRPC to nacos:///', atMost: 1.5 },
};

async function startTargets({ start, publisher }) {
  const port = await (await start('http-target', 'target')).call('port');
  const targets = { http: { port, service: await publisher.register('calls', [{ ip: '127.0.0.1', port }]) } };
  for (const protocol of ['tcp', 'grpc']) {
    const service = `bench-${randomBytes(3).toString('hex')}-${protocol}`;
    const target = await start('microservice-target', protocol, { service });
    targets[protocol] = { service, port: await target.call('port') };
  }
  return targets;
}

async function sampleGateway(gateway, visitor, size, calls) {
  const before = await gateway.call('gatewayState');
  await visitor.call('sample', size, calls, before.port);
  return (1000 * ((await gateway.call('gatewayState')).cpuMs - before.cpuMs)) / calls;
}

export async function run(bench) {
  const { start, report } = bench;
  const targets = await startTargets(bench);
  const visitor = await start('calls', 'visitor');
  const figures = {};
  for (const [name, { title }] of Object.entries(INTERFACES)) {
    const target = targets[name] ?? targets.http;
    const probes = {
      ours: await start('calls', name, target),
      floor: await start('calls', name, { ...target, isFloor: true }),
    };
    figures[title] = [];
    for (const [size, { calls, warmUps }] of Object.entries(SIZES)) {
      const samples = await interleave(Object.keys(probes), warmUps + SAMPLES, (side) =>
        name === 'proxy' ? sampleGateway(probes[side], visitor, size, calls) : probes[side].call('sample', size, calls),
      );
      figures[title].push(...Object.values(samples).map((all) => median(all.slice(warmUps))));
    }
    await Promise.all(Object.values(probes).map((probe) => probe.stop()));
  }
  report.table('calls: µs of CPU for one call', ['small reply', 'floor', '1 MB reply', 'floor'], figures);
  for (const { title, atMost } of Object.values(INTERFACES)) {
    const [small, smallFloor, large, largeFloor] = figures[title];
    report.judge(`${title}, over its floor, at the worse size`, Math.max(small / smallFloor, large / largeFloor), {
      atMost,
    });
  }
}
