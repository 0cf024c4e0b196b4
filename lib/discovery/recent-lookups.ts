import type { Subscriptions } from './subscriptions.js';

/** Two, so that a service is kept for at least one whole polling period. */
const KEPT_RESYNCS = 2;
const MAX_PUSHED = 10_000;
/** Each costs Nacos a request every few seconds. */
const MAX_POLLED = 300;
/** Names can come from outside, and those of no service must not use up the room. */
const MAX_EMPTY = 100;

/** The services that the app follows only because it has looked them up lately. */
export class RecentLookups {
  private readonly services = new Map<string, { resyncsLeft: number; readonly unwatch: () => void }>();
  /** Those whose first lookup gave no instance, oldest first. */
  private readonly empty = new Set<string>();

  constructor(
    private readonly subscriptions: Subscriptions,
    private readonly isPolled?: boolean,
  ) {}

  /** Gives `false` if the service is not among them. */
  renew(id: string): boolean {
    const entry = this.services.get(id);
    if (entry) entry.resyncsLeft = KEPT_RESYNCS;
    return entry !== undefined;
  }

  /** At the limit it does nothing. Dropping an older service would make each lookup cost three requests instead of one. */
  add(id: string): void {
    if (this.renew(id) || this.services.size >= (this.isPolled ? MAX_POLLED : MAX_PUSHED)) return;
    this.services.set(id, { resyncsLeft: KEPT_RESYNCS, unwatch: this.subscriptions.watch(id) });
  }

  markEmpty(id: string): void {
    if (this.services.has(id)) this.empty.add(id);
    if (this.empty.size > MAX_EMPTY) this.drop(this.empty.values().next().value!);
  }

  drop(id: string): void {
    this.services.get(id)?.unwatch();
    this.services.delete(id);
    this.empty.delete(id);
  }

  /** Call it once each polling period. */
  dropUnused(): void {
    for (const [id, entry] of this.services) if (--entry.resyncsLeft === 0) this.drop(id);
  }
}
