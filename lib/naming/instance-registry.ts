import { merge, type Observable } from 'rxjs';
import type { Log } from '../common/log.js';
import { isOutage } from '../common/nacos.error.js';
import { Trouble } from '../common/trouble.js';
import { withTimeout } from '../common/waiting.js';
import { type Instance, instanceId, parseServiceId, type ServiceKey, serviceId } from '../protocol/instance.js';
import type { NamingTransport } from '../transport/transport.js';
import type { WriteResult } from './naming.options.js';
import { Reconciler } from './reconciler.js';

export interface RegisteredInstance {
  readonly service: ServiceKey;
  readonly instance: Instance;
  readonly state: WriteResult;
  /** Why the last write failed, until one succeeds. */
  readonly failure?: string;
}

interface PersistentWrite {
  readonly service: ServiceKey;
  readonly instance: Instance;
  readonly present: boolean;
}

/** The server drops them by itself soon after, so a shutdown does not wait long for it. */
const FAREWELL_MS = 1500;

/** The instances that this app has registered. Ephemeral ones are registered again on each new session. */
export class InstanceRegistry {
  /** By service, then by instance. */
  private readonly ephemeral = new Map<string, Map<string, Instance>>();
  /** The last write asked for each persistent instance. A removal is forgotten once it is made. */
  private readonly persistent = new Map<string, PersistentWrite>();
  private farewellMs = FAREWELL_MS;
  private readonly trouble: Trouble;
  private readonly ephemeralWrites: Reconciler;
  private readonly persistentWrites: Reconciler;

  /** Fires when `list()` may have changed. */
  readonly changed$: Observable<void>;

  constructor(
    private readonly transport: NamingTransport,
    log: Log,
  ) {
    this.trouble = new Trouble(log, 'Updating the instances of this app failed');
    this.ephemeralWrites = new Reconciler((id) => this.writeEphemeral(id), this.trouble);
    this.persistentWrites = new Reconciler((id) => this.writePersistent(id), this.trouble);
    this.changed$ = merge(this.ephemeralWrites.settled$, this.persistentWrites.settled$);
    transport.connection.opened$.subscribe(() => {
      const services = new Set([...this.ephemeral.keys(), ...this.ephemeralWrites.busyIds()]);
      for (const id of services) void this.ephemeralWrites.syncInBackground(id);
      for (const id of this.persistentWrites.busyIds()) void this.persistentWrites.syncInBackground(id);
    });
  }

  list(): RegisteredInstance[] {
    const connected = this.transport.connection.state.state === 'connected';
    const ephemeral = [...this.ephemeral].flatMap(([id, instances]) => {
      const state = connected && !this.ephemeralWrites.isBusy(id) ? 'confirmed' : 'pending';
      const shared = { service: parseServiceId(id), state, failure: this.ephemeralWrites.failureOf(id) } as const;
      return [...instances.values()].map((instance) => ({ ...shared, instance }));
    });
    const persistent = [...this.persistent].flatMap(([id, { service, instance, present }]) => {
      const state = this.persistentWrites.isBusy(id) ? 'pending' : 'confirmed';
      return present ? [{ service, instance, state, failure: this.persistentWrites.failureOf(id) } as const] : [];
    });
    return [...ephemeral, ...persistent];
  }

  register(service: ServiceKey, instance: Instance): Promise<WriteResult> {
    if (!instance.ephemeral) return this.changePersistent({ service, instance, present: true });
    const before = this.ephemeral.get(serviceId(service))?.get(instanceId(instance));
    this.setEphemeral(service, instanceId(instance), instance);
    return this.commit(this.ephemeralWrites, serviceId(service), () => {
      const isStillOurs = this.ephemeral.get(serviceId(service))?.get(instanceId(instance)) === instance;
      if (isStillOurs) this.setEphemeral(service, instanceId(instance), before);
    });
  }

  deregister(service: ServiceKey, instance: Instance): Promise<WriteResult> {
    if (!instance.ephemeral) return this.changePersistent({ service, instance, present: false });
    this.setEphemeral(service, instanceId(instance), undefined);
    // Not undone if refused: the next session must not bring the instance back.
    return this.commit(this.ephemeralWrites, serviceId(service), () => undefined);
  }

  /** Writes it even if the server is thought to have it. */
  registerAgain(service: ServiceKey, instance: Instance): Promise<WriteResult> {
    this.transport.forgetInstance?.(service, instance);
    return this.register(service, instance);
  }

  /** Ends this process's hold on an instance that other processes have registered too, and leaves theirs. */
  async leaveToOthers(service: ServiceKey, instance: Instance): Promise<void> {
    if (!instance.ephemeral) return void this.persistent.delete(`${serviceId(service)}#${instanceId(instance)}`);
    this.transport.forgetInstance?.(service, instance);
    await this.deregister(service, instance);
  }

  /** For a server that has already let a shutdown wait in vain. */
  skipFarewell(): void {
    this.farewellMs = 0;
  }

  async close(): Promise<void> {
    const services = new Set([...this.ephemeral.keys(), ...this.ephemeralWrites.busyIds()]);
    this.ephemeral.clear();
    if (this.transport.connection.state.state === 'connected') {
      const farewells = Promise.allSettled([...services].map((id) => this.ephemeralWrites.sync(id)));
      await withTimeout(farewells, this.farewellMs, () => []);
    }
    this.ephemeralWrites.close();
    this.persistentWrites.close();
  }

  private changePersistent(write: PersistentWrite): Promise<WriteResult> {
    const id = `${serviceId(write.service)}#${instanceId(write.instance)}`;
    const before = this.persistent.get(id);
    this.persistent.set(id, write);
    return this.commit(this.persistentWrites, id, () => {
      if (this.persistent.get(id) !== write) return;
      if (before) this.persistent.set(id, before);
      else this.persistent.delete(id);
    });
  }

  /** An outage leaves the wish standing. A refusal would come again at each try, so it undoes the wish. */
  private async commit(writes: Reconciler, id: string, undo: () => void): Promise<WriteResult> {
    try {
      await writes.sync(id);
      return 'confirmed';
    } catch (error) {
      if (isOutage(error)) {
        this.trouble.report(error);
        return 'pending';
      }
      undo();
      void writes.syncInBackground(id);
      throw error;
    }
  }

  private setEphemeral(service: ServiceKey, id: string, instance: Instance | undefined): void {
    const instances = this.ephemeral.get(serviceId(service)) ?? new Map<string, Instance>();
    if (instance) instances.set(id, instance);
    else instances.delete(id);
    if (instances.size > 0) this.ephemeral.set(serviceId(service), instances);
    else this.ephemeral.delete(serviceId(service));
  }

  private writeEphemeral(id: string): Promise<void> {
    return this.transport.setInstances(parseServiceId(id), [...(this.ephemeral.get(id)?.values() ?? [])]);
  }

  private async writePersistent(id: string): Promise<void> {
    const write = this.persistent.get(id);
    if (!write) return;
    if (write.present) return this.transport.registerPersistent(write.service, write.instance);
    await this.transport.deregisterPersistent(write.service, write.instance);
    if (this.persistent.get(id) === write) this.persistent.delete(id);
  }
}
