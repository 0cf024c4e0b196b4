import { catchError, EMPTY, type Subscription, switchMap, timer } from 'rxjs';
import { isClusterWorker } from '../common/cluster-worker.js';
import { quote } from '../common/log.js';
import { isAt } from '../discovery/instance-rules.js';
import { LISTING_DELAY_MS } from '../discovery/recent-writes.js';
import type { ServiceDirectory } from '../discovery/service-directory.js';
import { type Instance, parseServiceId } from '../transport/protocol/instance.js';
import type { NamingTransport } from '../transport/transport.js';

/** How callers see the app's instance, where that is not what the app registered. */
interface Drift {
  readonly instance: Instance;
  readonly reason: string;
}

/** Nacos keeps no weight between 0 and this. */
const WEIGHT_PRECISION = 0.01;

/** Compares the app's instance with the server's list. What an operator sets in the console wins over what the app writes. */
export class DriftDetector {
  private expected?: Instance;
  private lastList?: readonly Instance[];
  private lists?: Subscription;
  private recheck?: Subscription;

  drift?: Drift;

  constructor(
    private readonly serviceId: string,
    private readonly directory: ServiceDirectory,
    private readonly transport: NamingTransport,
    private readonly onChange: () => void,
  ) {}

  /** Give the instance that the server has confirmed, or `undefined` while there is none. */
  expect(instance: Instance | undefined): void {
    if (instance === this.expected) return;
    this.expected = instance;
    this.recheck?.unsubscribe();
    if (instance)
      this.lists ??= this.directory.subscriptions.observe(this.serviceId).subscribe((list) => this.compare(list));
    if (this.lastList) this.compare(this.lastList);
  }

  close(): void {
    this.expect(undefined);
    this.lists?.unsubscribe();
  }

  /** A match counts at once. A drift may only be the server's delay, so it is checked again later. */
  private compare(list: readonly Instance[], isRecheck = false): void {
    this.lastList = list;
    if (!this.expected) return;
    const drift = findDrift(this.expected, list);
    const isChange = drift?.reason !== this.drift?.reason;
    if (drift && isChange && !isRecheck) return this.planRecheck();
    this.recheck?.unsubscribe();
    if (!isChange) return;
    this.drift = drift;
    this.onChange();
  }

  private planRecheck(): void {
    if (this.recheck?.closed === false) return;
    const fresh$ = timer(LISTING_DELAY_MS).pipe(switchMap(() => this.transport.query(parseServiceId(this.serviceId))));
    // After a failure, the next list starts the comparison again.
    this.recheck = fresh$.pipe(catchError(() => EMPTY)).subscribe((list) => this.compare(list, true));
  }
}

function findDrift(own: Instance, list: readonly Instance[]): Drift | undefined {
  const listed = list.filter((instance) => instance.enabled && isAt(instance, own));
  const [first] = listed;
  if (!first) {
    const reason = 'Nacos does not show this instance to callers: an operator has taken it offline or removed it.';
    return { instance: Object.freeze({ ...own, enabled: false }), reason };
  }
  const reason = describeDrift(own, first);
  return reason && listed.every((instance) => describeDrift(own, instance)) ? { instance: first, reason } : undefined;
}

function describeDrift(own: Instance, listed: Instance): string | undefined {
  if (!listed.healthy) return 'Nacos shows this instance as unhealthy, so it gets no calls.';
  // The workers of a cluster share one instance, and may each have written other values.
  if (isClusterWorker()) return undefined;
  const cause = 'What an operator sets in Nacos wins over what the app registers.';
  if (Math.abs(listed.weight - own.weight) >= WEIGHT_PRECISION) {
    return `Callers see this instance with the weight ${listed.weight}, not ${own.weight}. ${cause}`;
  }
  const key = Object.keys(own.metadata).find((each) => listed.metadata[each] !== own.metadata[each]);
  return key && `Callers see this instance with another value for the metadata ${quote(key)}. ${cause}`;
}
