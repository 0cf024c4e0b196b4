import type { Instance } from '../transport/protocol/instance.js';
import type { InstanceFilter } from './naming.options.js';

/** Filters can come from outside. */
const MAX_FILTERS_OF_A_LIST = 100;

/** Keeps what was computed from a list and a filter. Lists never change, so an entry is valid while its list is in use. */
export class ListCache<T> {
  private readonly byList = new WeakMap<readonly Instance[], Map<string, T>>();

  constructor(private readonly compute: (listed: readonly Instance[], filter: InstanceFilter, id: string) => T) {}

  get(id: string, listed: readonly Instance[], filter: InstanceFilter): T {
    const key = filterKeyOf(filter);
    const byFilter = this.byList.get(listed) ?? new Map<string, T>();
    const known = byFilter.get(key);
    if (known !== undefined) return known;
    const computed = this.compute(listed, filter, id);
    if (byFilter.size >= MAX_FILTERS_OF_A_LIST) byFilter.delete(byFilter.keys().next().value!);
    this.byList.set(listed, byFilter.set(key, computed));
    return computed;
  }
}

/** The same text only for filters that match the same instances. Each part has its length in front, so none needs escapes. */
export function filterKeyOf({ clusters, metadata }: InstanceFilter): string {
  if (!clusters && !metadata) return '';
  let key = '';
  for (const cluster of clusters ?? []) key += partOf(cluster);
  key += '|';
  for (const name in metadata) key += partOf(name) + partOf(metadata[name]);
  return key;
}

/** JavaScript callers may give a number, which does not match its text. */
function partOf(value: unknown): string {
  return typeof value === 'string' ? `${value.length}:${value}` : `${JSON.stringify(value ?? null)};`;
}
