import { instancesOf } from '../support/instances.mjs';
import { interleave, lowest, mapValues, medians, OURS } from '../support/statistics.mjs';

export const method =
  'The CPU time of each call in a loop, in 7 samples of 40 ms after a warm-up. Every result is summed and checked. ' +
  'The official client cannot choose an instance and no peer filters by metadata, so they get a random index and a ' +
  '`filter`. `getServiceInfo` stands beside their `getAllInstances`. The clients follow all three services in one process.';

const SIZES = [10, 1000, 10_000];
const COLUMNS = SIZES.map((size) => `of ${size.toLocaleString('en')}`);
const WARM_UPS = 3;
const SAMPLES = 7;

const BALANCERS = {
  'weighted-random': {},
  'round-robin': { strategy: 'round-robin' },
  'least-in-flight': { strategy: 'least-in-flight' },
  'consistent-hash': { strategy: 'consistent-hash' },
  'weighted-random, in a lane': { lane: 'canary' },
};

/** With the most that each may take of the best peer's time. Both sides of `getAllInstances` only read a map. */
const LOOKUPS = {
  selectOne: { title: 'selectOneHealthyInstance', atMost: 0.5 },
  selectOneFiltered: { title: 'selectOneHealthyInstance by metadata', atMost: 1 },
  getAll: { title: 'getAllInstances', atMost: 1 },
  select: { title: 'selectInstances', atMost: 1 },
  selectFiltered: { title: 'selectInstances by metadata', atMost: 1 },
  getInfo: { title: 'getServiceInfo', atMost: 1, peersCall: 'getAll' },
  ask: { title: 'getAllInstances, subscribe: false', atMost: 1 },
};

async function sampleAll(probes, ...args) {
  const samples = await interleave(Object.keys(probes), WARM_UPS + SAMPLES, (name) =>
    probes[name].call('sample', ...args),
  );
  return medians(mapValues(samples, (all) => all.slice(WARM_UPS)));
}

export async function run({ start, publisher, peers, report }) {
  const services = [];
  for (const size of SIZES) services.push(await publisher.register(`pick-${size}`, instancesOf(size)));

  const balancers = {};
  for (const [name, options] of Object.entries(BALANCERS)) {
    balancers[name] = await start('pick', OURS, { services, ...options });
  }
  const picks = await sampleAll(balancers);
  await Promise.all(Object.values(balancers).map((probe) => probe.stop()));
  report.table('pick: balancer.pick(), ns', COLUMNS, picks);

  const rivals = peers.filter((peer) => peer !== 'nestjs-nacos');
  const clients = {};
  for (const client of [OURS, ...rivals]) clients[client] = await start('lookup', client, { services });
  const lookups = {};
  for (const call of Object.keys(LOOKUPS)) lookups[call] = await sampleAll(clients, call);
  const bestPeer = (call, column) =>
    lowest(rivals.map((peer) => lookups[LOOKUPS[call].peersCall ?? call][peer][column]));
  const lines = Object.entries(LOOKUPS).map(([call, { title }]) => [
    title,
    SIZES.flatMap((_, column) => [lookups[call][OURS][column], bestPeer(call, column)]),
  ]);
  const titles = COLUMNS.flatMap((column) => [column, 'best peer']);
  report.table('pick: an awaited lookup, ns', titles, Object.fromEntries(lines));

  const [few, many] = picks['weighted-random'];
  report.judge("pick() of 10, times as fast as the best peer's choice", bestPeer('selectOne', 0) / few, { atLeast: 5 });
  report.judge('the same, of 1,000', bestPeer('selectOne', 1) / many, { atLeast: 50 });
  report.judge('pick(), cost of 1,000 over cost of 10', many / few, { atMost: 2 });
  for (const [name, figures] of Object.entries(picks).slice(1)) {
    const ratios = figures.map((ns, column) => ns / bestPeer('selectOne', column));
    report.judge(`pick() by ${name}, over the best peer's choice, at the worst size`, Math.max(...ratios), {
      atMost: 1,
    });
  }
  for (const [call, { title, atMost }] of Object.entries(LOOKUPS)) {
    const ratios = SIZES.map((_, column) => lookups[call][OURS][column] / bestPeer(call, column));
    report.judge(`${title}, over the best peer's time, at the worst size`, Math.max(...ratios), { atMost });
  }
}
