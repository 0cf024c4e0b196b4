import type { Clock } from '../../lib/common/clock.js';
import {
  isMatch,
  parsePatternId,
  type PatternKind,
  type ScopedName,
} from '../../lib/transport/protocol/fuzzy-watch.js';
import type { Cancel } from './watchers.js';

/** As Nacos writes a name in its pushes. */
const FORMAT_KEY: Record<PatternKind, (name: ScopedName) => string> = {
  config: ({ namespace, group, name }) => `${name}+${group}+${namespace}`,
  naming: ({ namespace, group, name }) => `${namespace}@@${group}@@${name}`,
};

/** The defaults of Nacos. */
const MAX_PATTERNS = 20;
const MAX_MATCHES = 500;

export interface PatternClient {
  /** A name that one of its patterns matches has appeared or gone. */
  onPresence(kind: PatternKind, key: string, exists: boolean): void;
}

export interface IndexedPattern {
  readonly pattern: ScopedName;
  /** No more than the limit, however many names match. */
  readonly keys: Set<string>;
  readonly clients: Set<PatternClient>;
  lastLeftAt: number;
}

/** Nacos takes `*` at the ends of a pattern. It drops the others, and with none at an end it matches nothing. */
function asNacosReads(pattern: string): string {
  if (!pattern.includes('*')) return pattern;
  const [first, last] = [pattern.startsWith('*') ? '*' : '', pattern.endsWith('*') ? '*' : ''];
  return first || last ? `${first}${pattern.replaceAll('*', '')}${last}` : '';
}

export function isFull({ keys }: IndexedPattern): boolean {
  return keys.size >= MAX_MATCHES;
}

/** The watched patterns of one kind, with the keys that they match. All clients share it and its limits. */
export class PatternIndex {
  private readonly patterns = new Map<string, IndexedPattern>();

  constructor(
    private readonly kind: PatternKind,
    private readonly listNames: () => ScopedName[],
    private readonly clock: Clock,
    /** How long a pattern keeps its place after its last client has left. */
    private readonly retentionMs: number,
  ) {}

  /** `undefined` if there is no room for a new pattern. */
  open(id: string): IndexedPattern | undefined {
    for (const [other, { clients, lastLeftAt }] of this.patterns) {
      if (clients.size === 0 && this.clock.now() - lastLeftAt >= this.retentionMs) this.patterns.delete(other);
    }
    if (!this.patterns.has(id) && this.patterns.size < MAX_PATTERNS) {
      const { namespace, group, name } = parsePatternId(id);
      const pattern = { namespace, group: asNacosReads(group), name: asNacosReads(name) };
      this.patterns.set(id, this.fill({ pattern, keys: new Set(), clients: new Set(), lastLeftAt: 0 }));
    }
    return this.patterns.get(id);
  }

  join(watched: IndexedPattern, client: PatternClient): Cancel {
    watched.clients.add(client);
    return () => {
      watched.clients.delete(client);
      watched.lastLeftAt = this.clock.now();
    };
  }

  /** A pattern at its limit takes no new name, and no client is told of that. */
  update(name: ScopedName, exists: boolean): void {
    const key = FORMAT_KEY[this.kind](name);
    const matching = [...this.patterns.values()].filter(({ pattern }) => isMatch(name, pattern));
    let isChanged = false;
    for (const watched of matching) {
      const wasFull = isFull(watched);
      if (exists === watched.keys.has(key) || (exists && wasFull)) continue;
      isChanged = true;
      if (exists) watched.keys.add(key);
      else if (watched.keys.delete(key) && wasFull) this.fill(watched);
    }
    if (!isChanged) return;
    const toNotify = new Set(matching.flatMap(({ clients }) => [...clients]));
    for (const client of toNotify) client.onPresence(this.kind, key, exists);
  }

  private fill(watched: IndexedPattern): IndexedPattern {
    for (const name of this.listNames()) {
      if (!isFull(watched) && isMatch(name, watched.pattern)) watched.keys.add(FORMAT_KEY[this.kind](name));
    }
    return watched;
  }
}
