import type { Instance } from '../../../lib/index.js';
import { eventually } from '../../support/wait.js';
import type { App } from '../app.js';
import type { Feature } from '../feature.js';
import { difference, type Referee, SETTLE_WITHIN_MS } from '../referee.js';
import { pick, type Step } from '../steps.js';
import { Watches } from '../watches.js';

export const SERVICES = ['orders', 'stock'];
/** A lookup keeps its service subscribed. The other service is left to the watches, so that its subscriptions end. */
const LOOKED_UP = 'stock';

function labelsOf(instances: readonly Instance[]) {
  return instances.map(({ port, metadata }) => `${port}@${metadata.rev}`).sort();
}

function portsOf({ index }: App) {
  return [7000 + 10 * index, 7001 + 10 * index];
}

/** Instances that are registered, watched and looked up. Each is known as `port@revision`. */
export class Instances implements Feature {
  readonly name = 'instances';
  readonly actions = {
    register: (app: App, step: Step) => this.change(app, step, ++this.referee.revision),
    'register again': (app: App, step: Step) => this.change(app, step, ++this.referee.revision),
    'write both at once': (app: App, step: Step) => this.changeBoth(app, step),
    deregister: (app: App, step: Step) => this.change(app, step),
    watch: (app: App, step: Step) => this.watches.start(app, pick(SERVICES, step)),
    unwatch: (app: App, step: Step) => step.coin && this.watches.stop(app, pick(SERVICES, step)),
    'look up': (app: App, step: Step) => this.lookUp(app, step).catch((error) => this.referee.allow(error)),
  };
  /** By `service port`, the revision that should be registered. */
  private readonly wanted = new Map<string, number>();
  private readonly refused = new Set<string>();
  private readonly watches: Watches<readonly Instance[]>;
  /** Watches that have been in step with the server, so that no saved copy excuses an old value. */
  private readonly settledWatches = new WeakSet<object>();
  private lastRest = { revision: 0, labels: new Set<string>() };

  constructor(private readonly referee: Referee) {
    this.watches = new Watches(
      referee,
      (app, service) => app.naming.watch(service),
      (app, service, instances) => {
        referee.count('instance lists delivered');
        if (this.isSettled(app, service))
          this.checkNoneIsBack(`${app.name}'s watch of ${service}`, labelsOf(instances));
      },
    );
  }

  start(apps: readonly App[]) {
    for (const app of apps) this.watches.start(app, SERVICES[app.index >> 1]);
  }

  checkServer() {
    for (const service of SERVICES) this.checkNoneIsBack(`the server's list of ${service}`, this.listed(service));
  }

  *differencesOf(app: App) {
    yield* this.watches.differencesOf(app, (service) => this.listed(service), labelsOf);
    for (const service of SERVICES) {
      for (const port of portsOf(app)) {
        // The app knows of a refusal, so the client no longer wants that instance.
        if (this.refused.has(`${service} ${port}`)) continue;
        const revision = this.wanted.get(`${service} ${port}`);
        const listed = this.listed(service).filter((label) => label.startsWith(`${port}@`));
        const expected = revision === undefined ? [] : [`${port}@${revision}`];
        yield* difference(`what the server lists of ${app.name} for ${service}`, listed, expected);
      }
    }
  }

  settle(apps: readonly App[]) {
    const labels = new Set(SERVICES.flatMap((service) => this.listed(service)));
    this.lastRest = { revision: this.referee.revision, labels };
    for (const app of apps) for (const watch of this.watches.of(app).values()) this.settledWatches.add(watch);
  }

  /** Lookups come from memory. They must still follow the server, and show the app's own confirmed write at once. */
  async atRest(apps: readonly App[]) {
    const lookUp = async (app: App) => labelsOf(await app.naming.getAllInstances(LOOKED_UP));
    for (const app of apps) {
      const isTrue = async () => (await lookUp(app)).join() === this.listed(LOOKED_UP).join();
      await eventually(isTrue, SETTLE_WITHIN_MS);
    }
    const revision = ++this.referee.revision;
    const app = apps[revision % apps.length];
    const [port] = portsOf(app);
    this.wanted.set(`${LOOKED_UP} ${port}`, revision);
    if ((await this.send(app, LOOKED_UP, port)) !== 'confirmed') return;
    const labels = await lookUp(app);
    this.referee.count('own writes looked up');
    if (!labels.includes(`${port}@${revision}`)) {
      this.referee.complain(`${app.name} registered ${port}@${revision}, and then looked up [${labels.join()}]`);
    }
  }

  /** With no revision, it deregisters. */
  private change(app: App, step: Step, revision?: number) {
    const [service, port] = [pick(SERVICES, step), portsOf(app)[Number(step.coin)]];
    const key = `${service} ${port}`;
    if (revision === undefined) this.wanted.delete(key);
    else this.wanted.set(key, revision);
    return this.insist(app, service, port);
  }

  private async changeBoth(app: App, step: Step) {
    const service = pick(SERVICES, step);
    const instances = portsOf(app).map((port) => ({
      ip: '127.0.0.1',
      port,
      metadata: { rev: ++this.referee.revision },
    }));
    for (const { port, metadata } of instances) {
      if (step.coin) this.wanted.set(`${service} ${port}`, metadata.rev);
      else this.wanted.delete(`${service} ${port}`);
    }
    try {
      await (step.coin
        ? app.naming.registerInstances(service, instances)
        : app.naming.deregisterInstances(service, instances));
    } catch (error) {
      if (!this.referee.isRefusal(error)) throw error;
      await Promise.all(portsOf(app).map((port) => this.insist(app, service, port)));
    }
  }

  private insist(app: App, service: string, port: number) {
    return this.referee.insist(() => this.send(app, service, port), this.refused, `${service} ${port}`);
  }

  private send({ naming }: App, service: string, port: number) {
    const rev = this.wanted.get(`${service} ${port}`);
    const address = { ip: '127.0.0.1', port };
    if (rev === undefined) return naming.deregisterInstance(service, address);
    return naming.registerInstance(service, { ...address, metadata: { rev } });
  }

  private async lookUp(app: App, { coin }: Step) {
    const isSettled = this.isSettled(app, LOOKED_UP);
    const instances = await (coin ? app.naming.getAllInstances(LOOKED_UP) : app.naming.selectInstances(LOOKED_UP));
    this.referee.count('lookups');
    if (isSettled) this.checkNoneIsBack(`${app.name}'s lookup`, labelsOf(instances));
  }

  private listed(service: string) {
    return labelsOf(this.referee.server.instances(service));
  }

  private isSettled(app: App, service: string) {
    return this.settledWatches.has(this.watches.of(app).get(service)!);
  }

  /** Complains of an instance that had gone for good when the world was last at rest. */
  private checkNoneIsBack(subject: string, labels: string[]) {
    const { revision, labels: present } = this.lastRest;
    const back = labels.find((label) => Number(label.split('@')[1]) <= revision && !present.has(label));
    if (back) this.referee.complain(`${subject} has ${back} again`);
  }
}
