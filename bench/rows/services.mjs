import { randomBytes } from 'node:crypto';
import { median, OURS } from '../support/statistics.mjs';

export const method =
  "The client's CPU time until the last call is confirmed or the last first list has come, as the median of 5 rounds " +
  'with new names and 50 calls at a time, after a warm-up. `watchServices` needs Nacos 3, so it runs against the embedded server. No peer ' +
  'has it, nor a call that deregisters many instances.';
export const timesCpuOnly = true;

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
  ['register', 'watch', 'deregister'],
  ['registerMany', 'deregisterMany'],
];

const newPrefix = () => `bench-${randomBytes(4).toString('hex')}-`;

/** A small run is repeated. Alone, it would end before the garbage collection and the file writes that it causes. */
async function meansOf(probe, jobs, count, runs) {
  const means = Object.fromEntries(jobs.map((job) => [job, 0]));
  for (let run = 0; run < runs; run++) {
    const prefix = newPrefix();
    for (const job of jobs) means[job] += (await probe.call('time', job, prefix, count)) / runs;
  }
  return means;
}

/** By job, the medians for N and for ten times N. */
async function measure(probe, jobs) {
  const { count, smallRuns = 1 } = JOBS[jobs.at(-1)];
  const samples = Object.fromEntries(jobs.map((job) => [job, [[], []]]));
  for (let round = -1; round < ROUNDS; round++) {
    for (const [column, factor] of [1, 10].entries()) {
      const means = await meansOf(probe, jobs, count * factor, factor === 1 ? smallRuns : 1);
      if (round >= 0) for (const job of jobs) samples[job][column].push(means[job]);
    }
  }
  return Object.fromEntries(jobs.map((job) => [job, samples[job].map(median)]));
}

async function measureClient(start, client) {
  const figures = {};
  for (const jobs of SEQUENCES) {
    const probe = await start('services', client);
    Object.assign(figures, await measure(probe, jobs));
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

export async function run({ start, peers, report }) {
  const ours = await measureClient(start, OURS);
  const theirs = [];
  for (const peer of peers.filter((name) => name !== 'nestjs-nacos')) theirs.push(await measureClient(start, peer));
  const nacos3 = await (await start('embedded-server', 'server')).call('connection');
  const onNacos3 = await start('services', OURS, nacos3);
  ours.watchServices = (await measure(onNacos3, ['register', 'watchServices'])).watchServices;

  const bestPeer = (job, column) => Math.min(...theirs.map((peer) => peer[job]?.[column] || Infinity));
  const lines = Object.entries(JOBS).map(([job, { title, count }]) => [
    title,
    [count, ours[job][0], bestPeer(job, 0), ours[job][1], bestPeer(job, 1)],
  ]);
  report.table('services: ms of CPU', ['N', 'for N', 'best peer', 'for 10 N', 'best peer'], Object.fromEntries(lines));
  for (const [job, [small, large]] of Object.entries(ours)) {
    report.judge(`${JOBS[job].title.split(',')[0]}, ten times the number`, large / small, { atMost: 12 });
  }

  const summary = await measureSummary(await start('services', OURS));
  report.table('services: µs of CPU, by own instances', ['1,000', '10,000'], { 'summary()': summary });
  report.judge('summary(), ten times the number', summary[1] / summary[0], { atMost: 1.5 });
}
