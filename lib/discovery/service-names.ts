import { merge, Subject, type Subscription } from 'rxjs';
import { forEachConcurrently } from '../common/concurrently.js';
import { messageOf } from '../common/nacos.error.js';
import type { ProblemRegistry } from '../common/problems.js';
import { parsePatternId, type ScopedName } from '../transport/protocol/fuzzy-watch.js';
import { serviceId } from '../transport/protocol/instance.js';
import type { PatternTransport, Transport } from '../transport/transport.js';
import type { ServiceDirectory } from './service-directory.js';

const QUERIES_AT_ONCE = 16;

/**
 * The first list of a pattern holds services that lost their last instance a short while before. Nacos then never says
 * that they have gone, nor that they are back. This leaves them out, and subscribes to them to learn of their return.
 */
export function hideEmptyServices(
  all: PatternTransport,
  { naming, admin }: Transport,
  directory: ServiceDirectory,
  problems: ProblemRegistry,
): PatternTransport {
  /** The session on which the admin API failed. Asking again would hold up each change. */
  let failedOn: number | undefined;
  const returned = new Subject<string>();
  /** `unconfirmed` has the names of the first list that have not been seen with an instance, each with its subscription. */
  const patterns = new Map<string, { sessionCount: number; unconfirmed: Map<string, Subscription | undefined> }>();

  function forget(pattern: string): void {
    for (const subscription of patterns.get(pattern)?.unconfirmed.values() ?? []) subscription?.unsubscribe();
    patterns.delete(pattern);
  }

  /** A lookup hides offline instances. The admin API names each cluster that has any instance. */
  async function hasInstance(service: ScopedName): Promise<boolean> {
    if ((await naming.query(service)).length > 0) return true;
    const { sessionCount } = all.connection;
    if (failedOn === sessionCount) return false;
    const clusters = await admin?.naming.listClusters(service).catch((error: unknown) => {
      failedOn = sessionCount;
      problems.warnOnce(`watchServices may leave out services whose instances are all offline. ${messageOf(error)}`);
    });
    return Boolean(clusters?.length);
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
      const service = { ...parsePatternId(pattern), name };
      if (!names.includes(name) || (await hasInstance(service))) {
        subscription?.unsubscribe();
        unconfirmed.delete(name);
      } else if (!subscription) {
        const onList = (): void => returned.next(pattern);
        unconfirmed.set(name, directory.subscriptions.observe(serviceId(service)).subscribe(onList));
      }
    });
    return names.filter((name) => !unconfirmed.has(name));
  }

  const unwatch = (pattern: string): Promise<void> => {
    forget(pattern);
    return all.unwatch(pattern);
  };
  const { connection, refreshMs } = all;
  return { connection, refreshMs, changed$: merge(all.changed$, returned), sync, unwatch };
}
