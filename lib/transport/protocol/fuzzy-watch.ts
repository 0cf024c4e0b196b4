// The wire form of watches by pattern, which Nacos calls fuzzy watches. It differs between config and naming.
import { matchesPattern } from './names.js';

export type PatternKind = 'config' | 'naming';

/** A document or a service. In a pattern, `name` and `group` may hold `*`. */
export interface ScopedName {
  readonly namespace: string;
  readonly group: string;
  readonly name: string;
}

export interface FuzzyWatchRequest {
  /** For naming only. */
  namespace?: string;
  groupKeyPattern: string;
  watchType: 'WATCH' | 'CANCEL_WATCH';
  /** The server sends only the differences from these. Without the field, a naming watch stays silent. */
  receivedGroupKeys: string[];
  /** Asks for a last push that ends the differences. */
  initializing: boolean;
}

export const SyncType = {
  first: 'FUZZY_WATCH_INIT_NOTIFY',
  finish: 'FINISH_FUZZY_WATCH_INIT_NOTIFY',
  difference: 'FUZZY_WATCH_DIFF_SYNC_NOTIFY',
} as const;

export const FuzzyWatchError = { tooManyPatterns: 50_310, tooManyMatches: 50_311 } as const;

export const FUZZY_WATCH = {
  config: {
    request: 'ConfigFuzzyWatchRequest',
    syncPush: 'ConfigFuzzyWatchSyncRequest',
    changePush: 'ConfigFuzzyWatchChangeNotifyRequest',
    keyField: 'groupKey',
    added: 'ADD_CONFIG',
    removed: 'DELETE_CONFIG',
    // A stored name holds no `+` or `%`, so nothing needs the escapes of this form.
    keyOf: ({ namespace, group, name }: ScopedName): string => `${name}+${group}+${namespace}`,
    parseKey(key: string): ScopedName {
      const [name = '', group = '', namespace = ''] = key.split('+');
      return { namespace, group, name };
    },
  },
  naming: {
    request: 'NamingFuzzyWatchRequest',
    syncPush: 'NamingFuzzyWatchSyncRequest',
    changePush: 'NamingFuzzyWatchChangeNotifyRequest',
    keyField: 'serviceKey',
    added: 'ADD_SERVICE',
    removed: 'DELETE_SERVICE',
    keyOf: ({ namespace, group, name }: ScopedName): string => `${namespace}@@${group}@@${name}`,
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
