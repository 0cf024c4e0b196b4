import { isDeepStrictEqual } from 'node:util';
import { distinctUntilChanged, map, type Observable } from 'rxjs';
import { quote } from '../../common/log.js';
import { SharedWatches } from '../../common/shared-watches.js';
import { parsePatternId, patternId, type PatternKind, type ScopedName } from '../../transport/protocol/fuzzy-watch.js';
import { matchesPattern } from '../../transport/protocol/names.js';
import { type PatternTransport, TooManyMatchesError } from '../../transport/transport.js';
import type { PatternParts } from './pattern-watcher.js';
import { ServicesWithInstances } from './services-with-instances.js';

/**
 * Nacos knows only `a*`, `*a` and `*a*`, and accepts any other pattern without matching it as written. So it gets the
 * longest fixed part of the pattern, and the rest is matched here.
 */
export function widenPattern(pattern: string): string {
  const parts = pattern.split('*');
  const longest = parts.reduce((best, part, index) => (part.length > parts[best]!.length ? index : best), 0);
  return `${longest > 0 ? '*' : ''}${parts[longest]}${longest < parts.length - 1 ? '*' : ''}`;
}

/** The watched patterns of documents, or of services. */
export class PatternWatches {
  private readonly watches: SharedWatches<readonly string[]>;

  constructor(kind: PatternKind, all: PatternTransport, { transport: { naming }, directory, context }: PatternParts) {
    const transport = kind === 'naming' ? new ServicesWithInstances(all, naming, directory) : all;
    this.watches = new SharedWatches(context.problems, {
      connection: transport.connection,
      async refresh(id, emit) {
        emit(await transport.sync(id));
        return transport.refreshMs;
      },
      release: (id) => transport.unwatch(id),
      isFatal: (error) => error instanceof TooManyMatchesError,
      problemOf: (id, { message }) => ({
        kind: kind === 'config' ? 'stale-config' : 'stale-instances',
        reason: `The names that match ${quote(parsePatternId(id).name)} may be out of date. ${message}`,
      }),
    });
    transport.changed$.subscribe((id) => this.watches.refresh(id));
  }

  watch(pattern: ScopedName, fixedNames: readonly string[]): Observable<readonly string[]> {
    return this.watches.watch(patternId({ ...pattern, name: widenPattern(pattern.name) })).pipe(
      map((names) => [...new Set([...names, ...fixedNames])].filter((name) => matchesPattern(name, pattern.name))),
      map((names) => Object.freeze(names.sort())),
      distinctUntilChanged((before, after) => isDeepStrictEqual(before, after)),
    );
  }

  close(): void {
    this.watches.close();
  }
}
