// Five real processes contend for one election through pauses, cuts, restarts and kills: `npm run soak -- elections`.
// It uses the server of NACOS_SERVER_ADDR, whose nodes must be on 127.0.0.1, or else an embedded one.
import { type ChildProcess, fork } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { Command } from 'commander';
import { EmbeddedNacos } from '../../tools/embedded/index.js';
import { parseServers } from '../../lib/transport/server-list/server.js';
import { seededRandom } from '../coordination/election/seeded-random.js';
import { cleanup, runCleanups, tempDir } from '../support/cleanup.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { eventually } from '../support/wait.js';
import type { Leadership } from './election-contender.js';
import { givenNodes } from './given-nacos.js';

const options = new Command('npm run soak -- elections')
  .option('--faults <count>', 'how many faults to inject', Number, 1000)
  .option('--gap <ms>', 'the mean time between faults', Number, 150)
  .option('--lease <ms>', 'the lease', Number, 2000)
  .option('--seed <number>', 'the seed', Number, 1)
  .parse()
  .opts();

const CONTENDERS = 5;
const HANDOVERS = 10;
const FAULTS_PER_ROUND = 10;
const KINDS = ['pause', 'cut', 'restart', 'kill'] as const;
/** Summed up, in the order of `KINDS`. A client that is cut too often backs off, and then takes no part in a race. */
const ODDS = { leader: [0.35, 0.65, 0.9, 1], other: [0.8, 0.93, 0.995, 1] };
const PATIENCE_MS = 60_000;
const random = seededRandom(options.seed);
const now = () => Number(process.hrtime.bigint()) / 1e6;
const name = `soak-${randomBytes(5).toString('hex')}`;
const terms = new Map<number, Leadership & { child: ChildProcess }>();
const failures: string[] = [];
let leader: Contender | undefined;

class Contender {
  isReady = false;
  /** One fault at a time, so that the end of one does not cut another short. */
  isFaulty = false;
  private child!: ChildProcess;

  constructor(private readonly proxies: FaultProxy[]) {
    this.start();
    cleanup(() => this.child.kill('SIGKILL'));
  }

  async pause(ms: number) {
    this.child.kill('SIGSTOP');
    await delay(ms);
    this.child.kill('SIGCONT');
  }

  async cut(ms: number) {
    const isSilent = random() < 0.5;
    await Promise.all(this.proxies.map(async (proxy) => (isSilent ? proxy.silence() : proxy.cut())));
    await delay(isSilent ? ms : 0);
    await Promise.all(this.proxies.map((proxy) => proxy.restore({ dropSilent: true })));
  }

  /** Closes its client and starts another. */
  restart() {
    this.child.send('restart');
  }

  kill() {
    this.child.kill('SIGKILL');
    this.start();
  }

  private start() {
    const serverAddr = this.proxies.map((proxy) => proxy.serverAddr).join();
    const setup = { name, leaseMs: options.lease, serverAddr, cacheDir: tempDir() };
    const child = (this.child = fork(new URL('election-contender.js', import.meta.url), [JSON.stringify(setup)]));
    this.isReady = false;
    child.on('exit', (code) => code && failures.push(`A contender ended with code ${code}.`));
    child.on('message', (message: Leadership | 'ready') => {
      if (message === 'ready') this.isReady ||= child === this.child;
      else record(this, { ...message, child });
    });
  }
}

function record(contender: Contender, leadership: Leadership & { child: ChildProcess }) {
  const known = terms.get(leadership.term);
  if (known && known.from !== leadership.from) failures.push(`Term ${leadership.term} was held twice.`);
  terms.set(leadership.term, leadership);
  leader = contender;
}

/** An earlier term that is in use after a later one began is an overlap, or a term that fell. */
function checkOrder() {
  let earlierEnd = -Infinity;
  for (const { term, from, to } of [...terms.values()].toSorted((a, b) => a.term - b.term)) {
    if (earlierEnd > from) failures.push(`Term ${term} began ${earlierEnd - from} ms before an earlier one ended.`);
    earlierEnd = Math.max(earlierEnd, to);
  }
}

/** Gives the leadership that is reported from now on. An election that stays without one is a failure. */
async function nextReport() {
  const since = now();
  return eventually(() => [...terms.values()].find(({ to }) => to > since) ?? false, PATIENCE_MS);
}

/** Each round begins with a fault of the leader, and the others get theirs while they race to take over. */
async function injectFaults(contenders: Contender[]) {
  const counts = { pause: 0, cut: 0, restart: 0, kill: 0 };
  const isFit = (each: Contender) => each.isReady && !each.isFaulty;
  for (let count = 0; count < options.faults; count++) {
    const hitsLeader = count % FAULTS_PER_ROUND === 0;
    await delay(random() * 2 * options.gap);
    if (hitsLeader) await eventually(async () => (await nextReport()) && isFit(leader!), PATIENCE_MS);
    await eventually(() => contenders.some(isFit), PATIENCE_MS);
    const fit = contenders.filter(isFit);
    const [choice, draw, length] = [random(), random(), random()];
    const victim = hitsLeader ? leader! : fit[Math.floor(choice * fit.length)]!;
    const kind = KINDS[(hitsLeader ? ODDS.leader : ODDS.other).findIndex((odds) => draw < odds)];
    counts[kind]++;
    victim.isFaulty = true;
    // The leader's fault lasts about as long as its lease, where the races are. The others get short ones.
    const forMs = options.lease * (hitsLeader ? 0.5 + length : length / 4);
    void Promise.resolve(victim[kind](forMs)).then(() => (victim.isFaulty = false));
    if (count % 100 === 99) console.log(`${count + 1} faults, ${terms.size} terms`);
  }
  await eventually(() => contenders.every(isFit), PATIENCE_MS);
  return counts;
}

/** From asking the leader to close until the next one leads. */
async function timeHandovers() {
  const times = [];
  for (let count = 0; count < HANDOVERS; count++) {
    await delay(options.lease);
    const steady = await nextReport();
    const closedAt = now();
    leader!.restart();
    const next = await eventually(
      () => [...terms.values()].find(({ term }) => term > steady.term) ?? false,
      PATIENCE_MS,
    );
    times.push(Math.round(next.from - closedAt));
  }
  return times.toSorted((a, b) => a - b);
}

async function findServers() {
  if (process.env.NACOS_SERVER_ADDR) return givenNodes();
  const nacos = await EmbeddedNacos.start();
  cleanup(() => nacos.close());
  return parseServers(nacos.serverAddr);
}

try {
  const servers = await findServers();
  const contenders: Contender[] = [];
  while (contenders.length < CONTENDERS) {
    contenders.push(new Contender(await Promise.all(servers.map((server) => FaultProxy.start(server)))));
  }
  await eventually(() => contenders.every(({ isReady }) => isReady), PATIENCE_MS);
  const faults = await injectFaults(contenders);
  const handoversMs = await timeHandovers();
  checkOrder();
  console.log(JSON.stringify({ nodes: servers.length, faults, terms: terms.size, handoversMs, failures }));
  process.exitCode = failures.length > 0 ? 1 : 0;
} finally {
  await runCleanups();
}
