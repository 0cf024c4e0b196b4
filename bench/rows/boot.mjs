import { interleave, mapValues, medians, OURS, overBestPeer } from '../support/statistics.mjs';
import { yamlOf } from '../support/yaml.mjs';

const STARTS = 31;

export async function run({ start, publisher, peers, report }) {
  const dataIds = [];
  for (let n = 0; n < 5; n++) {
    dataIds.push(await publisher.publish(`boot-${n}.yaml`, `document${n}: loaded\n${yamlOf(1000, `part${n}-`)}`));
  }
  const clients = ['empty', OURS, ...peers.filter((peer) => peer === 'nestjs-nacos')];
  const samples = await interleave(clients, STARTS, async (client) => {
    const probe = await start('boot', client, { dataIds });
    return probe.call('result').finally(() => probe.stop());
  });
  const totals = medians(samples);
  const figures = mapValues(totals, ([ms, cpu]) => [ms, ms - totals.empty[0], cpu - totals.empty[1]]);
  report.table('boot: process start to a Nest context with 5 documents, ms', ['total', 'added', 'CPU added'], figures);
  report.judge('time added over what nestjs-nacos adds', overBestPeer(figures, peers, 1), { atMost: 1 });
}
