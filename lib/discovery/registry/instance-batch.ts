import { type Instance, instanceId, parseServiceId, type ServiceKey } from '../../transport/protocol/instance.js';
import type { NamingTransport } from '../../transport/transport.js';
import type { InstanceAddress } from '../instance-rules.js';
import type { InstanceWrite } from '../recent-writes.js';

/** One change to what a batch wants. */
export interface Edit {
  readonly batch: InstanceBatch;
  /** Asked after a rejection, which may have been for another change of the same write. */
  isWritten(rejection: unknown): boolean;
  /** A rejection would come again at each try, so this takes the change back. It gives whether it did. */
  undo?(): boolean;
}

export type Change = readonly [instanceId: string, instance: Instance];

/** Instances of one service whose writes run one at a time, so that none overtakes another. */
export abstract class InstanceBatch {
  /** Every cluster that an instance has had, to find an address without a search. */
  private readonly clusters = new Set<string>();

  readonly service: ServiceKey;
  readonly wanted = new Map<string, Instance>();
  /** The last version of each wanted instance that the server has taken. */
  readonly accepted = new Map<string, Instance>();

  constructor(
    readonly key: string,
    readonly serviceId: string,
    protected readonly transport: NamingTransport,
    protected readonly onConfirmed: (serviceId: string, writes: readonly InstanceWrite[]) => void,
  ) {
    this.service = parseServiceId(serviceId);
  }

  /** It may give the milliseconds after which to write again. */
  abstract write(): Promise<number | void>;

  abstract remove(change: Change): Edit;

  find({ ip, port, clusterName }: InstanceAddress): Change[] {
    const found: Change[] = [];
    for (const cluster of clusterName === undefined ? this.clusters : [clusterName]) {
      const id = instanceId({ ip, port, clusterName: cluster });
      const instance = this.wanted.get(id);
      if (instance) found.push([id, instance]);
    }
    return found;
  }

  /** With `insists`, a rejected instance stays wanted, unless it has an earlier version to go back to. */
  add(instance: Instance, insists: boolean): Edit {
    const id = instanceId(instance);
    const before = this.wanted.get(id);
    this.wanted.set(id, instance);
    this.clusters.add(instance.clusterName);
    const undo = (): boolean => {
      if (this.wanted.get(id) !== instance || (insists && !before)) return false;
      if (before) this.wanted.set(id, before);
      else this.forget(id);
      return true;
    };
    return { batch: this, isWritten: () => this.accepted.get(id) === instance, undo };
  }

  forget(id: string): void {
    this.wanted.delete(id);
    this.accepted.delete(id);
  }

  protected listChanges(): Change[] {
    return [...this.wanted].filter(([id, instance]) => this.accepted.get(id) !== instance);
  }

  protected accept(changes: readonly Change[]): void {
    for (const [id, instance] of changes) if (this.wanted.has(id)) this.accepted.set(id, instance);
    this.onConfirmed(this.serviceId, changes);
  }
}
