/** Two, so that a lease lasts at least one whole polling period. */
const LEASE_RESYNCS = 2;
const MAX_PUSHED = 10_000;
/** Each costs Nacos a request every few seconds. */
const MAX_POLLED = 300;
/** Names can come from outside, and those of no service must not use up the room. */
const MAX_EMPTY = 100;

/** The services that the app follows only because it has looked them up lately. */
export class Leases {
  private readonly leases = new Map<string, { resyncsLeft: number }>();
  /** Those whose first lookup gave no instance, oldest first. */
  private readonly empty = new Set<string>();
  private readonly limit: number;

  constructor(
    isPolled: boolean,
    private readonly onChange: (id: string) => void,
  ) {
    this.limit = isPolled ? MAX_POLLED : MAX_PUSHED;
  }

  has(id: string): boolean {
    return this.leases.has(id);
  }

  /** Gives `false` if the service has no lease. */
  renew(id: string): boolean {
    const lease = this.leases.get(id);
    if (lease) lease.resyncsLeft = LEASE_RESYNCS;
    return lease !== undefined;
  }

  /** At the limit it does nothing. Ending an older lease would make each lookup cost three requests instead of one. */
  take(id: string): void {
    if (this.renew(id) || this.leases.size >= this.limit) return;
    this.leases.set(id, { resyncsLeft: LEASE_RESYNCS });
    this.onChange(id);
  }

  markEmpty(id: string): void {
    if (this.leases.has(id)) this.empty.add(id);
    if (this.empty.size > MAX_EMPTY) this.end(this.empty.values().next().value!);
  }

  end(id: string): void {
    this.empty.delete(id);
    if (this.leases.delete(id)) this.onChange(id);
  }

  /** Call it once each polling period. */
  endUnused(): void {
    for (const [id, lease] of this.leases) if (--lease.resyncsLeft === 0) this.end(id);
  }
}
