import { isDeepStrictEqual } from 'node:util';
import { distinctUntilChanged, map, type Observable, throwError } from 'rxjs';
import { quote } from '../common/log.js';
import { NacosError } from '../common/nacos.error.js';
import type { ProblemRegistry } from '../common/problems.js';
import { SharedWatches } from '../common/shared-watches.js';
import { parsePatternId, patternId, type PatternKind, type ScopedName } from './protocol/fuzzy-watch.js';
import { matchesPattern } from './protocol/names.js';
import { lacksAbility } from './server-versions.js';
import { type PatternTransport, TooManyMatchesError } from './transport.js';

/** The watched patterns of documents, or of services. */
export class PatternWatcher {
  /** Missing where the transport has no watches by pattern. */
  private readonly watches?: SharedWatches<readonly string[]>;

  constructor(kind: PatternKind, transport: PatternTransport | undefined, problems: ProblemRegistry) {
    if (!transport) return;
    this.watches = new SharedWatches(problems, {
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
    transport.changed$.subscribe((id) => this.watches?.refresh(id));
  }

  /** The sorted names that match. `fixedNames` are not in Nacos, and count as if they were. */
  watch(pattern: ScopedName, fixedNames: readonly string[] = []): Observable<readonly string[]> {
    const { name, group } = pattern;
    // Names of two groups could not be told apart in the result.
    if (group.includes('*')) throw new NacosError('INVALID_ARGUMENT', `The group ${quote(group)} must not hold *.`);
    if (name.includes('>')) throw new NacosError('INVALID_ARGUMENT', `The pattern ${quote(name)} must not hold >.`);
    if (!this.watches) return throwError(() => lacksAbility('fuzzyWatch'));
    return this.watches.watch(patternId({ ...pattern, name: widenPattern(name) })).pipe(
      map((names) => [...new Set([...names, ...fixedNames])].filter((each) => matchesPattern(each, name))),
      map((names) => Object.freeze(names.sort())),
      distinctUntilChanged((before, after) => isDeepStrictEqual(before, after)),
    );
  }

  close(): void {
    this.watches?.close();
  }
}

/**
 * Nacos knows only `a*`, `*a` and `*a*`, and accepts any other pattern without matching it as written. So it gets the
 * longest fixed part of the pattern, and the rest is matched here.
 */
export function widenPattern(pattern: string): string {
  const parts = pattern.split('*');
  const longest = parts.reduce((best, part, index) => (part.length > parts[best]!.length ? index : best), 0);
  return `${longest > 0 ? '*' : ''}${parts[longest]}${longest < parts.length - 1 ? '*' : ''}`;
}
