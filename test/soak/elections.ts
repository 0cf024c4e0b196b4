// Five real processes contend for one election through pauses, cuts, restarts and kills: `npm run soak -- elections`.
// It uses the server of NACOS_SERVER_ADDR, whose nodes must be on 127.0.0.1, or else an embedded one.
import { type ChildProcess, fork } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { Command } from 'commander';
import { EmbeddedNacos } from '../../lib/embedded/index.js';
import { parseServers } from '../../lib/server-list/server.js';
import { seededRandom } from '../election/seeded-random.js';
import { cleanup, runCleanups, tempDir } from '../support/cleanup.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { eventually } from '../support/wait.js';
import type { Leadership } from './election-contender.js';

const options = new Command('npm run soak -- elections')
  .option('--faults <count>', 'how many faults to inject', Number, 1000)
  .option('--gap <ms>', 'the mean time between faults', Number, 400)
  .option('--lease <ms>', 'the lease', Number, 3000)
  .option('--seed <number>', 'the seed', Number, 1)
  .parse()
  .opts();

const CONTENDERS = 5;
const HANDOVERS = 10;
const PATIENCE_MS = 180_000;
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

async function injectFaults(contenders: Contender[]) {
  const counts = { pause: 0, cut: 0, restart: 0, kill: 0 };
  const isFit = (each?: Contender) => each?.isReady && !each.isFaulty;
  for (let count = 1; count <= options.faults; count++) {
    await delay(random() * 2 * options.gap);
    await eventually(() => contenders.some(isFit), PATIENCE_MS);
    const fit = contenders.filter(isFit);
    const [aim, choice, draw, length] = [random(), random(), random(), random()];
    const victim = aim < 0.5 && isFit(leader) ? leader! : fit[Math.floor(choice * fit.length)]!;
    // Starting a process is what takes time.
    const kind = draw < 0.45 ? 'pause' : draw < 0.85 ? 'cut' : draw < 0.985 ? 'restart' : 'kill';
    counts[kind]++;
    victim.isFaulty = true;
    // Followers get short faults, so that one of them is usually able to take over.
    const longestMs = options.lease * (victim === leader ? 2 : 0.25);
    void Promise.resolve(victim[kind](length * longestMs)).then(() => (victim.isFaulty = false));
    if (count % 100 === 0) console.log(`${count} faults, ${terms.size} terms`);
  }
  await eventually(() => contenders.every(isFit), PATIENCE_MS);
  return counts;
}

/** From asking the leader to close until the next one leads. */
async function timeHandovers() {
  const times = [];
  for (let count = 0; count < HANDOVERS; count++) {
    await delay(options.lease);
    const startedAt = now();
    const steady = await eventually(() => [...terms.values()].find(({ to }) => to > startedAt) ?? false, PATIENCE_MS);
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
  if (process.env.NACOS_SERVER_ADDR) return parseServers(process.env.NACOS_SERVER_ADDR);
  const nacos = await EmbeddedNacos.start();
  cleanup(() => nacos.close());
  return parseServers(nacos.serverAddr);
}

try {
  const servers = await findServers();
  if (servers.some(({ host }) => host !== '127.0.0.1')) throw new Error('Every node must be on 127.0.0.1.');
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
