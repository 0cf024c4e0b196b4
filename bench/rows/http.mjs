import { interleave, mapValues, median, OURS } from '../support/statistics.mjs';

export const method =
  'The CPU time of the calling process, against a server in another. The three clients take turns in one process, ' +
  'because the cost of a large body depends most on the state of the heap. Each of three such processes gives nine ' +
  'samples after a warm-up. Every reply is checked.';

const BASELINE = 'HttpService';
const CLIENTS = [BASELINE, 'NacosHttpService', '@ServiceClient'];
/** Two processes of the same code differ by some percent, so there are several. */
const COPIES = 3;
const SAMPLES = 9;

/** V8 is still optimising axios for the first 10,000 calls or so. */
const WORKLOADS = {
  small: { title: 'small GET', calls: 1000, warmUps: 10, targets: { NacosHttpService: 2, '@ServiceClient': 5 } },
  enveloped: { title: 'token and envelope', calls: 1000, warmUps: 4, targets: { '@ServiceClient': 4 } },
  download: { title: '1 MB down', calls: 16, warmUps: 2 },
  upload: { title: '1 MB up', calls: 16, warmUps: 2 },
  streamDown: { title: 'stream down', calls: 32, warmUps: 2 },
  streamUp: { title: 'stream up', calls: 64, warmUps: 2 },
};

export async function run({ start, publisher, report }) {
  const port = await (await start('http-target', 'target')).call('port');
  const service = await publisher.register('stock', [{ ip: '127.0.0.1', port }]);
  const samples = Object.fromEntries(CLIENTS.map((client) => [client, mapValues(WORKLOADS, () => [])]));
  for (let copy = 0; copy < COPIES; copy++) {
    const probe = await start('http', OURS, { port, service });
    for (const [name, { calls, warmUps }] of Object.entries(WORKLOADS)) {
      const taken = await interleave(CLIENTS, warmUps + SAMPLES, (client) => probe.call('sample', client, name, calls));
      for (const client of CLIENTS) samples[client][name].push(...taken[client].slice(warmUps));
    }
    await probe.stop();
  }
  const figures = mapValues(samples, (byWorkload) => Object.values(byWorkload).map(median));
  const workloads = Object.values(WORKLOADS);
  const titles = workloads.map(({ title }) => title);
  report.table('http: µs of CPU for one call, 16 at a time; JSON bodies, and streams of 4 MiB', titles, figures);
  for (const client of CLIENTS.slice(1)) {
    workloads.forEach(({ title, targets }, column) => {
      const ratio = figures[BASELINE][column] / figures[client][column];
      report.judge(`${client}, ${title}: calls for each CPU second, over ${BASELINE}'s`, ratio, {
        atLeast: targets?.[client] ?? 1,
      });
    });
  }
}
