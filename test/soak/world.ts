import { setTimeout as delay } from 'node:timers/promises';
import type { LoggerService } from '@nestjs/common';
import { eventually } from '../support/wait.js';
import { type App, IDENTITIES, startSoakApp } from './app.js';
import { faultsOf } from './faults.js';
import type { Feature } from './feature.js';
import { Acknowledgements } from './features/acknowledgements.js';
import { Calls } from './features/calls.js';
import { Documents } from './features/documents.js';
import { GrayReleases } from './features/gray-releases.js';
import { Instances } from './features/instances.js';
import { Interceptors } from './features/interceptors.js';
import { Leases } from './features/leases.js';
import { LocalFiles } from './features/local-files.js';
import { Mcp } from './features/mcp.js';
import { Patterns } from './features/patterns.js';
import { Providers } from './features/providers.js';
import { Rollbacks } from './features/rollbacks.js';
import { Rollouts } from './features/rollouts.js';
import { SECRET, Secrets } from './features/secrets.js';
import { Referee, SETTLE_WITHIN_MS } from './referee.js';
import { RestartableNacos } from './restartable-nacos.js';
import type { SoakServer } from './server.js';
import { StatusWatchdog } from './status-watchdog.js';
import { someOf, type Step, stepsOf, TRANSPORTS } from './steps.js';
import { Visitors } from './visitors.js';

const NEVER_MS = 24 * 3600 * 1000;
/** The longest time in which a fault is noticed, scaled down like the timeouts, with room for a busy machine. */
const RECOVERY_MS = 6000;
/** The safety nets (the polling job, the expiry of instances) are off, so that they cannot hide a loss. */
const SERVER_TIMINGS = { beatTimeoutMs: NEVER_MS, beatExpiryMs: NEVER_MS, detectionIdleMs: 1000, ackWaitMs: 1000 };

export interface WorldOptions {
  /** Default: an embedded one. */
  server?: SoakServer;
  recoveryMs?: number;
  /** Gets each step and each line of the apps' log. */
  trace?: (line: string) => void;
}

/** One server and several apps, and a model of what they should agree on once the faults stop. */
export class World {
  readonly totals = { faults: 0, actions: 0 };
  readonly referee: Referee;
  private readonly features: Feature[];
  private readonly apps: App[] = [];
  /** The actions that have not ended. */
  private readonly running = new Set<{ title: string }>();
  private watchdog!: StatusWatchdog;

  private constructor(
    private readonly server: SoakServer,
    private readonly trace?: WorldOptions['trace'],
  ) {
    const referee = (this.referee = new Referee(server));
    const providers = new Providers(referee);
    const visitors = new Visitors(referee);
    this.features = [
      ...[Documents, Instances, LocalFiles, Secrets, GrayReleases, Rollbacks, Leases].map((Type) => new Type(referee)),
      providers,
      new Calls(referee, providers),
      new Interceptors(referee),
      new Acknowledgements(referee, visitors),
      new Rollouts(referee, visitors),
      ...(server.isNacos3 ? [new Patterns(referee), new Mcp(referee, providers)] : []),
    ];
  }

  static async start({ server, recoveryMs = RECOVERY_MS, trace }: WorldOptions = {}) {
    const world = new World((server ??= await RestartableNacos.start(SERVER_TIMINGS)), trace);
    const { apps, features, referee } = world;
    for (const index of TRANSPORTS.keys()) apps.push(await world.startApp(index));
    if (server instanceof RestartableNacos) {
      // A restart of Nacos takes seconds, so no client can miss it. A missed one heals with the next heartbeat.
      server.whileDown = () =>
        Promise.all(apps.flatMap(({ parts }) => parts.transport.connections.map((link: any) => link.checkHealth())));
    }
    for (const feature of features) await feature.start?.(apps);
    await world.settle();
    world.watchdog = new StatusWatchdog(recoveryMs * server.slowness, referee, () => world.hiddenDifferences());
    return world;
  }

  /** Plays the steps of a seed, stops the faults, and gives all that went wrong. */
  async play(seed: number): Promise<string[]> {
    const used = someOf(this.features, seed);
    for (const step of stepsOf(seed)) {
      await this.take(step, used);
      if (step.pauseMs > 0) await delay(step.pauseMs * this.server.slowness);
      for (const feature of this.features) feature.checkServer?.();
    }
    // The faults still hold, so each app must now either catch up or say that it has not.
    await this.watchdog.untilNothingIsHidden();
    await this.settle();
    for (const feature of used) await this.guard(`${feature.name}, at rest,`, () => feature.atRest?.(this.apps));
    await this.untilAllAgree();
    return this.referee.complaints.splice(0);
  }

  countConnections() {
    return this.apps.reduce((sum, { proxy }) => sum + proxy.openConnections(), 0);
  }

