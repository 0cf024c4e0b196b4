import type { Observable } from 'rxjs';
import { hasCode } from '../../common/nacos.error.js';
import type { ProblemRegistry } from '../../common/problems.js';
import { Reconciler } from '../../common/reconciler.js';
import { type Instance, serviceId, type ServiceKey, toInstance } from '../../transport/protocol/instance.js';
import type { NamingTransport } from '../../transport/transport.js';
import type { WriteResult } from '../naming.options.js';
import { listServiceNames } from '../service-names.js';
import {
  type AddressFilter,
  commit,
  type ConfirmedWrite,
  isAt,
  type RegisteredInstance,
  writeProblem,
} from './instance-writes.js';

/** What is wanted at one `ip:port` of a service. Its writes run one at a time, so none overtakes another. */
interface WantedAtAddress {
  readonly service: ServiceKey;
  /** By cluster. */
  readonly registered: Map<string, Instance>;
  readonly removals: Set<Removal>;
  /** The registered instances that the server has yet to confirm. */
  readonly unwritten: Set<Instance>;
}

/** An instance of ours, or an address at which another app may have left one. */
type Removal = { readonly instance: Instance } | { readonly address: AddressFilter };

/** The instances that outlive this app. The server keeps them, so each is written once. */
export class PersistentInstances {
  private readonly byAddress = new Map<string, WantedAtAddress>();
  private readonly writes: Reconciler<string>;

  readonly changed$: Observable<unknown>;

  constructor(
    private readonly transport: NamingTransport,
    problems: ProblemRegistry,
    private readonly onConfirmed: (write: ConfirmedWrite) => void,
  ) {
    this.writes = new Reconciler(problems, {
      connection: transport.connection,
      apply: (id) => this.write(id),
      problemOf: (id, error) => this.byAddress.get(id) && writeProblem(this.byAddress.get(id)!.service, error),
    });
    this.changed$ = this.writes.settled$;
  }

  list(): RegisteredInstance[] {
    return [...this.byAddress.keys()].flatMap((id) => this.describe(id));
  }

  find(service: ServiceKey, address: AddressFilter): RegisteredInstance[] {
    return this.describe(buildAddressKey(service, address)).filter(({ instance }) => isAt(instance, address));
  }

  register(service: ServiceKey, instance: Instance): Promise<WriteResult> {
    const { registered, unwritten } = this.getOrCreate(service, instance);
    const before = registered.get(instance.clusterName);
    const wasUnwritten = before !== undefined && unwritten.delete(before);
    registered.set(instance.clusterName, instance);
    unwritten.add(instance);
    return commit(this.writes, buildAddressKey(service, instance), {
      undo: () => {
        if (!unwritten.delete(instance)) return;
        if (before) registered.set(instance.clusterName, before);
        else registered.delete(instance.clusterName);
        if (wasUnwritten) unwritten.add(before);
      },
    });
  }

  deregister(service: ServiceKey, instance: Instance): Promise<WriteResult> {
    const entry = this.getOrCreate(service, instance);
    const before = entry.registered.get(instance.clusterName);
    this.forget(service, instance);
    return this.remove(service, instance, { instance }, () => {
      if (before && !entry.registered.has(instance.clusterName)) entry.registered.set(instance.clusterName, before);
    });
  }

  /** Removes what any app has registered at the address. */
  deregisterAt(service: ServiceKey, address: AddressFilter): Promise<WriteResult> {
    return this.remove(service, address, { address });
  }

  /** Leaves the instance on the server, as no longer ours. */
  forget(service: ServiceKey, instance: Instance): void {
    const entry = this.byAddress.get(buildAddressKey(service, instance));
    entry?.unwritten.delete(entry.registered.get(instance.clusterName)!);
    entry?.registered.delete(instance.clusterName);
  }

  close(): void {
    this.writes.close();
  }

  private remove(
    service: ServiceKey,
    address: AddressFilter,
    removal: Removal,
    undo?: () => void,
  ): Promise<WriteResult> {
    const { removals } = this.getOrCreate(service, address);
    removals.add(removal);
    return commit(this.writes, buildAddressKey(service, address), { undo: () => removals.delete(removal) && undo?.() });
  }

  private getOrCreate(service: ServiceKey, address: AddressFilter): WantedAtAddress {
    const id = buildAddressKey(service, address);
    if (!this.byAddress.has(id)) {
      this.byAddress.set(id, { service, registered: new Map(), removals: new Set(), unwritten: new Set() });
    }
    return this.byAddress.get(id)!;
  }

  /** Removals go first. One that is left over from before a registration must not undo it. */
  private async write(id: string): Promise<void> {
    const entry = this.byAddress.get(id);
    if (!entry) return;
    const { service, registered, removals, unwritten } = entry;
    for (const removal of Array.from(removals)) {
      const instances = 'instance' in removal ? [removal.instance] : await this.candidatesAt(service, removal.address);
      for (const instance of instances) {
        await this.transport.writePersistent('deregister', service, instance);
        this.onConfirmed({ service, instance, isRemoval: true });
      }
      removals.delete(removal);
      // Nacos 2 removes by address, whatever the cluster.
      if (instances.length > 0) for (const instance of registered.values()) unwritten.add(instance);
    }
    for (const instance of Array.from(unwritten)) {
      await this.transport.writePersistent('register', service, instance);
      unwritten.delete(instance);
      this.onConfirmed({ service, instance, isRemoval: false });
    }
    if (registered.size + removals.size === 0) this.byAddress.delete(id);
  }

  /**
   * Lookups hide an instance that an operator has taken offline, so an empty answer proves nothing. But a removal from a
   * service that does not exist creates it as a persistent one, which would then reject every ephemeral instance.
   */
  private async candidatesAt(service: ServiceKey, address: AddressFilter): Promise<Instance[]> {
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
    const clusters = address.clusterName === undefined ? await transport.listClusters?.(service) : undefined;
    return (clusters?.length ? clusters : [address.clusterName]).map((clusterName) =>
      toInstance({ ip: address.ip, port: address.port, clusterName, ephemeral: false }),
    );
  }

  private describe(id: string): RegisteredInstance[] {
    const entry = this.byAddress.get(id);
    return Array.from(entry?.registered.values() ?? [], (instance) =>
      entry!.unwritten.has(instance)
        ? { service: entry!.service, instance, state: 'pending', failure: this.writes.failureOf(id) }
        : { service: entry!.service, instance, state: 'confirmed' },
    );
  }
}

function buildAddressKey(service: ServiceKey, { ip, port }: AddressFilter): string {
  return `${serviceId(service)}#${ip}#${port}`;
}
