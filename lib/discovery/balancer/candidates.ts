import { getOrCreate } from '../../common/get-or-create.js';
import { quote } from '../../common/log.js';
import { type Instance, parseServiceId } from '../../transport/protocol/instance.js';
import { matching, takesCalls } from '../instance-rules.js';
import type { InstanceFilter } from '../naming.options.js';
import type { LaneOptions } from './call.options.js';
import { isClassicDubbo, isDubboApplication } from './dubbo.js';
import { ServiceCallError } from './service-call.error.js';
import type { Picker } from './strategies.js';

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

/** Health plays no part: while Spring's port is down, Dubbo's would only answer 404. */
export function keepHttpInstances(id: string, listed: readonly Instance[]): readonly Instance[] {
  const found = preferring(listed, (one) => !isDubboApplication(one)).filter((one) => !isClassicDubbo(one));
  if (found.length > 0 || listed.length === 0) return found;
  throw noInstanceError(id, "each has only Dubbo's classic protocol, and HTTP calls need Triple (tri)");
}

function noInstanceError(id: string, why: string): ServiceCallError {
  const message = `No instance of ${quote(id)} can take the call: ${why}.`;
  return new ServiceCallError('NO_INSTANCE', message, parseServiceId(id).name);
}

/** Those that pass, or all if none does. */
export function preferring(instances: readonly Instance[], passes: (one: Instance) => boolean): readonly Instance[] {
  const preferred = instances.filter(passes);
  return preferred.length > 0 ? preferred : instances;
}

export function nearest(instances: readonly Instance[], ownCluster: string | undefined): readonly Instance[] {
  return preferring(instances, ({ clusterName }) => clusterName === ownCluster);
}

/** The lane of the instances, and of the requests, that name none. */
export const NO_LANE = '';

/** The metadata key that divides these instances into lanes. A filter that names that key has chosen by itself. */
export function findLaneKey(lanes: LaneOptions | undefined, { metadata }: InstanceFilter): string | undefined {
  return lanes && !(metadata && lanes.metadata in metadata) ? lanes.metadata : undefined;
}

/** Without a `key`, all are in no lane. */
export function groupByLane(instances: readonly Instance[], key: string | undefined): Map<string, Instance[]> {
  const byLane = new Map<string, Instance[]>();
  for (const instance of instances) {
    const lane = key === undefined ? NO_LANE : (instance.metadata[key]?.trim() ?? NO_LANE);
    getOrCreate(byLane, lane, () => []).push(instance);
  }
  return byLane;
}

/** The instances of a lane, then those in no lane. No tier is empty. */
export type Tiers = readonly (readonly Instance[])[];

/** The instances that may take a call, and a picker for each lane. */
export class Lanes {
  private readonly byLane: ReadonlyMap<string, readonly Instance[]>;
  private readonly pickers = new Map<string, Picker>();

  constructor(
    private readonly serviceId: string,
    instances: readonly Instance[],
    key: string | undefined,
    private readonly buildPicker: (tiers: Tiers) => Picker,
  ) {
    this.byLane = groupByLane(instances, key);
  }

  getTiers(lane: string): Tiers {
    return [...new Set([lane, NO_LANE])].map((name) => this.byLane.get(name)).filter((tier) => !!tier);
  }

  getPicker(asked: string): Picker {
    // Anybody can send a header, so only lanes that exist get a picker of their own.
    const lane = this.byLane.has(asked) ? asked : NO_LANE;
    return getOrCreate(this.pickers, lane, () => {
      const tiers = this.getTiers(lane);
      if (tiers.length > 0) return this.buildPicker(tiers);
      throw noInstanceError(this.serviceId, "each healthy one is in a lane that is not the call's");
    });
  }
}
