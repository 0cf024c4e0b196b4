import { expect, it } from '@jest/globals';
import { createContext } from '../../../lib/common/client-context.js';
import { NO_LOG } from '../../../lib/common/log.js';
import { hasCode } from '../../../lib/common/nacos.error.js';
import type { LeaseContext } from '../../../lib/coordination/election/election.types.js';
import { LeaderElection } from '../../../lib/coordination/election/leader-election.js';
import { seededRandom } from './seeded-random.js';
import { Machine, SimulatedClock } from './simulated-clock.js';
import { SimulatedLink, SimulatedNacos } from './simulated-nacos.js';

const CONTENDERS = 5;
const FAULTS_BETWEEN_CALMS = 200;
const LEASES_MS = [6000, 10_000, 15_000];
const LONGEST_FAULT_MS = 25_000;
const HOUR_MS = 3_600_000;

interface Contender {
  machine: Machine;
  link: SimulatedLink;
  elections: LeaderElection;
  /** The work that it was last told to do. It leads, as far as that work knows, until the signal aborts. */
  work?: LeaseContext;
  /** What an app may ask at any time. A lock has only its signal. */
  askIsLeader(): void;
}

class World {
  readonly clock = new SimulatedClock();
  readonly nacos;
  readonly violations: string[] = [];
  readonly terms: number[] = [];
  readonly contenders: Contender[];
  private readonly living = new Set<Contender>();

  constructor(
    private readonly kind: string,
    readonly random: () => number,
  ) {
    this.nacos = new SimulatedNacos(this.clock, random);
    this.contenders = Array.from({ length: CONTENDERS }, () => this.start());
  }

  get leaders() {
    return [...this.living].filter(
      ({ machine, work }) => machine.state === 'running' && work?.signal.aborted === false,
    );
  }

  /** Most faults hit the leader, where they can do harm. */
  injectFault() {
    const { clock, nacos, contenders, random } = this;
    const leader = contenders.find((each) => this.leaders.includes(each));
    const victim = leader && random() < 0.6 ? leader : this.pick(contenders);
    const forMs = random() * LONGEST_FAULT_MS;
    const replace = () => (contenders[contenders.indexOf(victim)] = this.start());
    const faults = {
      pause: () => this.pause(victim, forMs, 0),
      sleep: () => this.pause(victim, forMs, forMs),
      cut: () => (victim.link.until.requestsLost = victim.link.until.repliesLost = clock.now + forMs),
      loseReplies: () => (victim.link.until.repliesLost = clock.now + forMs),
      delayRequests: () => (victim.link.until.requestsLate = clock.now + forMs),
      stallCache: () => (nacos.cacheStuckUntil = clock.now + forMs / 4),
      restartServer: () => contenders.forEach(({ link }) => link.loseSession(forMs / 2)),
      restart: () => {
        clock.after(0, () => void victim.elections.close().then(() => this.kill(victim)), victim.machine);
        replace();
      },
      kill: () => {
        this.kill(victim);
        replace();
      },
    };
    this.pick(Object.values(faults))();
  }

  private start() {
    // Clocks drift by up to 5%. Times of day differ by hours, so that only the document can make terms rise.
    const machine = new Machine(0.95 + this.random() / 10, this.random() * 100 * HOUR_MS);
    const link = new SimulatedLink(this.nacos, machine);
    const setup = {
      context: createContext(NO_LOG),
      namespace: 'public',
      enabled: true,
      host: { isClosing: false, addLeaseHolder() {} },
    } as const;
    const contender: Contender = {
      machine,
      link,
      elections: new LeaderElection({ ...setup, transport: link as never }),
      askIsLeader() {},
    };
    const options = { leaseMs: this.pick(LEASES_MS) };
    const contend = () => (this.kind === 'election' ? this.join(contender, options) : this.lock(contender, options));
    this.clock.after(0, () => void contend().catch((error) => this.violations.push(String(error))), machine);
    this.living.add(contender);
    return contender;
  }

  private async join(contender: Contender, options: { leaseMs: number }) {
    const election = await contender.elections.join('jobs', options);
    election.leader$.subscribe(() => election.runIfLeader((work) => this.beginWork(contender, work)));
    contender.askIsLeader = () => election.isLeader;
  }

  private async lock(contender: Contender, options: { leaseMs: number }) {
    const work = async (context: LeaseContext) => {
      this.beginWork(contender, context);
      await new Promise((resolve) => setTimeout(resolve, this.random() * LONGEST_FAULT_MS));
      contender.work = undefined;
    };
    const lease = contender.elections.leases.get('lock', 'jobs');
    contender.askIsLeader = () => lease.term;
    for (;;) {
      const error = await contender.elections.withLock('jobs', work, options).catch((thrown: unknown) => thrown);
      if (!this.contenders.includes(contender)) return;
      if (error && !hasCode(error, 'LEASE_LOST')) throw error;
    }
  }

  private beginWork(contender: Contender, work: LeaseContext) {
    const last = this.terms.at(-1) ?? 0;
    if (work.term <= last) this.violations.push(`Term ${work.term} began after term ${last}.`);
    this.terms.push(work.term);
    contender.work = work;
    this.checkOneLeader();
  }

  private checkOneLeader() {
    if (this.leaders.length > 1) this.violations.push(`Two lead at ${this.clock.now} ms.`);
  }

  private pause(victim: Contender, forMs: number, sleptMs: number) {
    const { machine } = victim;
    if (machine.state !== 'running') return;
    machine.state = 'paused';
    const wakeUp = () => {
      victim.askIsLeader();
      this.checkOneLeader();
    };
    this.clock.after(forMs, () => machine.state === 'paused' && this.clock.resume(machine, sleptMs, wakeUp));
  }

  private kill(victim: Contender) {
    victim.machine.state = 'dead';
    this.living.delete(victim);
    this.nacos.listeners.delete(victim.link);
  }

  private pick<T>(items: T[]) {
    return items[Math.floor(this.random() * items.length)]!;
  }
}

const seed = Number(process.env.SEED ?? 1);

it.each([
  ['election', 1000, 'a server'],
  ['lock', 200, 'a server'],
  ['election', 200, 'a cluster with embedded storage'],
  ['lock', 200, 'a cluster with embedded storage'],
])(
  `five contenders for one %s never share a term or lead at once, through %i faults of %s (seed ${seed})`,
  async (kind, faults, server) => {
    const world = new World(kind, seededRandom(seed));
    world.nacos.cachesRejectedWrites = server !== 'a server';
    const restoreClocks = world.clock.install(world.random);
    try {
      for (let count = 1; count <= faults; count++) {
        await world.clock.advance(world.random() * 8000);
        world.injectFault();
        if (count % FAULTS_BETWEEN_CALMS > 0) continue;
        // The last fault ends, its late requests arrive, and a lease that they left behind runs out.
        await world.clock.advance(LONGEST_FAULT_MS + 30_000 + 2 * Math.max(...LEASES_MS));
        for (let waitedMs = 0; world.leaders.length === 0 && waitedMs < 2000; waitedMs += 100)
          await world.clock.advance(100);
        if (world.leaders.length === 0) world.violations.push(`Nobody leads in the calm after fault ${count}.`);
      }
    } finally {
      restoreClocks();
    }
    expect(world.violations).toEqual([]);
    expect(world.terms.length).toBeGreaterThan(faults / 20);
  },
  120_000,
);
