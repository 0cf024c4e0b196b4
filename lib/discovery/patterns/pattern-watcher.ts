import { defer, mergeMap, type Observable } from 'rxjs';
import type { ClientContext } from '../../common/client-context.js';
import { loadInTurn } from '../../common/load-in-turn.js';
import { quote } from '../../common/log.js';
import { NacosError } from '../../common/nacos.error.js';
import type { ServiceDirectory } from '../service-directory.js';
import type { PatternKind, ScopedName } from '../../transport/protocol/fuzzy-watch.js';
import { lacksAbility } from '../../transport/server-versions.js';
import type { Transport } from '../../transport/transport.js';
import type { PatternWatches } from './pattern-watches.js';

export interface PatternParts {
  readonly transport: Transport;
  readonly directory: ServiceDirectory;
  readonly context: ClientContext;
}

/** The way into watches by pattern. The rest of them loads with the first watch. */
export class PatternWatcher {
  private watches?: Promise<PatternWatches>;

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
    return defer(() => (this.watches ??= this.load())).pipe(mergeMap((watches) => watches.watch(pattern, fixedNames)));
  }

  private async load(): Promise<PatternWatches> {
    const transport = await this.parts.transport.openPatterns?.(this.kind);
    if (!transport) throw lacksAbility('fuzzyWatch');
    const { PatternWatches } = await loadInTurn(() => import('./pattern-watches.js'));
    return this.parts.context.lifetime.own(new PatternWatches(this.kind, transport, this.parts));
  }
}
