import { quote } from '../../common/log.js';
import { NacosError } from '../../common/nacos.error.js';
import type { Instance } from '../../transport/protocol/instance.js';
import { matching, takesCalls } from '../instance-rules.js';
import type { InstanceFilter } from '../naming.options.js';

/** The instances that may take a call. With none, the error says at which step they ran out. */
export function eligible(id: string, listed: readonly Instance[], filter: InstanceFilter): readonly Instance[] {
  const usable = listed.filter(takesCalls);
  const found = matching(usable, filter);
  if (found.length > 0) return found;
  const wanted = [
    ...(filter.clusters?.length ? [`the cluster ${filter.clusters.join(' or ')}`] : []),
    ...Object.entries(filter.metadata ?? {}).map(([key, value]) =>
      value == null ? `metadata without ${quote(key)}` : `the metadata ${quote(`${key}=${value}`)}`,
    ),
  ];
  let why = `none of its ${usable.length} healthy instances has ${wanted.join(' and ')}`;
  if (usable.length === 0) why = `none of its ${listed.length} instances is healthy with a weight above 0`;
  if (listed.length === 0) why = 'Nacos lists none. Check the name, its letter case, the group and the namespace';
  throw noInstanceError(id, why);
}

export function noInstanceError(id: string, why: string): NacosError {
  return new NacosError('NO_INSTANCE', `No instance of ${quote(id)} can take the call: ${why}.`);
}

/** Those that pass, or all if none does. */
export function preferring(instances: readonly Instance[], passes: (one: Instance) => boolean): readonly Instance[] {
  const preferred = instances.filter(passes);
  return preferred.length > 0 ? preferred : instances;
}

export function nearest(instances: readonly Instance[], ownCluster: string | undefined): readonly Instance[] {
  return preferring(instances, ({ clusterName }) => clusterName === ownCluster);
}
