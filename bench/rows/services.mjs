import { randomBytes } from 'node:crypto';
import { lowest, mapValues, median, medians, OURS } from '../support/statistics.mjs';

export const method =
  "The client's CPU time until the last call is confirmed or the last first list has come, as the median of 5 rounds " +
  'with new names and 50 calls at a time, after a warm-up. `watchServices` needs Nacos 3, so on another server it runs against the embedded one. No peer ' +
  'has it, nor a call that deregisters many instances. A call that a peer fails has no figure of that peer.';

const ROUNDS = 5;
const JOBS = {
  register: { title: 'registerInstance, one for each of N services', count: 100 },
  watch: { title: 'watch, for each of N services', count: 100 },
  deregister: { title: 'deregisterInstance, for each of N services', count: 100, smallRuns: 10 },
  // Nacos follows fewer than 500 services for one pattern.
  watchServices: { title: 'watchServices, with N matches', count: 45 },
  registerMany: { title: 'registerInstances, with N instances', count: 1000 },
  deregisterMany: { title: 'deregisterInstances, with N instances', count: 1000 },
};
/** Each works on what the first has registered. */
const SEQUENCES = [
  ['register', 'deregister'],
  ['registerMany', 'deregisterMany'],
];

const nameOf = (job) => JOBS[job].title.split(',')[0];
const newPrefix = () => `bench-${randomBytes(4).toString('hex')}-`;

/** A small run is repeated. Alone, it would end before the garbage collection and the file writes that it causes. */
async function meansOf(time, jobs, count, runs) {
  const means = Object.fromEntries(jobs.map((job) => [job, 0]));
  for (let run = 0; run < runs; run++) {
    const prefix = newPrefix();
    for (const job of jobs) means[job] += (await time(job, prefix, count)) / runs;
  }
  return means;
}

/** By job, the medians for N and for ten times N. A peer that fails one job is still compared in the others. */
async function measure(probe, jobs, report, { warmUp = [1, 10], rounds = ROUNDS } = {}) {
  const failed = new Set();
  async function time(job, prefix, count) {
    if (failed.has(job)) return NaN;
    return probe.call('time', job, prefix, count).catch((error) => {
      if (probe.client === OURS) throw error;
      failed.add(job);
      report.note(`In ${nameOf(job)}, ${error.message}`);
      return NaN;
    });
  }
  const { count, smallRuns = 1 } = JOBS[jobs.at(-1)];
  const samples = Object.fromEntries(jobs.map((job) => [job, [[], []]]));
  const meansAt = (factor) => meansOf(time, jobs, count * factor, factor === 1 ? smallRuns : 1);
  for (const factor of warmUp) await meansAt(factor);
  for (let round = 0; round < rounds; round++) {
    for (const [column, factor] of [1, 10].entries()) {
      const means = await meansAt(factor);
      for (const job of jobs) samples[job][column].push(means[job]);
    }
  }
  return mapValues(samples, (columns, job) => (failed.has(job) ? [NaN, NaN] : columns.map(median)));
}

/** The peers go on polling each watched service, which would count in their later rounds. So each round has a new process. */
async function measureWatch({ start, report }, client) {
  const samples = [];
  for (let round = 0; round < ROUNDS; round++) {
    const probe = await start('services', client);
    samples.push((await measure(probe, ['register', 'watch'], report, { warmUp: [3], rounds: 1 })).watch);
    await probe.stop();
  }
  return medians({ samples }).samples;
}

async function measureClient(bench, client) {
  const figures = { watch: await measureWatch(bench, client) };
  for (const jobs of SEQUENCES) {
    const probe = await bench.start('services', client);
    Object.assign(figures, await measure(probe, jobs, bench.report));
    await probe.stop();
  }
  return figures;
}

async function measureSummary(probe) {
  const figures = [];
  for (const count of [1000, 9000]) {
    await probe.call('time', 'registerMany', newPrefix(), count);
    const samples = [];
    for (let round = 0; round < 9; round++) samples.push(await probe.call('timeSummary'));
    figures.push(median(samples.slice(2)) / 1000);
  }
  return figures;
}

export async function run(bench) {
  const { start, peers, report, connectionFor } = bench;
  const ours = await measureClient(bench, OURS);
  const theirs = [];
  for (const peer of peers.filter((name) => name !== 'nestjs-nacos')) theirs.push(await measureClient(bench, peer));
  const onNacos3 = await start('services', OURS, await connectionFor(3));
  ours.watchServices = (await measure(onNacos3, ['register', 'watchServices'], report)).watchServices;

  const bestPeer = (job, column) => lowest(theirs.map((peer) => peer[job]?.[column]));
  const lines = Object.entries(JOBS).map(([job, { title, count }]) => [
    title,
    [count, ours[job][0], bestPeer(job, 0), ours[job][1], bestPeer(job, 1)],
  ]);
  report.table('services: ms of CPU', ['N', 'for N', 'best peer', 'for 10 N', 'best peer'], Object.fromEntries(lines));
  for (const [job, [small, large]] of Object.entries(ours)) {
    report.judge(`${nameOf(job)}, ten times the number`, large / small, { atMost: 12 });
  }
  const atWorseSize = (job, other) => Math.max(...ours[job].map((ms, column) => ms / other(column)));
  for (const [job, atMost] of Object.entries({ register: 1, watch: 1, deregister: 1, registerMany: 1.5 })) {
    const ratio = atWorseSize(job, (column) => bestPeer(job, column));
    report.judge(`${nameOf(job)} over the best peer's, at the worse size`, ratio, { atMost });
  }
  const overRegister = atWorseSize('deregisterMany', (column) => ours.registerMany[column]);
  report.judge('deregisterInstances over registerInstances, at the worse size', overRegister, { atMost: 2 });

  const summary = await measureSummary(await start('services', OURS));
  report.table('services: µs of CPU, by own instances', ['1,000', '10,000'], { 'summary()': summary });
  report.judge('summary(), ten times the number', summary[1] / summary[0], { atMost: 1.5 });
}
