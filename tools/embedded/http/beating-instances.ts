import type { Instance } from '../../../lib/transport/protocol/instance.js';
import { readBeatTimings, type BeatTimings } from '../../memory/checks.js';
import { ownerAt, refId, type IpAndPort, type Registry, type ServiceRef } from '../../memory/registry.js';
import { Timers } from '../timers.js';

interface BeatLease {
  instance: Instance;
  timers: Timers;
}

function leaseId(ref: ServiceRef, address: IpAndPort): string {
  return `${refId(ref)} ${ownerAt(address, true)}`;
}

/** The ephemeral instances of HTTP clients, which live for as long as they beat. */
export class BeatingInstances {
  private readonly leases = new Map<string, BeatLease>();

  constructor(
    private readonly registry: Registry,
    private readonly defaults: BeatTimings,
  ) {}

  register(ref: ServiceRef, instance: Instance): void {
    this.registry.fill(ref, ownerAt(instance, true), [instance]);
    this.renew(ref, instance);
  }

  deregister(ref: ServiceRef, address: IpAndPort): void {
    this.leases.get(leaseId(ref, address))?.timers.close();
    this.leases.delete(leaseId(ref, address));
    this.registry.empty(ref, ownerAt(address, true));
  }

  /** Gives the instance, now healthy, if it is known. */
  beat(ref: ServiceRef, address: IpAndPort): Instance | undefined {
    const instance = this.leases.get(leaseId(ref, address))?.instance;
    if (instance?.healthy) this.renew(ref, instance);
    else if (instance) this.register(ref, { ...instance, healthy: true });
    return instance;
  }

  close(): void {
    for (const { timers } of this.leases.values()) timers.close();
  }

  private renew(ref: ServiceRef, instance: Instance): void {
    const lease = { instance, timers: new Timers() };
    this.leases.get(leaseId(ref, instance))?.timers.close();
    this.leases.set(leaseId(ref, instance), lease);
    const { beatTimeoutMs, beatExpiryMs } = readBeatTimings(instance, this.defaults);
    lease.timers.after(beatTimeoutMs, () => {
      lease.instance = { ...instance, healthy: false };
      this.registry.fill(ref, ownerAt(instance, true), [lease.instance]);
    });
    lease.timers.after(beatExpiryMs, () => this.deregister(ref, instance));
  }
}
