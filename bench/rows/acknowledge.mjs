import { interleave, mapValues, medians, OURS } from '../support/statistics.mjs';

const COPIES = 5;
const KINDS = { 'a registered app': true, 'an app that only reads config': false };

export const method =
  'Five Nest processes of each kind follow one document over gRPC, with and without `config.acknowledge`. They rest ' +
  'and are measured with those of the row `idle`.';
export const rests = true;
export const timeoutMs = 120 * 60_000;

export async function run({ start, publisher, report, measureIdle }) {
  const dataId = await publisher.publish('acknowledge.properties', 'edit=0');
  const pairs = await interleave(Object.keys(KINDS), COPIES, async (kind) => {
    const pair = [];
    for (const acknowledge of [false, true]) {
      pair.push(await start('acknowledge', OURS, { clientIp: '127.0.0.1' }));
      await pair.at(-1).call('start', dataId, acknowledge, KINDS[kind] ? dataId : undefined);
    }
    return pair;
  });

  const idle = await measureIdle(Object.values(pairs).flat(2));
  const cpuAMinute = (probe) => idle.get(probe).cpuAMinute;
  const figures = medians(mapValues(pairs, (copies) => copies.map((pair) => pair.map(cpuAMinute))));
  report.table('acknowledge: ms of CPU a minute in an idle app', ['off', 'on'], figures);
  for (const [kind, [off, on]] of Object.entries(figures))
    report.judge(`on over off, ${kind}`, on / off, { atMost: 1.05 });
}
