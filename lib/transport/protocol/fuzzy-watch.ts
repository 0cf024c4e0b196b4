// The wire form of watches by pattern, which Nacos calls fuzzy watches. It differs between config and naming.
import { matchesPattern } from './names.js';

export type PatternKind = 'config' | 'naming';

/** A document or a service. In a pattern, `name` and `group` may hold `*`. */
export interface ScopedName {
  readonly namespace: string;
  readonly group: string;
  readonly name: string;
}

/** The `syncType` of the push that ends the first list of names. */
export const END_OF_FIRST_LIST = 'FINISH_FUZZY_WATCH_INIT_NOTIFY';

export const FuzzyWatchError = { tooManyPatterns: 50_310, tooManyMatches: 50_311 } as const;

export const FUZZY_WATCH = {
  config: {
    request: 'ConfigFuzzyWatchRequest',
    syncPush: 'ConfigFuzzyWatchSyncRequest',
    changePush: 'ConfigFuzzyWatchChangeNotifyRequest',
    added: 'ADD_CONFIG',
    removed: 'DELETE_CONFIG',
    // A stored name holds no `+` or `%`, so nothing needs the escapes of this form.
    parseKey(key: string): ScopedName {
      const [name = '', group = '', namespace = ''] = key.split('+');
      return { namespace, group, name };
    },
  },
  naming: {
    request: 'NamingFuzzyWatchRequest',
    syncPush: 'NamingFuzzyWatchSyncRequest',
    changePush: 'NamingFuzzyWatchChangeNotifyRequest',
    added: 'ADD_SERVICE',
    removed: 'DELETE_SERVICE',
    parseKey(key: string): ScopedName {
      const [namespace = '', group = '', name = ''] = key.split('@@');
      return { namespace, group, name };
    },
  },
} as const;

/** `namespace>>group>>name`, as Nacos writes a pattern. */
export function patternId({ namespace, group, name }: ScopedName): string {
  return `${namespace}>>${group}>>${name}`;
}

export function parsePatternId(id: string): ScopedName {
  const [namespace = '', group = '', name = ''] = id.split('>>');
  return { namespace, group, name };
}

/** The namespace is never a pattern. */
export function isMatch({ namespace, group, name }: ScopedName, pattern: ScopedName): boolean {
  return namespace === pattern.namespace && matchesPattern(group, pattern.group) && matchesPattern(name, pattern.name);
}
