import { merge, NEVER, type Observable } from 'rxjs';
import { getOrCreate } from '../../common/get-or-create.js';
import { isOutage, type NacosError } from '../../common/nacos.error.js';
import type { ProblemRegistry } from '../../common/problems.js';
import { Reconciler } from '../../common/reconciler.js';
import { withTimeout } from '../../common/waiting.js';
import { type Instance, instanceId, type ServiceKey } from '../../transport/protocol/instance.js';
import type { NamingTransport } from '../../transport/transport.js';
import type { InstanceAddress } from '../instance-rules.js';
import type { WriteResult } from '../naming.options.js';
import type { InstanceWrite } from '../recent-writes.js';
import { EphemeralBatch, isBadInput } from './ephemeral-batch.js';
import type { Change, Edit, InstanceBatch } from './instance-batch.js';
import { PersistentBatch } from './persistent-batch.js';

export interface RegisteredInstance {
  readonly service: ServiceKey;
  readonly instance: Instance;
  readonly state: WriteResult;
  /** Why the last write or heartbeat failed, until one succeeds. */
  readonly failure?: NacosError;
}

/** The instances that this app has registered. Services are named by their ids. */
export class InstanceRegistry {
  private readonly batches = new Map<string, InstanceBatch>();
  private readonly writes: Reconciler<InstanceBatch>;
  private ownBatch?: InstanceBatch;

  /** Fires when the state of an instance may have changed. */
  readonly changed$: Observable<unknown>;
  /** The server drops ephemeral instances by itself soon after, so a shutdown does not wait long for it. */
  closeTimeoutMs = 1500;

  constructor(
    private readonly transport: NamingTransport,
    problems: ProblemRegistry,
    /** Gets each write that the server has taken, before its caller hears of that. */
    private readonly onConfirmed: (id: string, writes: readonly InstanceWrite[]) => void,
  ) {
    this.writes = new Reconciler(problems, {
      connection: transport.connection,
      sessionKeys: () => this.listEphemeral(),
      isUrgent: (batch) => batch === this.ownBatch,
      apply: (batch) => batch.write(),
      problemOf: ({ serviceId }, { message }) => ({
        kind: 'registration',
        reason: `Nacos has not confirmed this app's instances of ${serviceId}. ${message}`,
      }),
    });
    this.writes.settled$.subscribe((batch) => {
      const isNeeded = batch.wanted.size > 0 || this.writes.isPending(batch);
      if (!isNeeded && !transport.heartbeats?.rewriteInMs(batch.service)) this.batches.delete(batch.key);
    });
    this.changed$ = merge(this.writes.settled$, transport.heartbeats?.changed$ ?? NEVER);
  }

  list(): RegisteredInstance[] {
    return [...this.batches.values()].flatMap((batch) => Array.from(batch.wanted, (one) => this.describe(batch, one)));
  }

  /** The state of whichever version of the instance is wanted now. */
  find(id: string, instance: Instance): RegisteredInstance | undefined {
    const batch = this.batches.get(buildBatchKey(id, instance, instance.ephemeral));
    return batch?.find(instance).map((change) => this.describe(batch, change))[0];
  }

  /** The app's own instance never waits for other writes, and is tried again after a rejection. */
  async register(entries: readonly { id: string; instance: Instance }[], isOwn = false): Promise<WriteResult> {
    for (const { instance } of entries) if (instance.ephemeral) this.transport.heartbeats?.check(instance);
    const edits = entries.map(({ id, instance }) =>
      this.getOrCreate(id, instance, instance.ephemeral).add(instance, isOwn),
    );
    if (isOwn) this.ownBatch = edits[0]?.batch;
    return this.commit(edits);
  }

  /** Removes our instances at each address. Where there are none, it removes anybody's persistent one. */
  deregister(entries: readonly { id: string; address: InstanceAddress }[]): Promise<WriteResult> {
    return this.commit(entries.flatMap(({ id, address }) => this.remove(id, address)));
  }

