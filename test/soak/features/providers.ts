import { once } from 'node:events';
import { createServer } from 'node:http';
import { hasCode } from '../../../lib/common/nacos.error.js';
import { type Instance, NacosRegistration } from '../../../lib/index.js';
import { cleanup } from '../../support/cleanup.js';
import { portOf } from '../../support/fault-proxy.js';
import type { App } from '../app.js';
import type { Feature } from '../feature.js';
import { difference, type Referee } from '../referee.js';
import type { Step } from '../steps.js';
import { Watches } from '../watches.js';

export const ECHO = 'echo';

export interface Echo {
  port: number;
  lane?: string;
  requestId?: string;
}

export type Endpoint = Pick<Instance, 'port' | 'weight' | 'healthy'> & { lane?: string };

function endpointsOf(instances: readonly Instance[]): Endpoint[] {
  return instances
    .filter(({ enabled }) => enabled)
    .map(({ port, weight, healthy, metadata }) => ({ port, weight, healthy, lane: metadata.lane }))
    .toSorted((a, b) => a.port - b.port);
}

/** Each app's own registration, as an instance of `echo` with a real HTTP server. The last two are in the lane `canary`. */
export class Providers implements Feature {
  readonly name = 'providers';
  readonly actions = {
    serve: (app: App) => this.setServing(app, true),
    'serve again': (app: App) => this.setServing(app, true),
    withdraw: (app: App) => this.setServing(app, false),
    edit: (app: App, step: Step) => this.edit(app, step).catch((error) => this.referee.allow(error, 'NO_INSTANCE')),
  };
  /** By the index of the app. */
  readonly ports: number[] = [];
  /** The ports that break each request, as a crashing app does. */
  readonly broken = new Set<number>();
  /** The ports that have not been registered since the world was last at rest. */
  readonly longGone = new Set<number>();
  /** Each is told of every list that an app gets. */
  readonly listeners = new Set<(app: App, endpoints: Endpoint[]) => void>();
  /** The apps that have deregistered since the world was last at rest. */
  readonly withdrawn = new Set<App>();
  private readonly watches: Watches<readonly Instance[]>;
  private readonly serving = new Set<App>();
  private readonly refused = new Set<App>();
  private readonly withdrawals = new Map<App, number>();

  constructor(private readonly referee: Referee) {
    this.watches = new Watches(
      referee,
      (app) => app.naming.watch(ECHO),
      (app, _, instances) => this.listeners.forEach((listener) => listener(app, endpointsOf(instances))),
    );
  }

  async setUp(index: number) {
    const server = createServer(({ headers, socket }, response) => {
      if (this.broken.has(port)) return void socket.destroy();
      response.setHeader('content-type', 'application/json');
      response.end(JSON.stringify({ port, lane: headers['x-lane'], requestId: headers['x-request-id'] }));
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    cleanup(() => server.close().closeAllConnections());
    const port = (this.ports[index] = portOf(server));
    const metadata: Record<string, string> = index < 2 ? {} : { lane: 'canary' };
    const register = { serviceName: ECHO, ip: '127.0.0.1', port, metadata, auto: false };
    return { options: { naming: { register, drainMs: 0 } } };
  }

  async start(apps: readonly App[]) {
    for (const app of apps) this.watches.start(app, ECHO);
    await Promise.all(apps.map((app) => this.setServing(app, true)));
  }

  *differencesOf(app: App) {
    yield* difference(`${app.name}'s list of ${ECHO}`, this.knownTo(app), this.listed());
    if (this.refused.has(app)) return;
    const own = this.referee.server.instances(ECHO).filter(({ port }) => port === this.ports[app.index]);
    yield* difference(`the number of instances of ${app.name}`, own.length, Number(this.serving.has(app)));
  }

  settle(apps: readonly App[]) {
    this.withdrawn.clear();
    for (const app of apps) if (!this.serving.has(app)) this.longGone.add(this.ports[app.index]);
  }

  listed() {
    return endpointsOf(this.referee.server.instances(ECHO));
  }

  knownTo(app: App) {
    const last = this.watches.of(app).get(ECHO)?.last;
    return last && endpointsOf(last.value);
  }

  private setServing(app: App, isServing: boolean) {
    this.serving[isServing ? 'add' : 'delete'](app);
    if (isServing) this.longGone.delete(this.ports[app.index]);
    const registration = app.nest.get(NacosRegistration);
    const register = async () => {
      const before = this.withdrawals.get(app);
      await registration.register().catch((error) => {
        // A deregistration cancels a registration that has not been sent yet.
        if (!hasCode(error, 'CLOSED') || this.withdrawals.get(app) === before) throw error;
      });
    };
    const deregister = () => {
      this.withdrawn.add(app);
      this.withdrawals.set(app, (this.withdrawals.get(app) ?? 0) + 1);
      return registration.deregister();
    };
    const send = () => (this.serving.has(app) ? register() : deregister());
    return this.referee.insist(send, this.refused, app);
  }

  /** An operator's edit, through `NacosAdmin`. Every app's list must follow it. */
  private async edit(app: App, { choice }: Step) {
    const port = this.ports[choice % this.ports.length];
    await app.admin.editInstance(ECHO, { ip: '127.0.0.1', port, weight: 1 + (choice % 7), enabled: choice % 5 > 0 });
    this.referee.count('instances edited');
  }
}
