import { setTimeout as sleep } from 'node:timers/promises';
import { interleave, mapValues, medians, OURS, overBestPeer } from '../support/statistics.mjs';

const COPIES = 3;
/** After a start, V8 cleans up and hands memory back in up to three steps, 100 s apart. */
const SETTLE_MS = 330_000;
/** One period of our polling job, the slowest of any client's loops. */
const WINDOW_MS = 180_000;

export const method =
  'Three processes for each client and size watch documents of 200 bytes. They rest for at least 330 s, and are ' +
  'then measured for 180 s, in which no other row runs. No collection is forced. The official and Rust processes ' +
  'hold no Nest app.';
/** The other rows run inside it. */
export const timeoutMs = 60 * 60_000;

export async function run({ start, publisher, peers, report, measureOtherRows }) {
  const dataId = await publisher.publish('idle', 'idle');
  const sizes = [await publisher.manyDocuments(0), await publisher.manyDocuments(4999)];
  const pairs = await interleave([OURS, ...peers], COPIES, async (client) => {
    const pair = [];
    for (const others of sizes) {
      pair.push(await start('watch', client));
      await pair.at(-1).call('start', dataId, others);
    }
    return pair;
  });

  const probes = Object.values(pairs).flat(2);
  const usages = async () => new Map(await Promise.all(probes.map(async (one) => [one, await one.call('usage')])));
  await Promise.all([sleep(SETTLE_MS), measureOtherRows()]);
  const before = await usages();
  await sleep(WINDOW_MS);
  const after = await usages();

  const grown = (probe, what) => after.get(probe)[what] - before.get(probe)[what];
  const cpuAMinute = (probe) => (60_000 * grown(probe, 'cpuMs')) / grown(probe, 'atMs');
  const megabytes = (probe) => after.get(probe).rss / 1e6;
  const figuresOf = ([one, many]) => [
    megabytes(one),
    megabytes(many),
    megabytes(many) - megabytes(one),
    cpuAMinute(one),
    cpuAMinute(many),
  ];
  const figures = medians(mapValues(pairs, (copies) => copies.map(figuresOf)));
  const columns = ['MB at 1', 'MB at 5,000', 'MB added', 'CPU at 1', 'CPU at 5,000'];
  report.table('idle: resident memory, and ms of CPU a minute, by watched documents', columns, figures);
  report.judge("memory added over the best peer's", overBestPeer(figures, peers, 2), { atMost: 0.5 });
  report.judge("idle CPU at 5,000 over the best peer's", overBestPeer(figures, peers, 4), { atMost: 1 });
}
