import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';

const CALL_TIMEOUT_MS = 300_000;

/** A file of probes/ that runs one client. It answers one call at a time. */
class Probe {
  constructor(child, client) {
    this.child = child;
    this.client = client;
    this.gone = new AbortController();
    this.exited = once(child, 'exit').then(([code]) => this.gone.abort(new Error(`${client} exited with ${code}.`)));
  }

  call(name, ...args) {
    this.child.send({ name, args });
    return this.next();
  }

  /** The next thing that it sends. */
  async next() {
    const signal = AbortSignal.any([this.gone.signal, AbortSignal.timeout(CALL_TIMEOUT_MS)]);
    const [{ value }] = await once(this.child, 'message', { signal });
    return value;
  }

  /** Two of the peers have no way to close. */
  stop() {
    this.child.kill('SIGKILL');
    return this.exited;
  }
}

export class Processes {
  #probes = [];
  #started = 0;

  constructor(plan) {
    this.plan = plan;
  }

  /** Each has an empty HOME of its own, where the clients keep their snapshots and logs. */
  async start(probe, client, options) {
    const home = mkdtempSync(join(this.plan.scratch, 'home-'));
    const env = {
      HOME: home,
      USERPROFILE: home,
      BENCH: JSON.stringify({ probe, client, entry: this.plan.entry, ...options }),
      // Official clients that share this port elect one leader, which then does the work of all.
      NODE_CLUSTER_CLIENT_PORT: 10_000 + this.#started++,
    };
    const execArgv = ['--expose-gc', ...(process.env.BENCH_NODE_FLAGS?.split(' ') ?? [])];
    const host = join(import.meta.dirname, 'probe-host.mjs');
    const started = new Probe(fork(host, { cwd: home, env, execArgv, serialization: 'advanced' }), client);
    this.#probes.push(started);
    await started.next();
    return started;
  }

  async stopAll() {
    await Promise.all(this.#probes.splice(0).map((probe) => probe.stop()));
  }
}
