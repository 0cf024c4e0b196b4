import { setImmediate as nextTurn, setTimeout as delay } from 'node:timers/promises';
import { isOutage } from '../../lib/common/nacos.error.js';
import { partsOf, QUICK } from '../support/app.js';
import { eventually } from '../support/wait.js';
import { RestartableNacos } from './cluster.js';
import { isRefusal, labelsOf, ModelClient, type Referee } from './model-client.js';
import { StatusWatchdog } from './status-watchdog.js';
import { CLIENTS, DOCUMENTS, FAULTS, SERVICES, type Step, stepsOf } from './steps.js';

const NEVER_MS = 24 * 3600 * 1000;
/** Shorter than a long poll, whose end would also deliver a lost change. */
const SETTLE_WITHIN_MS = 25_000;
/** The longest time in which a fault is noticed, scaled down like the timeouts, with room for a busy machine. */
const RECOVERY_MS = 6000;
const FREEZE_MS = 500;
const WRITES =
  /InstanceRequest|Config(?:Publish|Query|BatchListen)Request|SubscribeService|(?:POST|DELETE) \/nacos\/v1\/(?:ns|cs\/configs\?)/;

/** The safety nets (the polling job, the expiry of instances) are off, so that they cannot hide a loss. */
const SERVER_TIMINGS = { beatTimeoutMs: NEVER_MS, beatExpiryMs: NEVER_MS, detectionIdleMs: 1000, ackWaitMs: 1000 };
const APP_OPTIONS = {
  requestTimeoutMs: 400,
  intervals: { ...QUICK, servicePollMs: 100, healthCheckMs: 150, pollMs: NEVER_MS },
  config: { imports: [{ dataId: DOCUMENTS[0], optional: true }] },
  naming: { reconnectGraceMs: 300 },
};

/** One server and several apps, and a model of what they should agree on once the faults stop. */
export class World implements Referee {
  readonly counts = { faults: 0, operations: 0, refusals: 0 };
  private readonly clients: ModelClient[] = [];
  /** By document, what the server may hold: the last confirmed write, or one since whose fate is unknown. */
  private readonly possible = new Map(DOCUMENTS.map((dataId) => [dataId, [undefined as string | undefined]]));
  private readonly writes = new Map<string, Promise<void>>();
  private calls: Promise<unknown>[] = [];
  private complaints: string[] = [];
  private revision = 0;
  private atRest = { revision: 0, labels: new Set<string>() };

  private readonly watchdog: StatusWatchdog;

  private constructor(
    private readonly nacos: RestartableNacos,
    recoveryMs: number,
  ) {
    this.watchdog = new StatusWatchdog(
      recoveryMs,
      () => this.hiddenDifferences(),
      (complaint) => this.object(complaint),
    );
  }

  static async start(recoveryMs = RECOVERY_MS) {
    const world = new World(await RestartableNacos.start(SERVER_TIMINGS), recoveryMs);
    for (const [index, transport] of CLIENTS.entries()) {
      const app = await world.nacos.startApp({ ...APP_OPTIONS, transport });
      app.proxy.hidesCloses = true;
      const client = new ModelClient(`app ${index} (${transport})`, app, world);
      client.watchService(SERVICES[index >> 1]);
      client.watchDocument(DOCUMENTS[1 + (index >> 1)]);
      world.clients.push(client);
    }
    return world;
  }

  /** Plays the steps of a seed, stops the faults, and gives all that went wrong. */
  async play(seed: number): Promise<string[]> {
    for (const step of stepsOf(seed)) {
      const isFault = FAULTS.some((fault) => fault === step.kind);
      if (isFault) this.counts.faults++;
      else if (step.kind !== 'restore') this.counts.operations++;
      await (isFault ? this.inject(step) : this.act(step));
      if (step.pauseMs > 0) await delay(step.pauseMs);
      const back = SERVICES.flatMap((service) => this.listed(service)).find((label) => this.isLongGone(label));
      if (back) this.object(`the server lists ${back} again`);
    }
    // The faults still hold, so each app must now either catch up or say that it has not.
    await this.watchdog.untilNothingIsHidden();
    await this.settle();
    return this.complaints.splice(0);
  }

  isLongGone(label: string) {
    return Number(label.split('@')[1]) <= this.atRest.revision && !this.atRest.labels.has(label);
  }

  object(complaint: string) {
    this.complaints.push(complaint);
  }

  countRefusal() {
    this.counts.refusals++;
  }

  private async act(step: Step) {
    const client = this.clients[step.client];
    const port = 7000 + 10 * step.client + step.slot;
    switch (step.kind) {
      case 'publish':
      case 'remove':
        return this.write(step, client);
      case 'register':
        return this.track(client.setInstance(step.service, port, ++this.revision));
      case 'deregister':
        return this.track(client.setInstance(step.service, port));
      case 'watch-document':
        return client.watchDocument(step.document);
      case 'unwatch-document':
        return client.unwatch(client.documents, step.document);
      case 'watch-service':
        return client.watchService(step.service);
      case 'unwatch-service':
        return client.unwatch(client.services, step.service);
      default:
        this.nacos.setForbidden(client.app.username, false);
        return client.app.proxy.restore();
    }
  }

