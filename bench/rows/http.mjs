import { interleave, mapValues, medians } from '../support/statistics.mjs';

const COPIES = 3;
/** V8 is still optimising axios for the first 10,000 calls or so. */
const WARM_UPS = 6;
const SAMPLES = 5;

export async function run({ start, publisher, report }) {
  const port = await (await start('http-target', 'target')).call('port');
  const service = await publisher.register('stock', [{ ip: '127.0.0.1', port }]);
  const url = `http://127.0.0.1:${port}/items`;
  const cases = {
    HttpService: { url },
    'HttpService, with our default timeout': { url, timeout: 10_000 },
    NacosHttpService: { url: `http://${service}/items` },
  };
  const clients = Object.keys(cases);
  const samples = mapValues(cases, () => []);
  // Two processes of the same code differ by some percent, so there are several of each.
  for (let copy = 0; copy < COPIES; copy++) {
    const probes = await interleave(clients, 1, (client) => start('http', client, cases[client]));
    const taken = await interleave(clients, WARM_UPS + SAMPLES, (client) => probes[client][0].call('sample'));
    for (const client of clients) samples[client].push(...taken[client].slice(WARM_UPS));
  }
  const figures = medians(samples);
  report.table('http: GET of a small JSON body, 16 at a time', ['calls/s', 'µs of CPU'], figures);
  report.judge("throughput over HttpService's", figures.NacosHttpService[0] / figures.HttpService[0], { atLeast: 0.9 });
}
