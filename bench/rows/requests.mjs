import { interleave, mapValues, medians, OURS, overBestPeer } from '../support/statistics.mjs';

const OVER_HTTP = "nacos-nest, transport: 'http'";
const SIZES = { '200 B': 200, '1 MB': 1e6 };
const VERBS = { get: 'get', publish: 'publish', publishKeeping: 'publish that keeps the attributes' };
const [TIME, CPU] = [0, 1];

export const method =
  '7 samples of 400 ms after a warm-up, one call at a time, through `NacosClient`. The CPU time includes the work that a ' +
  'client does in the 100 ms after a sample. A `publish` names its type and description, and so replaces them, as every ' +
  'publish of a peer does. One that names neither must first read them, which no peer does. The official client speaks ' +
  'HTTP, so it is the peer of our HTTP transport.';
export const needsQuietMachine = true;

async function measureSize({ publisher, peers, report }, probes, size) {
  const bytes = SIZES[size];
  const columns = [];
  for (const verb of Object.keys(VERBS)) {
    const dataId = await publisher.publish(`${verb}-${bytes}.txt`, 'x'.repeat(bytes));
    const sample = (client) => probes[client].call('sample', verb, dataId, bytes);
    await interleave(Object.keys(probes), 3, sample);
    columns.push(medians(await interleave(Object.keys(probes), 7, sample)));
  }
  const [times, cpu] = [TIME, CPU].map((at) => mapValues(probes, (_, name) => columns.map((each) => each[name][at])));
  report.table(`requests: ms until a call with ${size} answers`, Object.values(VERBS), times);
  report.table(`requests: ms of CPU for a call with ${size}`, Object.values(VERBS), cpu);

  const overOfficial = (figures, client, column) => figures[client][column] / (figures.official?.[column] ?? NaN);
  for (const [column, verb] of ['get', 'publish'].entries()) {
    const call = `${verb} ${size}`;
    report.judge(`${call}: time over the best peer's`, overBestPeer(times, peers, column), { atMost: 1 });
    report.judge(`${call}: CPU over that of nacos`, overOfficial(cpu, OURS, column), { atMost: 1 });
    report.judge(`${call} over HTTP: CPU over that of nacos`, overOfficial(cpu, OVER_HTTP, column), { atMost: 1 });
  }
  for (const [client, over] of Object.entries({ [OURS]: '', [OVER_HTTP]: ' over HTTP' })) {
    const [get, publish, keeping] = cpu[client];
    const what = `publish ${size} that keeps the attributes${over}: CPU over our get and publish`;
    report.judge(what, keeping / (get + publish), { atMost: 1.2 });
  }
}

export async function run(bench) {
  const { start, peers } = bench;
  const probes = {
    [OURS]: await start('requests', 'nacos-client'),
    [OVER_HTTP]: await start('requests', 'nacos-client', { transport: 'http' }),
  };
  for (const peer of peers) if (peer !== 'nestjs-nacos') probes[peer] = await start('requests', peer);
  for (const size of Object.keys(SIZES)) await measureSize(bench, probes, size);
}