  private async startApp(index: number): Promise<App> {
    const { slowness } = this.server;
    const transport = TRANSPORTS[index];
    const setups = await Promise.all(this.features.map(async (feature) => (await feature.setUp?.(index)) ?? {}));
    const given = setups.map(({ options = {} }) => options);
    const imports = setups.flatMap(({ imports = [] }) => imports.map((dataId) => ({ dataId, optional: true })));
    const options = Object.assign({}, ...given, IDENTITIES[index], {
      transport,
      requestTimeoutMs: 400 * slowness,
      startupTimeoutMs: 60_000,
      intervals: {
        beatMs: 100 * slowness,
        servicePollMs: 100 * slowness,
        healthCheckMs: 150 * slowness,
        pollMs: NEVER_MS,
      },
      config: Object.assign({ imports, appDocuments: false }, ...given.map(({ config }) => config)),
      naming: Object.assign({ reconnectGraceMs: 300 * slowness }, ...given.map(({ naming }) => naming)),
    });
    const providers = setups.flatMap((setup) => setup.providers ?? []);
    const app = await startSoakApp(this.server, options, { providers, logger: this.logger() });
    return { ...app, index, transport, name: `app ${index} (${transport})` };
  }

  private logger(): LoggerService {
    const log = (line: unknown) => {
      this.trace?.(String(line));
      if (SECRET.test(String(line))) this.referee.complain(`the log has a secret: ${String(line)}`);
    };
    return { log, warn: log, error: log, debug: log };
  }

  private async take(step: Step, features: Feature[]) {
    const app = this.apps[step.app];
    if (step.kind === 'restore') {
      this.trace?.(`> restore ${app.name}`);
      this.server.restoreRights(app.username);
      await app.proxy.restore();
    } else if (step.kind === 'fault') {
      const faults = Object.entries(faultsOf(this.server));
      const [name, fault] = faults[step.which % faults.length];
      this.trace?.(`> ${name} ${app.name}`);
      this.totals.faults++;
      await fault(app, step);
    } else {
      const actions = features.flatMap((feature) => Object.keys(feature.actions).map((name) => ({ feature, name })));
      const { feature, name } = actions[step.which % actions.length];
      const actor = feature.needsGrpc && app.transport !== 'grpc' ? this.apps[app.index - 1] : app;
      const title = `${feature.name}: ${name} by ${actor.name}`;
      this.trace?.(`> ${title}, with ${step.choice} and ${step.coin}`);
      this.totals.actions++;
      const action = { title };
      this.running.add(action);
      void this.guard(title, () => feature.actions[name](actor, step)).then(() => this.running.delete(action));
    }
  }

  private async guard(title: string, action: () => unknown) {
    try {
      await action();
    } catch (error) {
      this.referee.complain(`${title} failed: ${(error as { code?: string }).code ?? ''} ${String(error)}`);
    }
  }

  /** All in which an app that says `up` differs from the server as it is now. */
  private *hiddenDifferences() {
    for (const app of this.apps) {
      if (app.status.summary().state !== 'up') continue;
      // A long poll that alone went silent has a recovery time of its own, of 45 s, which no option scales down.
      const mayMissPushes = app.transport === 'http' && app.proxy.hasSilentConnections;
      for (const feature of this.features) {
        if (!(mayMissPushes && feature.needsPushes)) yield* feature.differencesOf?.(app) ?? [];
      }
    }
  }

  private *differences() {
    for (const text of this.referee.texts) yield* text.lostWrites();
    for (const app of this.apps) {
      for (const feature of this.features) yield* feature.differencesOf?.(app) ?? [];
      if (app.parts.transport.config.connection.state.state !== 'connected') yield `${app.name} is not connected`;
      // Until it has given them up, agreement may be by chance.
      if (app.proxy.hasSilentConnections) yield `${app.name} holds a silent connection`;
    }
  }

  private async settle() {
    this.trace?.('> the faults stop');
    for (const { proxy, username, transport } of this.apps) {
      proxy.stallAt(undefined);
      this.server.restoreRights(username);
      // A long poll that alone went silent is found out only by its own timeout, of 45 s.
      await proxy.restore({ dropSilent: transport === 'http' });
    }
    await eventually(() => this.running.size === 0, SETTLE_WITHIN_MS * this.server.slowness).catch(() => {
      for (const { title } of this.running) this.referee.complain(`${title} never ends`);
      this.running.clear();
    });
    await this.untilAllAgree();
    for (const text of this.referee.texts) text.settle();
    for (const feature of this.features) feature.settle?.(this.apps);
  }

  private async untilAllAgree() {
    const agree = async () => {
      await this.server.refresh();
      return [...this.differences()].length === 0;
    };
    await eventually(agree, SETTLE_WITHIN_MS).catch(() => {
      this.referee.complain(['no agreement', ...this.differences()].join('\n  '));
    });
  }
}
