import { filter, map, type Observable, of, retry, switchMap, tap, timer } from 'rxjs';
import { isClusterWorker } from '../common/cluster-worker.js';
import { quote } from '../common/log.js';
import { isAt } from '../discovery/instance-rules.js';
import { LISTING_DELAY_MS } from '../discovery/recent-writes.js';
import type { Instance } from '../transport/protocol/instance.js';

/** How callers see the app's instance, where that is not what the app registered. */
export interface Drift {
  readonly instance: Instance;
  readonly reason: string;
}

/** Nacos keeps no weight between 0 and this. */
const WEIGHT_PRECISION = 0.01;

/** Compares the app's instance with the server's list. What an operator sets in the console wins over what the app writes. */
export function watchDrift(
  own: Instance,
  lists$: Observable<readonly Instance[]>,
  query: () => Promise<readonly Instance[]>,
): Observable<Drift | undefined> {
  const compare = map((list: readonly Instance[]) => findDrift(own, list));
  let lastSeen: Drift | undefined;
  const remember = tap<Drift | undefined>((drift) => (lastSeen = drift));
  const recheck$ = timer(LISTING_DELAY_MS).pipe(switchMap(query), retry(), compare, remember);
  return lists$.pipe(
    compare,
    filter((drift) => !drift || drift.reason !== lastSeen?.reason),
    remember,
    // A match counts at once. A drift may only be the server's delay, so it is checked again later.
    switchMap((drift) => (drift ? recheck$ : of(undefined))),
  );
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
