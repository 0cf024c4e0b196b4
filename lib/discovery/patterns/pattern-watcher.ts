import { isDeepStrictEqual } from 'node:util';
import { defer, distinctUntilChanged, map, mergeMap, type Observable } from 'rxjs';
import type { ClientContext } from '../../common/client-context.js';
import { quote } from '../../common/log.js';
import { NacosError } from '../../common/nacos.error.js';
import { SharedWatches } from '../../common/shared-watches.js';
import type { ServiceDirectory } from '../service-directory.js';
import { parsePatternId, patternId, type PatternKind, type ScopedName } from '../../transport/protocol/fuzzy-watch.js';
import { matchesPattern } from '../../transport/protocol/names.js';
import { lacksAbility } from '../../transport/server-versions.js';
import { TooManyMatchesError, type Transport } from '../../transport/transport.js';
import { ServicesWithInstances } from './services-with-instances.js';

interface PatternParts {
  readonly transport: Transport;
  readonly directory: ServiceDirectory;
  readonly context: ClientContext;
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

/** The watched patterns of documents, or of services. */
export class PatternWatcher {
  private watches?: Promise<SharedWatches<readonly string[]>>;

  constructor(
    private readonly kind: PatternKind,
    private readonly parts: PatternParts,
  ) {}

  /** The sorted names that match. `fixedNames` are not in Nacos, and count as if they were. */
  watch(pattern: ScopedName, fixedNames: readonly string[] = []): Observable<readonly string[]> {
    const { name, group } = pattern;
    // Names of two groups could not be told apart in the result.
    if (group.includes('*')) throw new NacosError('INVALID_ARGUMENT', `The group ${quote(group)} must not hold *.`);
    if (name.includes('>')) throw new NacosError('INVALID_ARGUMENT', `The pattern ${quote(name)} must not hold >.`);
    return defer(() => (this.watches ??= this.open())).pipe(
      mergeMap((watches) => watches.watch(patternId({ ...pattern, name: widenPattern(name) }))),
      map((names) => [...new Set([...names, ...fixedNames])].filter((each) => matchesPattern(each, name))),
      map((names) => Object.freeze(names.sort())),
      distinctUntilChanged((before, after) => isDeepStrictEqual(before, after)),
    );
  }

  private async open(): Promise<SharedWatches<readonly string[]>> {
    const { transport, directory, context } = this.parts;
    const all = await transport.openPatterns?.(this.kind);
    if (!all) throw lacksAbility('fuzzyWatch');
    const patterns = this.kind === 'naming' ? new ServicesWithInstances(all, transport.naming, directory) : all;
    const watches = new SharedWatches<readonly string[]>(context.problems, {
      connection: patterns.connection,
      async refresh(id, emit) {
        emit(await patterns.sync(id));
        return patterns.refreshMs;
      },
      release: (id) => patterns.unwatch(id),
      isFatal: (error) => error instanceof TooManyMatchesError,
      problemOf: (id, { message }) => ({
        kind: this.kind === 'config' ? 'stale-config' : 'stale-instances',
        reason: `The names that match ${quote(parsePatternId(id).name)} may be out of date. ${message}`,
      }),
    });
    patterns.changed$.subscribe((id) => watches.refresh(id));
    return context.lifetime.own(watches);
  }
}
