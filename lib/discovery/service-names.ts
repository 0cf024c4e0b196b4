import { merge, Subject, type Subscription } from 'rxjs';
import { forEachConcurrently } from '../common/concurrently.js';
import { parsePatternId } from '../transport/protocol/fuzzy-watch.js';
import { parseServiceId, serviceId } from '../transport/protocol/instance.js';
import type { NamingTransport, PatternTransport } from '../transport/transport.js';
import type { ServiceDirectory } from './service-directory.js';

const QUERIES_AT_ONCE = 16;
const SERVICES_PER_PAGE = 5000;

/** The bare names of all services of a group, from however many pages. */
export async function listServiceNames(transport: NamingTransport, group: string): Promise<Set<string>> {
  const names = new Set<string>();
  for (let pageNo = 1; ; pageNo++) {
    const page = await transport.listServices(group, pageNo, SERVICES_PER_PAGE);
    for (const name of page.names) names.add(parseServiceId(name).name);
    if (page.names.length === 0 || !(pageNo * SERVICES_PER_PAGE < page.count)) return names;
  }
}

/**
 * The first list of a pattern holds services that lost their last instance a short while before. Nacos then never says
 * that they have gone, nor that they are back. This leaves them out, and subscribes to them to learn of their return.
 */
export function hideEmptyServices(
  all: PatternTransport,
  naming: NamingTransport,
  directory: ServiceDirectory,
): PatternTransport {
  const returned = new Subject<string>();
  /** `unconfirmed` has the names of the first list that have not been seen with an instance, each with its subscription. */
  const patterns = new Map<string, { sessionCount: number; unconfirmed: Map<string, Subscription | undefined> }>();

  function forget(pattern: string): void {
    for (const subscription of patterns.get(pattern)?.unconfirmed.values() ?? []) subscription?.unsubscribe();
    patterns.delete(pattern);
  }

  async function sync(pattern: string): Promise<string[]> {
    const names = await all.sync(pattern);
    const { sessionCount } = all.connection;
    if (patterns.get(pattern)?.sessionCount !== sessionCount) {
      forget(pattern);
      patterns.set(pattern, { sessionCount, unconfirmed: new Map(names.map((name) => [name, undefined])) });
    }
    const { unconfirmed } = patterns.get(pattern)!;
    await forEachConcurrently([...unconfirmed], QUERIES_AT_ONCE, async ([name, subscription]) => {
      const service = { name, group: parsePatternId(pattern).group };
      if (!names.includes(name) || (await naming.query(service)).length > 0) {
        subscription?.unsubscribe();
        unconfirmed.delete(name);
      } else if (!subscription) {
        const lists$ = directory.subscriptions.observe(serviceId(service));
        const onList = (instances: readonly unknown[]): unknown => instances.length > 0 && returned.next(pattern);
        unconfirmed.set(name, lists$.subscribe(onList));
      }
    });
    return names.filter((name) => !unconfirmed.has(name));
  }

  const unwatch = (pattern: string): Promise<void> => {
    forget(pattern);
    return all.unwatch(pattern);
  };
  return {
    connection: all.connection,
    refreshMs: all.refreshMs,
    changed$: merge(all.changed$, returned),
    sync,
    unwatch,
  };
}
