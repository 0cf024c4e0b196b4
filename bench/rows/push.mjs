import { instancesOf } from '../support/instances.mjs';
import { medians, OURS, overBestPeer } from '../support/statistics.mjs';

export const method =
  'One more instance joins a service, 7 times after a warm-up. The figure is the longest gap of a 2 ms timer until the ' +
  'list is in use, which for this client includes a balancer with its next pick, and saving the list. The official ' +
  'client polls, and is left out.';

const FLOOR = 'JSON.parse of the list';
const WARM_UPS = 2;
const SAMPLES = 7;

async function measure({ start, publisher, peers }, size) {
  const instances = instancesOf(size + WARM_UPS + SAMPLES);
  const service = await publisher.register(`push-${size}`, instances.slice(0, size));
  const probes = {};
  for (const client of [OURS, ...peers.filter((peer) => peer === 'rust')]) {
    probes[client] = await start('push', client, { service });
  }
  const samples = {};
  const add = (name, ms) => (samples[name] ??= []).push([ms]);
  for (let length = size + 1; length <= instances.length; length++) {
    await Promise.all(Object.values(probes).map((probe) => probe.call('begin')));
    await publisher.naming.registerInstance(service, instances[length - 1]);
    const blocks = await Promise.all(Object.values(probes).map((probe) => probe.call('end', length)));
    if (length <= size + WARM_UPS) continue;
    Object.keys(probes).forEach((client, index) => add(client, blocks[index]));
    add(FLOOR, await probes[OURS].call('parseMs'));
  }
  await Promise.all(Object.values(probes).map((probe) => probe.stop()));
  return medians(samples);
}

export async function run(bench) {
  const [small, large] = [await measure(bench, 1000), await measure(bench, 10_000)];
  const figures = Object.fromEntries(Object.keys(small).map((name) => [name, [...small[name], ...large[name]]]));
  bench.report.table('push: longest block of the event loop, ms', ['of 1,000', 'of 10,000'], figures);
  bench.report.judge('longest block for 10,000 instances, ms', large[OURS][0], { atMost: 47 });
  const ratios = [0, 1].map((column) => overBestPeer(figures, ['rust'], column));
  bench.report.judge("longest block over the best peer's, at the worse size", Math.max(...ratios), { atMost: 1 });
}
