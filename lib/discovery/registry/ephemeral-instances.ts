import { merge, NEVER, type Observable } from 'rxjs';
import { hasCode, type NacosError } from '../../common/nacos.error.js';
import type { ProblemRegistry } from '../../common/problems.js';
import { Reconciler } from '../../common/reconciler.js';
import { withTimeout } from '../../common/waiting.js';
import {
  type Instance,
  instanceId,
  parseServiceId,
  type ServiceKey,
  serviceId,
} from '../../transport/protocol/instance.js';
import type { NamingTransport } from '../../transport/transport.js';
import type { WriteResult } from '../naming.options.js';
import {
  type AddressFilter,
  commit,
  type ConfirmedWrite,
  type RegisteredInstance,
  writeProblem,
} from './instance-writes.js';

/** The instances of one service, which go to the server in one write. */
interface InstanceBatch {
  readonly instances: Map<string, Instance>;
  /** Every cluster that an instance has had, to find an address without a search. */
  readonly clusters: Set<string>;
  /** The last version of each instance that the server has taken. */
  readonly accepted: Map<string, Instance>;
}

type Change = readonly [instanceId: string, instance: Instance];

/** The instances that live only while this app's session does. They are registered again on each new one. */
export class EphemeralInstances {
  private readonly batches = new Map<string, InstanceBatch>();
  private readonly writes: Reconciler<string>;

  /** The service of the app's own instance, which never waits for other writes. */
  ownServiceId?: string;
  readonly changed$: Observable<unknown>;

  constructor(
    private readonly transport: NamingTransport,
    problems: ProblemRegistry,
    private readonly onConfirmed: (write: ConfirmedWrite) => void,
  ) {
    this.writes = new Reconciler(problems, {
      connection: transport.connection,
      sessionKeys: () => this.batches.keys(),
      isUrgent: (id) => id === this.ownServiceId,
      apply: (id) => this.write(id).then(() => transport.heartbeats?.rewriteInMs(parseServiceId(id))),
      problemOf: (id, error) => writeProblem(parseServiceId(id), error),
    });
    this.changed$ = merge(this.writes.settled$, transport.heartbeats?.changed$ ?? NEVER);
  }

  list(): RegisteredInstance[] {
    return [...this.batches].flatMap(([id, { instances }]) => {
      const service = parseServiceId(id);
      return Array.from(instances.values(), (instance) => this.describe(service, instance));
    });
  }

  find(service: ServiceKey, { ip, port, clusterName }: AddressFilter): RegisteredInstance[] {
    const batch = this.batches.get(serviceId(service));
    return (clusterName === undefined ? [...(batch?.clusters ?? [])] : [clusterName])
      .flatMap((cluster) => batch?.instances.get(instanceId({ ip, port, clusterName: cluster })) ?? [])
      .map((instance) => this.describe(service, instance));
  }

  async register(service: ServiceKey, instance: Instance): Promise<WriteResult> {
    this.transport.heartbeats?.check(instance);
    const [id, ownId] = [serviceId(service), instanceId(instance)];
    const before = this.batches.get(id)?.instances.get(ownId);
    const batch = this.set(id, ownId, instance);
    return commit(this.writes, id, {
      isWritten: () => batch.accepted.get(ownId) === instance,
      undo: () => batch.instances.get(ownId) === instance && this.set(id, ownId, before),
    });
  }

  /** It is not undone after a rejection: the next session must not bring the instance back. */
  async deregister(service: ServiceKey, instance: Instance): Promise<WriteResult> {
    const [id, ownId] = [serviceId(service), instanceId(instance)];
    const batch = this.set(id, ownId, undefined);
    const result = await commit(this.writes, id, {
      isWritten: (error) => isBadInput(error) && batch.instances.size > 0,
    });
    const isRegisteredAgain = this.batches.get(id)?.instances.has(ownId);
    if (result === 'confirmed' && !isRegisteredAgain) this.onConfirmed({ service, instance, isRemoval: true });
    return result;
  }

  /** Waits for the writes of the service that are on their way. */
  async flush(service: ServiceKey): Promise<WriteResult> {
    return this.writes.isPending(serviceId(service))
      ? commit(this.writes, serviceId(service), { isWritten: isBadInput })
      : 'confirmed';
  }

  /** Removes all instances from the server, but waits no longer than this for it. */
  async close(timeoutMs: number): Promise<void> {
    const ids = new Set([...this.batches.keys(), ...this.writes.pendingKeys()]);
    this.batches.clear();
    if (this.transport.connection.state.state === 'connected') {
      await withTimeout(Promise.allSettled([...ids].map((id) => this.writes.run(id))), timeoutMs, () => []);
    }
    this.writes.close();
  }

  private set(id: string, ownId: string, instance: Instance | undefined): InstanceBatch {
    const batch = this.batches.get(id) ?? { instances: new Map(), accepted: new Map(), clusters: new Set() };
    if (instance) {
      batch.instances.set(ownId, instance);
      batch.clusters.add(instance.clusterName);
    } else {
      batch.instances.delete(ownId);
      batch.accepted.delete(ownId);
    }
    if (batch.instances.size > 0) this.batches.set(id, batch);
    else this.batches.delete(id);
    return batch;
  }

  private async write(id: string): Promise<void> {
    const service = parseServiceId(id);
    const batch = this.batches.get(id);
    if (!batch) return this.transport.setInstances(service, []);
    const changes = [...batch.instances].filter(([ownId, instance]) => batch.accepted.get(ownId) !== instance);
    const rejection = await this.writeChanges(service, batch, changes);
    if (!rejection) return;
    // Removals must take effect even if every change was rejected.
    await this.writeChanges(service, batch, []);
    throw rejection;
  }

  /** The server rejects a whole batch for one bad instance, so a rejected one is halved until that is found. */
  private async writeChanges(
    service: ServiceKey,
    batch: InstanceBatch,
    changes: Change[],
  ): Promise<NacosError | undefined> {
    try {
      await this.transport.setInstances(service, [...new Map([...batch.accepted, ...changes]).values()]);
      for (const [ownId, instance] of changes) {
        if (batch.instances.has(ownId)) batch.accepted.set(ownId, instance);
        this.onConfirmed({ service, instance, isRemoval: false });
      }
      return undefined;
    } catch (error) {
      if (!isBadInput(error) || changes.length === 0) throw error;
      if (changes.length === 1) return error;
      const half = changes.length >> 1;
      const first = await this.writeChanges(service, batch, changes.slice(0, half));
      return (await this.writeChanges(service, batch, changes.slice(half))) ?? first;
    }
  }

  private describe(service: ServiceKey, instance: Instance): RegisteredInstance {
    const id = serviceId(service);
    const ofBatch = this.writes.failureOf(id);
    const isAccepted = this.batches.get(id)?.accepted.get(instanceId(instance)) === instance;
    const isAnothersFault = isAccepted && isBadInput(ofBatch) && this.transport.connection.state.state === 'connected';
    const failure = (isAnothersFault ? undefined : ofBatch) ?? this.transport.heartbeats?.failureOf(service, instance);
    return { service, instance, failure, state: failure || !isAccepted ? 'pending' : 'confirmed' };
  }
}

function isBadInput(error: unknown): error is NacosError {
  return hasCode(error, 'INVALID_ARGUMENT', 'LIMIT_EXCEEDED');
}