  private async inject({ kind, client }: Step) {
    const { proxy, username } = this.clients[client].app;
    if (kind === 'cut') proxy.cut();
    if (kind === 'refuse') await proxy.refuse();
    if (kind === 'silence') proxy.silence();
    if (kind === 'half-close') proxy.halfClose();
    if (kind === 'slow') proxy.delayMs = 250;
    if (kind === 'stall') proxy.stallAt(WRITES);
    if (kind === 'revoke') this.nacos.server.revokeTokens();
    if (kind === 'reset') this.nacos.server.resetConnections();
    if (kind === 'forbid') this.nacos.setForbidden(username, true);
    if (kind === 'trickle') proxy.bytesPerSecond = 1000;
    if (kind === 'freeze') {
      // The event loop stops past the request timeout. Afterwards the server goes on, and still hears nothing from this app.
      proxy.pause();
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, FREEZE_MS);
    }
    if (kind === 'restart' || kind === 'slow-start') {
      await this.nacos.restart(async () => {
        // A restart of Nacos takes seconds, so no client can miss it. A missed one heals with the next heartbeat.
        for (const { app } of this.clients) await partsOf(app.app).transport.checkHealth();
        if (kind === 'slow-start') this.nacos.forgetAccountsFor(700);
      });
    }
  }

  /** Writes of one document take turns, so that their revisions rise. */
  private write({ kind, document, byOperator }: Step, { app: { config } }: ModelClient) {
    const run = async () => {
      const content = kind === 'publish' ? `rev=${++this.revision}` : undefined;
      const { server } = this.nacos;
      try {
        if (byOperator) await (content ? server.publish(document, content) : server.remove(document));
        else await (content ? config.publishConfig(document, content) : config.removeConfig(document));
        this.possible.set(document, [content]);
      } catch (error) {
        if (isRefusal(error)) this.countRefusal();
        else if (!isOutage(error) && server === this.nacos.server && !byOperator) throw error;
        this.possible.get(document)!.push(content);
        // On a busy machine the timeout can fire with the request still in a socket, and it must not overtake the next.
        for (let turns = 0; turns < 20; turns++) await nextTurn();
      }
    };
    const done = (this.writes.get(document) ?? Promise.resolve()).then(run);
    this.writes.set(
      document,
      done.catch(() => {}),
    );
    this.track(done);
  }

  private track(call: Promise<unknown>) {
    this.calls.push(call.catch((error) => this.object(`a call failed: ${error}`)));
  }

  private listed(service: string) {
    return labelsOf(this.nacos.server.instances(service));
  }

  private wished(service: string) {
    const wishes = this.clients.flatMap((client) => [...client.wishes]);
    return wishes
      .flatMap(([key, rev]) => (key.startsWith(`${service} `) ? [`${key.split(' ')[1]}@${rev}`] : []))
      .sort();
  }

  private *differences() {
    for (const [dataId, possible] of this.possible) {
      const content = this.nacos.contentOf(dataId);
      if (!possible.includes(content)) yield `the server has ${content} in ${dataId}, not ${possible.join(' or ')}`;
    }
    for (const service of SERVICES) {
      const [listed, wished] = [this.listed(service).join(), this.wished(service).join()];
      if (listed !== wished) yield `the server lists [${listed}] for ${service}, not [${wished}]`;
    }
    for (const client of this.clients) {
      yield* client.documentDifferences((dataId) => this.nacos.contentOf(dataId));
      yield* client.serviceDifferences((service) => this.wished(service));
      const transport = partsOf(client.app.app).transport;
      if (transport.config.connection.state.state !== 'connected') yield `${client.name} is not connected`;
      // Until it has given them up, agreement may be by chance.
      if (client.app.proxy.hasSilentConnections) yield `${client.name} holds a silent connection`;
    }
  }

  /** All in which an app that says `up` differs from the server as it is now. */
  private *hiddenDifferences() {
    for (const [index, client] of this.clients.entries()) {
      if (client.app.status.summary().state !== 'up') continue;
      // A long poll that alone went silent has a recovery time of its own, of 45 s, which no option scales down.
      const mayMissEdits = CLIENTS[index] === 'http' && client.app.proxy.hasSilentConnections;
      if (!mayMissEdits) yield* client.documentDifferences((dataId) => this.nacos.contentOf(dataId));
      yield* client.serviceDifferences((service) => this.listed(service));
      for (const service of SERVICES) {
        for (const port of [7000 + 10 * index, 7001 + 10 * index]) {
          const wish = client.wishes.get(`${service} ${port}`);
          const listed = this.listed(service)
            .filter((label) => label.startsWith(`${port}@`))
            .join();
          if (listed === (wish === undefined ? '' : `${port}@${wish}`) || client.rejected.has(`${service} ${port}`))
            continue;
          yield `${client.name} wants revision ${wish} of ${service} at ${port}, and the server lists [${listed}]`;
        }
      }
    }
  }

  private async settle() {
    for (const [index, { app }] of this.clients.entries()) {
      app.proxy.stallAt(undefined);
      this.nacos.setForbidden(app.username, false);
      // A long poll that alone went silent is found out only by its own timeout, of 45 s.
      await app.proxy.restore({ dropSilent: CLIENTS[index] === 'http' });
    }
    await Promise.all(this.calls.splice(0));
    const agree = () => [...this.differences()].length === 0;
    await eventually(agree, SETTLE_WITHIN_MS).catch(() => this.complaints.push('no agreement', ...this.differences()));

    for (const dataId of DOCUMENTS) this.possible.set(dataId, [this.nacos.contentOf(dataId)]);
    this.atRest = { revision: this.revision, labels: new Set(SERVICES.flatMap((service) => this.wished(service))) };
    for (const client of this.clients) for (const watch of client.services.values()) watch.settled = true;
  }
}
