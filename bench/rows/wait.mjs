import { setTimeout as sleep } from 'node:timers/promises';
import { commandIn, runNode } from '../support/command.mjs';
import { forEachOf } from '../support/concurrently.mjs';
import { median, OURS } from '../support/statistics.mjs';

const SIZES = [2, 100];
const STARTS_AT_ONCE = 4;
const EDITS = 7;

export const method =
  '2 and 100 Nest processes acknowledge one document over gRPC, and each command runs 7 times. For `publish --wait`, and a ' +
  '`rollout` with no bake time, the figure is from the moment when the last process applies an edit to the exit of the ' +
  'command. `status` is timed from start to exit, beside `config get`. On r-nacos it runs against the embedded server.';
export const needsQuietMachine = true;

async function measure({ start, entry, publisher, connection, connectionFor }, count) {
  const server = await connectionFor(2);
  const namespace = server === connection ? await publisher.namespace() : undefined;
  const dataId = `wait-${count}.properties`;
  const config = ([verb, ...flags], input) =>
    runNode([commandIn(entry), 'config', verb, dataId, ...flags], { ...server, namespace }, input);
  await config(['publish', '-'], 'edit=0');

  const probes = [];
  const addresses = Array.from({ length: count }, (_, n) => `127.0.1.${n + 1}`);
  async function startApp(clientIp) {
    const probe = await start('acknowledge', OURS, { ...server, namespace, clientIp });
    await probe.call('start', dataId, true);
    probes.push(probe);
  }
  await forEachOf(addresses, startApp, STARTS_AT_ONCE);
  while (JSON.parse((await config(['status', '--json'])).stdout).processes.length < count) await sleep(200);

  let edit = 0;
  async function delayOf(...args) {
    await config(args, `edit=${++edit}`);
    const endedAt = process.hrtime.bigint();
    const times = await Promise.all(probes.map((probe) => probe.call('findAppliedAt', edit)));
    if (times.includes(undefined)) throw new Error('The command ended before a process had the edit.');
    return Math.min(...times.map((appliedAt) => Number(endedAt - appliedAt) / 1e6));
  }
  const samples = {
    'config publish --wait': () => delayOf('publish', '-', '--wait'),
    'config rollout': () => delayOf('rollout', '-', '--bake', '0s'),
    'config status': async () => (await config(['status'])).ms,
    'config get': async () => (await config(['get'])).ms,
  };
  const figures = {};
  for (const [name, sample] of Object.entries(samples)) {
    const times = [];
    while (times.length < EDITS) times.push(await sample());
    figures[name] = median(times);
  }
  await Promise.all(probes.map((probe) => probe.stop()));
  return figures;
}

export async function run(bench) {
  const { report } = bench;
  const sizes = [await measure(bench, SIZES[0]), await measure(bench, SIZES[1])];
  const figures = Object.fromEntries(Object.keys(sizes[0]).map((name) => [name, sizes.map((size) => size[name])]));
  report.table('wait: commands that follow the apps, ms', ['2 processes', '100 processes'], figures);
  for (const name of ['config publish --wait', 'config rollout']) {
    report.judge(`${name}, ms after the last process, at the worse size`, Math.max(...figures[name]), { atMost: 1000 });
  }
  const ratios = sizes.map((size) => size['config status'] / size['config get']);
  report.judge('config status over config get, at the worse size', Math.max(...ratios), { atMost: 1.5 });
}
