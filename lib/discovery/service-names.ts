import { merge, type Observable, Subject, type Subscription } from 'rxjs';
import { forEachConcurrently } from '../common/concurrently.js';
import type { Connection } from '../common/connection.js';
import type { ServiceDirectory } from './service-directory.js';
import { parsePatternId } from '../transport/protocol/fuzzy-watch.js';
import { parseServiceId, serviceId } from '../transport/protocol/instance.js';
import type { NamingTransport, PatternTransport } from '../transport/transport.js';

/** By name: the services of a first list that have not been seen with an instance, each with its subscription. */
type Unconfirmed = Map<string, Subscription | undefined>;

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
export class ServicesWithInstances implements PatternTransport {
  private readonly returned = new Subject<string>();
  private readonly patterns = new Map<string, { sessionCount: number; unconfirmed: Unconfirmed }>();

  readonly connection: Connection;
  readonly changed$: Observable<string>;
  readonly refreshMs?: number;

  constructor(
    private readonly all: PatternTransport,
    private readonly naming: NamingTransport,
    private readonly directory: ServiceDirectory,
  ) {
    this.connection = all.connection;
    this.changed$ = merge(all.changed$, this.returned);
    this.refreshMs = all.refreshMs;
  }

  async sync(pattern: string): Promise<string[]> {
    const names = await this.all.sync(pattern);
    const { sessionCount } = this.connection;
    if (this.patterns.get(pattern)?.sessionCount !== sessionCount) {
      this.forget(pattern);
      this.patterns.set(pattern, { sessionCount, unconfirmed: new Map(names.map((name) => [name, undefined])) });
    }
    const { unconfirmed } = this.patterns.get(pattern)!;
    await forEachConcurrently([...unconfirmed.keys()], QUERIES_AT_ONCE, (name) =>
      this.check(pattern, name, names.includes(name), unconfirmed),
    );
    return names.filter((name) => !unconfirmed.has(name));
  }

  unwatch(pattern: string): Promise<void> {
    this.forget(pattern);
    return this.all.unwatch(pattern);
  }

  private async check(pattern: string, name: string, isListed: boolean, unconfirmed: Unconfirmed): Promise<void> {
    const service = { name, group: parsePatternId(pattern).group };
    if (!isListed || (await this.naming.query(service)).length > 0) {
      unconfirmed.get(name)?.unsubscribe();
      unconfirmed.delete(name);
    } else if (!unconfirmed.get(name) && this.patterns.get(pattern)?.unconfirmed === unconfirmed) {
      const lists$ = this.directory.observe(serviceId(service));
      unconfirmed.set(
        name,
        lists$.subscribe((instances) => instances.length > 0 && this.returned.next(pattern)),
      );
    }
  }

  private forget(pattern: string): void {
    for (const subscription of this.patterns.get(pattern)?.unconfirmed.values() ?? []) subscription?.unsubscribe();
    this.patterns.delete(pattern);
  }
}