  /** Ends this process's hold on an instance that other processes have registered too, and leaves theirs. */
  async leaveToOthers(id: string, instance: Instance): Promise<void> {
    const batch = this.getOrCreate(id, instance, instance.ephemeral);
    if (!instance.ephemeral) return batch.forget(instanceId(instance));
    this.transport.heartbeats?.forget(batch.service, instance);
    await this.commit([batch.remove([instanceId(instance), instance])]);
  }

  /** Removes the ephemeral instances from the server. */
  async close(): Promise<void> {
    const batches = this.listEphemeral();
    for (const batch of batches) for (const id of batch.wanted.keys()) batch.forget(id);
    if (this.isConnected) {
      const writes = batches.map((batch) => this.writes.run(batch));
      await withTimeout(Promise.allSettled(writes), this.closeTimeoutMs, () => []);
    }
    this.writes.close();
  }

  private get isConnected(): boolean {
    return this.transport.connection.state.state === 'connected';
  }

  private listEphemeral(): InstanceBatch[] {
    return [...this.batches.values()].filter((batch) => batch instanceof EphemeralBatch);
  }

  private getOrCreate(id: string, address: InstanceAddress, ephemeral: boolean): InstanceBatch {
    const key = buildBatchKey(id, address, ephemeral);
    const Batch = ephemeral ? EphemeralBatch : PersistentBatch;
    return getOrCreate(this.batches, key, () => new Batch(key, id, this.transport, this.onConfirmed));
  }

  private remove(id: string, address: InstanceAddress): Edit[] {
    const edits: Edit[] = [];
    const ephemeral = this.batches.get(id) as EphemeralBatch | undefined;
    for (const batch of [ephemeral, this.batches.get(buildBatchKey(id, address, false))]) {
      if (batch) for (const change of batch.find(address)) edits.push(batch.remove(change));
    }
    if (edits.length > 0) return edits;
    // An earlier removal of ours may still be on its way.
    if (ephemeral?.removals.size) edits.push({ batch: ephemeral, isWritten: isBadInput });
    if (!address.ephemeral) edits.push((this.getOrCreate(id, address, false) as PersistentBatch).removeAny(address));
    return edits;
  }

  /** Waits for all writes, so that none is on its way when the caller hears of a rejection. An outage undoes nothing. */
  private async commit(edits: readonly Edit[]): Promise<WriteResult> {
    const failures = await this.write(edits);
    const rejected = edits.filter((edit) => {
      const failure = failures.get(edit.batch);
      return failure && !isOutage(failure) && !edit.isWritten(failure);
    });
    if (rejected.length === 0) return [...failures.values()].some(isOutage) ? 'pending' : 'confirmed';
    await this.write(rejected.toReversed().filter((edit) => edit.undo?.()));
    throw failures.get(rejected[0]!.batch)!;
  }

  private async write(edits: readonly Edit[]): Promise<Map<InstanceBatch, NacosError>> {
    const failures = new Map<InstanceBatch, NacosError>();
    const batches = [...new Set(edits.map(({ batch }) => batch))];
    await Promise.all(
      batches.map((one) => this.writes.run(one).catch((error: NacosError) => failures.set(one, error))),
    );
    return failures;
  }

  private describe(batch: InstanceBatch, [id, instance]: Change): RegisteredInstance {
    const { service } = batch;
    const ofBatch = this.writes.failureOf(batch);
    const isAccepted = batch.accepted.get(id) === instance;
    const isAnothersFault = isAccepted && (!instance.ephemeral || (isBadInput(ofBatch) && this.isConnected));
    const failure = (isAnothersFault ? undefined : ofBatch) ?? this.transport.heartbeats?.failureOf(service, instance);
    return { service, instance, failure, state: failure || !isAccepted ? 'pending' : 'confirmed' };
  }
}

function buildBatchKey(id: string, { ip, port }: InstanceAddress, ephemeral: boolean): string {
  // No service's id has a second `@@`.
  return ephemeral ? id : `${id}@@${ip}#${port}`;
}
