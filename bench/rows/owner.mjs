import { interleave, mapValues, medians, OURS } from '../support/statistics.mjs';

export const method =
  'The replicas are Nest apps that find each other through Nacos. The floor hashes the key and indexes an array. ' +
  '9 samples of 40 ms of CPU time, after a warm-up.';

const INPUTS = {
  '2 apps, key 12': { replicas: 2, keyLength: 12 },
  '20 apps, key 200': { replicas: 20, keyLength: 200 },
};

export async function run({ start, report }) {
  const probes = [];
  for (const input of Object.values(INPUTS)) probes.push(await start('owner', OURS, input));
  const samples = await interleave(['floor', 'ownerOf', 'isResponsible'], 11, async (loop) => [
    await probes[0].call('sample', loop),
    await probes[1].call('sample', loop),
  ]);
  const figures = medians(mapValues(samples, (all) => all.slice(2)));
  report.table('owner: ReplicaManager, ns', Object.keys(INPUTS), figures);
  for (const call of ['ownerOf', 'isResponsible']) {
    const ratios = figures[call].map((ns, column) => ns / figures.floor[column]);
    report.judge(`${call} over the floor, at the worse size`, Math.max(...ratios), { atMost: 2 });
  }
}
