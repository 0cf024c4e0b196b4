import { interleave, mapValues, medians, OURS, overBestPeer } from '../support/statistics.mjs';

const PROMISED = 'nacos-nest, selectOneHealthyInstance';

export async function run({ start, publisher, peers, report }) {
  const services = [await publisher.service(10), await publisher.service(1000)];
  const probes = { [OURS]: [], [PROMISED]: [] };
  for (const service of services) {
    probes[OURS].push(await start('pick', OURS, { service }));
    probes[PROMISED].push(await start('pick', OURS, { service, promised: true }));
    for (const peer of peers.filter((name) => name !== 'nestjs-nacos')) {
      (probes[peer] ??= []).push(await start('pick', peer, { service }));
    }
  }
  const samples = await interleave(Object.keys(probes), 13, async (name) => {
    const [few, many] = probes[name];
    return [...(await few.call('sample')), ...(await many.call('sample'))];
  });
  // The Rust binding is slow for its first half second.
  const figures = medians(mapValues(samples, (all) => all.slice(4)));
  report.table('pick: one instance, ns', ['of 10', 'of 1,000'], figures);
  report.judge('times as fast as the best peer, of 10', 1 / overBestPeer(figures, peers, 0), { atLeast: 5 });
  report.judge('times as fast as the best peer, of 1,000', 1 / overBestPeer(figures, peers, 1), { atLeast: 50 });
  report.judge('cost of 1,000 over cost of 10', figures[OURS][1] / figures[OURS][0], { atMost: 2 });
}
