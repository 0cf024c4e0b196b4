import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';

const CALL_TIMEOUT_MS = 300_000;

let startedProbes = 0;

export class ProbeError extends Error {
  constructor(client, what) {
    super(`${client} ${what}`);
    this.client = client;
  }
}

/** A file of probes/ that runs one client. It answers one call at a time. */
class Probe {
  constructor(child, client) {
    this.child = child;
    this.client = client;
    this.exited = once(child, 'exit');
  }

  call(name, ...args) {
    if (!this.child.connected) return Promise.reject(new ProbeError(this.client, 'has exited.'));
    this.child.send({ name, args });
    return this.reply();
  }

  async reply() {
    const message = await this.next(CALL_TIMEOUT_MS, (sent) => 'reply' in sent || 'error' in sent);
    if (!message) throw new ProbeError(this.client, 'does not answer.');
    if ('error' in message) throw new ProbeError(this.client, `failed: ${message.error}`);
    return message.reply;
  }

  /** The next message that is wanted, or `undefined` if none comes in time. */
  next(timeoutMs, isWanted) {
    const { child, client } = this;
    return new Promise((resolve, reject) => {
      const onMessage = (message) => isWanted(message) && settle(resolve, message);
      const onExit = (code, signal) => settle(reject, new ProbeError(client, `exited with ${code ?? signal}.`));
      const timer = setTimeout(() => settle(resolve, undefined), timeoutMs);
      child.on('message', onMessage).on('exit', onExit);
      function settle(how, result) {
        clearTimeout(timer);
        child.off('message', onMessage).off('exit', onExit);
        how(result);
      }
    });
  }

  /** Two of the peers have no way to close. */
  stop() {
    this.child.kill('SIGKILL');
    return this.exited;
  }
}

export class Processes {
  #probes = [];
  #isClosed = false;

  constructor(plan) {
    this.plan = plan;
  }

  /** Each has an empty HOME of its own, where the clients keep their snapshots and logs. */
  async start(probe, client, options) {
    if (this.#isClosed) throw new Error('The row has ended.');
    const home = mkdtempSync(join(this.plan.scratch, 'home-'));
    const env = {
      HOME: home,
      USERPROFILE: home,
      BENCH: JSON.stringify({ probe, client, entry: this.plan.entry, ...options }),
      // Official clients that share this port elect one leader, which then does the work of all.
      NODE_CLUSTER_CLIENT_PORT: 10_000 + startedProbes++,
    };
    const execArgv = ['--expose-gc'];
    const host = join(import.meta.dirname, 'probe-host.mjs');
    const started = new Probe(fork(host, { cwd: home, env, execArgv, serialization: 'advanced' }), client);
    this.#probes.push(started);
    await started.reply();
    return started;
  }

  async close() {
    this.#isClosed = true;
    await Promise.all(this.#probes.splice(0).map((probe) => probe.stop()));
  }
}
