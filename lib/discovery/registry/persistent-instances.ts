import type { Observable } from 'rxjs';
import { hasCode } from '../../common/nacos.error.js';
import type { ProblemRegistry } from '../../common/problems.js';
import { Reconciler } from '../../common/reconciler.js';
import { type Instance, type ServiceKey, serviceId, toInstance } from '../../transport/protocol/instance.js';
import type { NamingTransport } from '../../transport/transport.js';
import type { WriteResult } from '../naming.options.js';
import { listServiceNames } from '../service-names.js';
import {
  type Address,
  commit,
  type ConfirmedWrite,
  isAt,
  type RegisteredInstance,
  writeProblem,
} from './instance-writes.js';

/** What is wanted at one `ip:port` of a service. Its writes run one at a time, so none overtakes another. */
interface Slot {
  readonly service: ServiceKey;
  /** By cluster. */
  readonly registered: Map<string, Instance>;
  readonly removals: Set<Removal>;
  /** The registered instances that the server has yet to confirm. */
  readonly unwritten: Set<Instance>;
}

/** An instance of ours, or an address at which another app may have left one. */
type Removal = { readonly instance: Instance } | { readonly address: Address };

/** The instances that outlive this app. The server keeps them, so each is written once. */
export class PersistentInstances {
  private readonly slots = new Map<string, Slot>();
  private readonly writes: Reconciler<string>;

  constructor(
    private readonly transport: NamingTransport,
    problems: ProblemRegistry,
    private readonly onConfirmed: (write: ConfirmedWrite) => void,
  ) {
    this.writes = new Reconciler(problems, {
      connection: transport.connection,
      apply: (id) => this.write(id),
      problemOf: (id, error) => this.slots.get(id) && writeProblem(this.slots.get(id)!.service, error),
    });
  }

  get changed$(): Observable<unknown> {
    return this.writes.settled$;
  }

  list(): RegisteredInstance[] {
    return [...this.slots.keys()].flatMap((id) => this.describe(id));
  }

  find(service: ServiceKey, address: Address): RegisteredInstance[] {
    return this.describe(slotId(service, address)).filter(({ instance }) => isAt(instance, address));
  }

  register(service: ServiceKey, instance: Instance): Promise<WriteResult> {
    const { registered, unwritten } = this.slotOf(service, instance);
    const before = registered.get(instance.clusterName);
    const wasUnwritten = before !== undefined && unwritten.delete(before);
    registered.set(instance.clusterName, instance);
    unwritten.add(instance);
    return commit(this.writes, slotId(service, instance), {
      undo: () => {
        if (!unwritten.delete(instance)) return;
        if (before) registered.set(instance.clusterName, before);
        else registered.delete(instance.clusterName);
        if (wasUnwritten) unwritten.add(before);
      },
    });
  }

  deregister(service: ServiceKey, instance: Instance): Promise<WriteResult> {
    const slot = this.slotOf(service, instance);
    const before = slot.registered.get(instance.clusterName);
    this.forget(service, instance);
    return this.remove(service, instance, { instance }, () => {
      if (before && !slot.registered.has(instance.clusterName)) slot.registered.set(instance.clusterName, before);
    });
  }

  /** Removes what any app has registered at the address. */
  deregisterAt(service: ServiceKey, address: Address): Promise<WriteResult> {
    return this.remove(service, address, { address });
  }

  /** Leaves the instance on the server, as no longer ours. */
  forget(service: ServiceKey, instance: Instance): void {
    const slot = this.slots.get(slotId(service, instance));
    slot?.unwritten.delete(slot.registered.get(instance.clusterName)!);
    slot?.registered.delete(instance.clusterName);
  }

  close(): void {
    this.writes.close();
  }

  private remove(service: ServiceKey, address: Address, removal: Removal, undo?: () => void): Promise<WriteResult> {
    const { removals } = this.slotOf(service, address);
    removals.add(removal);
    return commit(this.writes, slotId(service, address), { undo: () => removals.delete(removal) && undo?.() });
  }

  private slotOf(service: ServiceKey, address: Address): Slot {
    const id = slotId(service, address);
    if (!this.slots.has(id)) {
      this.slots.set(id, { service, registered: new Map(), removals: new Set(), unwritten: new Set() });
    }
    return this.slots.get(id)!;
  }

  /** Removals go first. One that is left over from before a registration must not undo it. */
  private async write(id: string): Promise<void> {
    const slot = this.slots.get(id);
    if (!slot) return;
    const { service, registered, removals, unwritten } = slot;
    for (const removal of Array.from(removals)) {
      const instances = 'instance' in removal ? [removal.instance] : await this.candidatesAt(service, removal.address);
      for (const instance of instances) {
        await this.transport.deregisterPersistent(service, instance);
        this.onConfirmed({ service, instance, isRemoval: true });
      }
      removals.delete(removal);
      // Nacos 2 removes by address, whatever the cluster.
      if (instances.length > 0) for (const instance of registered.values()) unwritten.add(instance);
    }
    for (const instance of Array.from(unwritten)) {
      await this.transport.registerPersistent(service, instance);
      unwritten.delete(instance);
      this.onConfirmed({ service, instance, isRemoval: false });
    }
    if (registered.size + removals.size === 0) this.slots.delete(id);
  }

  /**
   * Lookups hide an instance that an operator has taken offline, so an empty answer proves nothing. But a removal from a
   * service that does not exist creates it as a persistent one, which would then reject every ephemeral instance.
   */
  private async candidatesAt(service: ServiceKey, address: Address): Promise<Instance[]> {
    const { transport } = this;
    try {
      const listed = await transport.query(service);
      const found = listed.filter((instance) => isAt(instance, address));
      if (found.length > 0) return found.filter(({ ephemeral }) => !ephemeral);
      // It is in another cluster than the one that was asked for.
      if (listed.some((instance) => isAt(instance, { ip: address.ip, port: address.port }))) return [];
      if (listed.length === 0 && !(await listServiceNames(transport, service.group)).has(service.name)) return [];
    } catch (error) {
      // An account that may write and not read must still be able to remove.
      if (!hasCode(error, 'FORBIDDEN')) throw error;
    }
    const clusters = address.clusterName === undefined ? await transport.clustersOf?.(service) : undefined;
    return (clusters?.length ? clusters : [address.clusterName]).map((clusterName) =>
      toInstance({ ip: address.ip, port: address.port, clusterName, ephemeral: false }),
    );
  }

  private describe(id: string): RegisteredInstance[] {
    const slot = this.slots.get(id);
    return Array.from(slot?.registered.values() ?? [], (instance) =>
      slot!.unwritten.has(instance)
        ? { service: slot!.service, instance, state: 'pending', failure: this.writes.failureOf(id) }
        : { service: slot!.service, instance, state: 'confirmed' },
    );
  }
}

function slotId(service: ServiceKey, { ip, port }: Address): string {
  return `${serviceId(service)}#${ip}#${port}`;
}
