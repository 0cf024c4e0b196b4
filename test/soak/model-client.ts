import { setTimeout as delay } from 'node:timers/promises';
import type { Subscription } from 'rxjs';
import { type Instance, NacosError } from '../../lib/index.js';
import type { SoakApp } from './cluster.js';
import { DOCUMENTS } from './steps.js';

export interface Referee {
  /** Whether the instance, as `port@revision`, had gone for good when the world was last at rest. */
  isLongGone(instance: string): boolean;
  object(complaint: string): void;
  /** A call was rejected: its account had no rights, or its token was voided twice in a row. */
  countRefusal(): void;
}

interface Watch<T> {
  subscription?: Subscription;
  last?: { value: T };
  /** It has been in step with the server, so no saved copy excuses an old value. */
  settled?: boolean;
}

const RETRY_MS = 200;

export function labelsOf(instances: readonly Instance[]) {
  return instances.map(({ port, metadata }) => `${port}@${metadata.rev}`).sort();
}

export function isRefusal(error: unknown) {
  return error instanceof NacosError && error.code === 'FORBIDDEN';
}

/** One app, what it has asked for, and what its watchers have been told. */
export class ModelClient {
  /** By `service port`, the revision that should be registered. */
  readonly wishes = new Map<string, number>();
  readonly documents = new Map<string, Watch<string | undefined>>();
  readonly services = new Map<string, Watch<string[]>>();
  /** The wishes whose last call was rejected. The app knows that, so the client no longer wants them. */
  readonly rejected = new Set<string>();
  /** By document, the lowest revision that may still be shown. */
  private readonly floors = new Map<string, { revision: number; removed: boolean }>();

  constructor(
    readonly name: string,
    readonly app: SoakApp,
    private readonly referee: Referee,
  ) {
    app.config.watch('rev').subscribe(() => this.checkOrder('the merged config', app.config.getNumber('rev')));
  }

  /** With no revision, it deregisters. */
  async setInstance(service: string, port: number, rev?: number) {
    const key = `${service} ${port}`;
    if (rev === undefined) this.wishes.delete(key);
    else this.wishes.set(key, rev);
    const { naming } = this.app;
    const address = { ip: '127.0.0.1', port };
    // A refusal is an answer, and leaves it to the app to ask again. A pending write does not.
    for (;;) {
      const wish = this.wishes.get(key);
      try {
        if (wish === undefined) await naming.deregisterInstance(service, address);
        else await naming.registerInstance(service, { ...address, metadata: { rev: wish } });
        return void this.rejected.delete(key);
      } catch (error) {
        if (!isRefusal(error)) throw error;
        this.referee.countRefusal();
        this.rejected.add(key);
        await delay(RETRY_MS);
      }
    }
  }

  watchDocument(dataId: string) {
    if (this.documents.has(dataId)) return;
    const watch: Watch<string | undefined> = {};
    this.documents.set(dataId, watch);
    watch.subscription = this.app.config.watchConfig(dataId).subscribe({
      next: (value) => {
        if (watch.last && watch.last.value === value) this.referee.object(`${this.name} got ${dataId} twice: ${value}`);
        watch.last = { value };
        this.checkOrder(dataId, value === undefined ? undefined : Number(value.slice('rev='.length)));
      },
      error: (error) => {
        if (!isRefusal(error)) return this.referee.object(`${this.name}'s watch of ${dataId} failed: ${error}`);
        this.referee.countRefusal();
        this.documents.delete(dataId);
      },
    });
  }

  watchService(service: string) {
    if (this.services.has(service)) return;
    const watch: Watch<string[]> = {};
    this.services.set(service, watch);
    watch.subscription = this.app.naming.watch(service).subscribe((instances) => {
      const value = labelsOf(instances);
      if (watch.last?.value.join() === value.join()) this.referee.object(`${this.name} got ${service} twice`);
      watch.last = { value };
      const back = value.find((label) => this.referee.isLongGone(label));
      if (back && watch.settled) this.referee.object(`${this.name} saw ${back} of ${service} come back`);
    });
  }

  unwatch(watches: Map<string, Watch<unknown>>, name: string) {
    watches.get(name)?.subscription?.unsubscribe();
    watches.delete(name);
  }

  *documentDifferences(contentOf: (dataId: string) => string | undefined) {
    const revision = this.app.config.getNumber('rev');
    const merged = revision === undefined ? undefined : `rev=${revision}`;
    if (merged !== contentOf(DOCUMENTS[0])) yield `${this.name} merges ${merged}, not ${contentOf(DOCUMENTS[0])}`;
    for (const [dataId, { last }] of this.documents) {
      if (last && last.value === contentOf(dataId)) continue;
      yield `${this.name} has ${JSON.stringify(last)} of ${dataId}, not ${contentOf(dataId)}`;
    }
  }

  *serviceDifferences(labelsOfService: (service: string) => string[]) {
    for (const [service, { last }] of this.services) {
      if (last?.value.join() === labelsOfService(service).join()) continue;
      yield `${this.name} has ${JSON.stringify(last)} of ${service}, not [${labelsOfService(service).join()}]`;
    }
  }

  /** Revisions only rise, and a removed one never returns, not even to a new watcher from a saved copy. */
  private checkOrder(subject: string, revision: number | undefined) {
    const floor = this.floors.get(subject) ?? { revision: 0, removed: false };
    if (revision !== undefined && revision < floor.revision + Number(floor.removed)) {
      this.referee.object(`${this.name} saw revision ${revision} of ${subject} after ${JSON.stringify(floor)}`);
    }
    this.floors.set(subject, { revision: revision ?? floor.revision, removed: revision === undefined });
  }
}
