import { BoundedMap } from '../common/bounded-map.js';
import { getOrCreate } from '../common/get-or-create.js';
import type { Instance } from '../transport/protocol/instance.js';
import { buildFilterKey } from './instance-rules.js';
import type { InstanceFilter } from './naming.options.js';

/** Filters can come from outside. */
const MAX_FILTERS_OF_A_LIST = 100;

/** Remembers what was built from a list for each filter, for as long as the list lives. */
export class FilterCache<T> {
  private readonly byList = new WeakMap<readonly Instance[], Map<string, T>>();

  get(instances: readonly Instance[], filter: InstanceFilter, build: () => T): T {
    const byFilter = getOrCreate(this.byList, instances, () => new BoundedMap<string, T>(MAX_FILTERS_OF_A_LIST));
    return getOrCreate(byFilter, buildFilterKey(filter), build);
  }
}
