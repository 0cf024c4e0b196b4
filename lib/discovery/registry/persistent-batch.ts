import { hasCode } from '../../common/nacos.error.js';
import { type Instance, instanceId, toInstance } from '../../transport/protocol/instance.js';
import { type InstanceAddress, isAt } from '../instance-rules.js';
import { type Change, type Edit, InstanceBatch } from './instance-batch.js';

/** Finds the instances to remove, when its turn comes. */
type Removal = () => Promise<Instance[]> | Instance[];

/** The instances at one `ip:port` that outlive this app. The server keeps them, so each is written once. */
export class PersistentBatch extends InstanceBatch {
  private readonly removals = new Set<Removal>();

  remove([id, instance]: Change): Edit {
    const accepted = this.accepted.get(id);
    this.forget(id);
    const restore = (): void => {
      if (accepted && !this.wanted.has(id)) for (const map of [this.wanted, this.accepted]) map.set(id, accepted);
    };
    return this.addRemoval(() => [instance], restore);
  }

  /** Removes what any app has registered at the address. */
  removeAny(address: InstanceAddress): Edit {
    return this.addRemoval(() => this.findCandidates(address));
  }

  /** Removals go first. One that is left over from before a registration must not undo it. */
  async write(): Promise<void> {
    for (const removal of Array.from(this.removals)) {
      for (const instance of await removal()) {
        await this.transport.writePersistent('deregister', this.service, instance);
        this.onConfirmed(this.serviceId, [[instanceId(instance), undefined]]);
        // Nacos 2 removes by address, whatever the cluster.
        this.accepted.clear();
      }
      this.removals.delete(removal);
    }
    for (const change of this.listChanges()) {
      await this.transport.writePersistent('register', this.service, change[1]);
      this.accept([change]);
    }
  }

  private addRemoval(removal: Removal, restore?: () => void): Edit {
    this.removals.add(removal);
    const undo = (): boolean => {
      restore?.();
      return this.removals.delete(removal);
    };
    return { batch: this, isWritten: () => !this.removals.has(removal), undo };
  }

  /**
   * Lookups hide an instance that an operator has taken offline, so an empty answer proves nothing. But a removal from a
   * service that does not exist creates it as a persistent one, which would then reject every ephemeral instance.
   */
  private async findCandidates(address: InstanceAddress): Promise<Instance[]> {
    const { transport, service } = this;
    const { ip, port } = address;
    try {
      const listed = await transport.query(service);
      const inAnyCluster = listed.filter((instance) => isAt(instance, { ip, port }));
      if (inAnyCluster.length > 0) return inAnyCluster.filter((one) => isAt(one, address) && !one.ephemeral);
      if (listed.length === 0 && !(await transport.listServices(service.group)).includes(service.name)) return [];
    } catch (error) {
      // An account that may write and not read must still be able to remove.
      if (!hasCode(error, 'FORBIDDEN')) throw error;
    }
    const clusters = address.clusterName === undefined ? await transport.listClusters?.(service) : undefined;
    return (clusters?.length ? clusters : [address.clusterName]).map((clusterName) =>
      toInstance({ ip, port, clusterName, ephemeral: false }),
    );
  }
}
