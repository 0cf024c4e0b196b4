import { hasCode, type NacosError } from '../../common/nacos.error.js';
import { type Change, type Edit, InstanceBatch } from './instance-batch.js';

/** The instances of a service that live only while this app's session does. Each write holds all of them. */
export class EphemeralBatch extends InstanceBatch {
  /** The ids of the instances that the server may still have. */
  readonly removals = new Set<string>();

  /** It is not undone after a rejection: the next session must not bring the instance back. */
  remove([id]: Change): Edit {
    this.forget(id);
    this.removals.add(id);
    return { batch: this, isWritten: () => !this.removals.has(id) };
  }

  async write(): Promise<number | void> {
    const removals = [...this.removals];
    const rejection = await this.writeChanges(this.listChanges());
    // Removals must take effect even if every change was rejected.
    if (rejection) await this.writeChanges([]);
    for (const id of removals) this.removals.delete(id);
    const removed = removals.filter((id) => !this.wanted.has(id)).map((id) => [id, undefined] as const);
    this.onConfirmed(this.serviceId, removed);
    if (rejection) throw rejection;
    return this.transport.heartbeats?.rewriteInMs(this.service);
  }

  /** The server rejects a whole batch for one bad instance, so a rejected one is halved until that is found. */
  private async writeChanges(changes: Change[]): Promise<NacosError | undefined> {
    try {
      await this.transport.setInstances(this.service, [...new Map([...this.accepted, ...changes]).values()]);
      this.accept(changes);
      return undefined;
    } catch (error) {
      if (!isBadInput(error) || changes.length === 0) throw error;
      if (changes.length === 1) return error;
      const half = changes.length >> 1;
      const first = await this.writeChanges(changes.slice(0, half));
      return (await this.writeChanges(changes.slice(half))) ?? first;
    }
  }
}

export function isBadInput(error: unknown): error is NacosError {
  return hasCode(error, 'INVALID_ARGUMENT', 'LIMIT_EXCEEDED');
}
