import { interleave, mapValues, medians, OURS, overBestPeer } from '../support/statistics.mjs';

const COPIES = 3;

export const method =
  'Three processes for each client and size watch documents of 200 bytes. They rest for at least 330 s, and are ' +
  'then measured for 180 s, in which no other row runs. No collection is forced. The official and Rust processes ' +
  'hold no Nest app.';
export const rests = true;
export const timeoutMs = 120 * 60_000;

export async function run({ start, publisher, peers, report, measureIdle }) {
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

  const idle = await measureIdle(Object.values(pairs).flat(2));
  const figuresOf = (pair) => {
    const [one, many] = pair.map((probe) => idle.get(probe));
    return [one.megabytes, many.megabytes, many.megabytes - one.megabytes, one.cpuAMinute, many.cpuAMinute];
  };
  const figures = medians(mapValues(pairs, (copies) => copies.map(figuresOf)));
  const columns = ['MB at 1', 'MB at 5,000', 'MB added', 'CPU at 1', 'CPU at 5,000'];
  report.table('idle: resident memory, and ms of CPU a minute, by watched documents', columns, figures);
  report.judge("memory added over the best peer's", overBestPeer(figures, peers, 2), { atMost: 0.45 });
  report.judge("idle CPU at 1 over the best peer's", overBestPeer(figures, peers, 3), { atMost: 1 });
  report.judge("idle CPU at 5,000 over the best peer's", overBestPeer(figures, peers, 4), { atMost: 1 });
}
