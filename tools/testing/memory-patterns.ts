import { mergeMap, type Observable } from 'rxjs';
import type { Connection } from '../../lib/common/connection.js';
import { isMatch, parsePatternId, type ScopedName } from '../../lib/transport/protocol/fuzzy-watch.js';
import type { PatternTransport } from '../../lib/transport/optional-features.js';

/** Watches by pattern over names in memory. Unlike a server, it has no limits. */
export class MemoryPatterns implements PatternTransport {
  private readonly watched = new Set<string>();

  readonly changed$: Observable<string>;

  constructor(
    readonly connection: Connection,
    private readonly listNames: () => ScopedName[],
    written$: Observable<unknown>,
  ) {
    this.changed$ = written$.pipe(mergeMap(() => [...this.watched]));
  }

  async sync(id: string): Promise<string[]> {
    this.watched.add(id);
    const pattern = parsePatternId(id);
    return this.listNames()
      .filter((each) => isMatch(each, pattern))
      .map(({ name }) => name);
  }

  async unwatch(id: string): Promise<void> {
    this.watched.delete(id);
  }
}
