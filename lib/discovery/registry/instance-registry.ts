import { merge, type Observable, Subject } from 'rxjs';
import type { ProblemRegistry } from '../../common/problems.js';
import { type Instance, type ServiceKey, serviceId } from '../../transport/protocol/instance.js';
import type { NamingTransport } from '../../transport/transport.js';
import type { WriteResult } from '../naming.options.js';
import { EphemeralInstances } from './ephemeral-instances.js';
import { type AddressFilter, type ConfirmedWrite, type RegisteredInstance, resultOfAll } from './instance-writes.js';
import { PersistentInstances } from './persistent-instances.js';

/** The server drops ephemeral instances by itself soon after, so a shutdown does not wait long for it. */
const CLOSE_TIMEOUT_MS = 1500;

/** The instances that this app has registered. */
export class InstanceRegistry {
  private readonly ephemeral: EphemeralInstances;
  private readonly persistent: PersistentInstances;
  private readonly removed = new Subject<Pick<RegisteredInstance, 'service' | 'instance'>>();
  private readonly confirmed = new Subject<ConfirmedWrite>();
  private closeTimeoutMs = CLOSE_TIMEOUT_MS;

  /** Fires when the state of an instance may have changed. */
  readonly changed$: Observable<unknown>;
  /** Each instance that the app has asked to deregister. */
  readonly removed$ = this.removed.asObservable();
  /** Each write that the server has taken, before its caller hears of that. */
  readonly confirmed$ = this.confirmed.asObservable();

  constructor(
    private readonly transport: NamingTransport,
    problems: ProblemRegistry,
  ) {
    const onConfirmed = (write: ConfirmedWrite): void => this.confirmed.next(write);
    this.ephemeral = new EphemeralInstances(transport, problems, onConfirmed);
    this.persistent = new PersistentInstances(transport, problems, onConfirmed);
    this.changed$ = merge(this.ephemeral.changed$, this.persistent.changed$);
  }

  list(): RegisteredInstance[] {
    return [...this.ephemeral.list(), ...this.persistent.list()];
  }

  find(service: ServiceKey, address: AddressFilter): RegisteredInstance[] {
    return [...this.ephemeral.find(service, address), ...this.persistent.find(service, address)];
  }

  /** Names the service of the app's own instance, which is then written before all others. */
  prioritize(service: ServiceKey): void {
    this.ephemeral.ownServiceId = serviceId(service);
  }

  register(service: ServiceKey, instance: Instance): Promise<WriteResult> {
    return (instance.ephemeral ? this.ephemeral : this.persistent).register(service, instance);
  }

  deregister(service: ServiceKey, instance: Instance): Promise<WriteResult> {
    const result = (instance.ephemeral ? this.ephemeral : this.persistent).deregister(service, instance);
    this.removed.next({ service, instance });
    return result;
  }

  /** Removes our instances at the address. If there are none, and `orPersistent` is set, it removes anybody's persistent one. */
  async deregisterAt(service: ServiceKey, address: AddressFilter, orPersistent: boolean): Promise<WriteResult> {
    const removals = this.find(service, address).map(({ instance }) => this.deregister(service, instance));
    if (removals.length === 0) {
      // An earlier removal of ours may still be on its way.
      removals.push(this.ephemeral.flush(service));
      if (orPersistent) removals.push(this.persistent.deregisterAt(service, address));
    }
    return removals.length === 1 ? removals[0]! : resultOfAll(removals);
  }

  /** Writes it even if the server is thought to have it. */
  registerAgain(service: ServiceKey, instance: Instance): Promise<WriteResult> {
    this.transport.heartbeats?.forget(service, instance);
    return this.register(service, Object.freeze({ ...instance }));
  }

  /** Ends this process's hold on an instance that other processes have registered too, and leaves theirs. */
  async leaveToOthers(service: ServiceKey, instance: Instance): Promise<void> {
    if (!instance.ephemeral) return this.persistent.forget(service, instance);
    this.transport.heartbeats?.forget(service, instance);
    await this.ephemeral.deregister(service, instance);
  }

  /** For a server that has already let a shutdown wait in vain. */
  closeWithoutWaiting(): void {
    this.closeTimeoutMs = 0;
  }

  async close(): Promise<void> {
    await this.ephemeral.close(this.closeTimeoutMs);
    this.persistent.close();
  }
}
