import { setTimeout as sleep } from 'node:timers/promises';
import { interleave, mapValues, medians, OURS } from '../support/statistics.mjs';

const COPIES = 5;
/** As in the row `idle`. */
const [SETTLE_MS, WINDOW_MS] = [330_000, 180_000];
const KINDS = { 'a registered app': true, 'an app that only reads config': false };

export const method =
  'Five Nest processes of each kind follow one document over gRPC, with and without `config.acknowledge`. They rest for ' +
  '330 s, and are then measured for 180 s.';
export const timeoutMs = 15 * 60_000;

export async function run({ start, publisher, report }) {
  const dataId = await publisher.publish('acknowledge.properties', 'edit=0');
  const pairs = await interleave(Object.keys(KINDS), COPIES, async (kind) => {
    const pair = [];
    for (const acknowledge of [false, true]) {
      pair.push(await start('acknowledge', OURS, { clientIp: '127.0.0.1' }));
      await pair.at(-1).call('start', dataId, acknowledge, KINDS[kind] ? dataId : undefined);
    }
    return pair;
  });

  const probes = Object.values(pairs).flat(2);
  const usages = async () => new Map(await Promise.all(probes.map(async (one) => [one, await one.call('usage')])));
  await sleep(SETTLE_MS);
  const before = await usages();
  await sleep(WINDOW_MS);
  const after = await usages();

  const grown = (probe, what) => after.get(probe)[what] - before.get(probe)[what];
  const cpuAMinute = (probe) => (60_000 * grown(probe, 'cpuMs')) / grown(probe, 'atMs');
  const figures = medians(mapValues(pairs, (copies) => copies.map((pair) => pair.map(cpuAMinute))));
  report.table('acknowledge: ms of CPU a minute in an idle app', ['off', 'on'], figures);
  for (const [kind, [off, on]] of Object.entries(figures))
    report.judge(`on over off, ${kind}`, on / off, { atMost: 1.05 });
}
