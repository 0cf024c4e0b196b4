// Plays seed after seed in one world, so that leaks add up, then times recoveries. Start it with `npm run soak`.
// It uses the server of NACOS_SERVER_ADDR, which must be on 127.0.0.1, or else an embedded one.
import 'reflect-metadata';
import { Command } from 'commander';
import { runCleanups } from '../support/cleanup.js';
import { GivenNacos } from './given-nacos.js';
import { timeRecovery } from './recovery.js';
import { World } from './world.js';

const SEEDS_PER_LINE = 10;
const MIN_SAMPLES_PER_THIRD = 10;
const RECOVERY_TARGET_MS = 3000;
/** Above the noise of compiled code and of what happens to be watched. */
const ALLOWED_GROWTH = { heapMiB: 2, handles: 15 };

const options = new Command('npm run soak --')
  .option('--faults <count>', 'stop after this many faults', Number, 1000)
  .option('--minutes <count>', 'stop after this long, and fail if faults remain', Number, 15)
  .option('--seed <number>', 'the first seed', Number, 1)
  .option('--outages <count>', 'recoveries to time for each transport', Number, 10)
  .option('--bail', 'stop at the first seed that goes wrong')
  .option('--trace', 'print each step, and the log of the apps')
  .parse()
  .opts();

const isServerGiven = Boolean(process.env.NACOS_SERVER_ADDR);
/** The two of the proxy, and that of an embedded server. An app's idle socket is no active handle. */
const SOCKETS_PER_CONNECTION = isServerGiven ? 2 : 3;
const failures: string[] = [];
let [violations, unhandledRejections] = [0, 0];
process.on('unhandledRejection', (error) => {
  unhandledRejections++;
  failures.push(`Unhandled rejection: ${(error as Error)?.stack}`);
});

function median(values: number[]) {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

/** The sockets of open connections are left out. Their number follows the last burst of requests, and each restart ends them. */
function sample(world: World) {
  gc!();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return {
    heapMiB: Number(((heapUsed + arrayBuffers) / 2 ** 20).toFixed(2)),
    handles: process.getActiveResourcesInfo().length - SOCKETS_PER_CONNECTION * world.countConnections(),
  };
}

async function playSeeds() {
  const world = await World.start({
    server: isServerGiven ? await GivenNacos.start() : undefined,
    trace: options.trace && ((line: string) => console.log(performance.now().toFixed(), line)),
  });
  const deadline = performance.now() + options.minutes * 60_000;
  const samples = [];
  for (let seed = options.seed; world.totals.faults < options.faults && performance.now() < deadline; seed++) {
    const wrong = await world.play(seed);
    violations += wrong.length;
    for (const complaint of wrong) console.log(`seed ${seed}: ${complaint}`);
    if (wrong.length > 0) failures.push(`Seed ${seed} went wrong.`);
    if (wrong.length > 0 && options.bail) break;
    samples.push(sample(world));
    if (samples.length % SEEDS_PER_LINE !== 0) continue;
    console.log(JSON.stringify({ seed, ...world.totals, violations, unhandledRejections, ...samples.at(-1) }));
  }
  console.log(`In all: ${JSON.stringify({ ...world.totals, violations, unhandledRejections })}`);
  console.log(`Checked: ${JSON.stringify(world.referee.counts)}`);
  if (world.totals.faults < options.faults) failures.push('It ended before the last fault.');

  // The first third is warm-up.
  const third = Math.floor(samples.length / 3);
  if (third < MIN_SAMPLES_PER_THIRD) return console.log('Too few seeds to judge growth.');
  for (const name of ['heapMiB', 'handles'] as const) {
    const values = samples.map((each) => each[name]);
    const [middle, last] = [median(values.slice(-2 * third, -third)), median(values.slice(-third))];
    console.log(`${name}: median ${middle} in the middle third, ${last} in the last`);
    if (last - middle > ALLOWED_GROWTH[name]) failures.push(`${name} grew from ${middle} to ${last}.`);
  }
}

async function timeRecoveries(transport: 'grpc' | 'http') {
  // Side by side, since each mostly waits. The outages begin all over the 6 s in which the apps' timers repeat.
  const waits = Array.from({ length: options.outages }, (_, index) => 1000 + (6000 * index) / options.outages);
  const runs = await Promise.all(waits.map((waitMs) => timeRecovery(transport, waitMs)));
  for (const part of runs.length > 0 ? (['instances', 'subscriptions', 'config'] as const) : []) {
    const times = runs.map((run) => run[part]);
    const worst = Math.max(...times);
    console.log(`${transport}, ${part} back after a 5 s outage: median ${median(times)} ms, worst ${worst} ms`);
    if (worst > RECOVERY_TARGET_MS) failures.push(`Over ${transport}, ${part} took ${worst} ms.`);
  }
}

await playSeeds().finally(runCleanups);
if (!isServerGiven)
  for (const transport of ['grpc', 'http'] as const) await timeRecoveries(transport).finally(runCleanups);
console.log(failures.length === 0 ? 'Passed.' : `Failed.\n${failures.join('\n')}`);
process.exitCode = failures.length === 0 ? 0 : 1;
