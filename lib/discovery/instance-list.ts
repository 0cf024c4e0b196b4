import { type Instance, instanceId, parseServiceId } from '../transport/protocol/instance.js';
import { takesCalls } from './instance-rules.js';
import type { ServiceInfo } from './naming.options.js';

export function buildInfo(
  id: string,
  instances: readonly Instance[],
  source: ServiceInfo['source'],
  updatedAt = new Date(),
): ServiceInfo {
  return Object.freeze({ ...parseServiceId(id), instances, source, stale: source === 'failover', updatedAt });
}

/** The enabled instances by their id. Nacos lists an address once for each client that registered it. */
export function byInstanceId(instances: readonly Instance[]): Map<string, Instance> {
  const byId = new Map<string, Instance>();
  for (const instance of instances) {
    const id = instanceId(instance);
    const other = byId.get(id);
    if (instance.enabled && !(other && takesCalls(other))) byId.set(id, instance);
  }
  return byId;
}

/** In a fixed order, whatever that of the server. */
export function normalize(instances: readonly Instance[]): readonly Instance[] {
  const byId = byInstanceId(instances);
  return Object.freeze([...byId.keys()].sort().map((id) => byId.get(id)!));
}

/** Several times faster than a general deep comparison, which matters for a push of thousands. */
export function isSameList(one: readonly Instance[], other: readonly Instance[]): boolean {
  return (
    one === other ||
    (one.length === other.length && one.every((instance, index) => isSameInstance(instance, other[index]!)))
  );
}

export function isSameInstance(one: Instance, other: Instance): boolean {
  return (
    one === other ||
    (one.ip === other.ip &&
      one.port === other.port &&
      one.weight === other.weight &&
      one.healthy === other.healthy &&
      one.enabled === other.enabled &&
      one.ephemeral === other.ephemeral &&
      one.clusterName === other.clusterName &&
      isSameMetadata(one.metadata, other.metadata))
  );
}

function isSameMetadata(one: Instance['metadata'], other: Instance['metadata']): boolean {
  for (const key in one) if (one[key] !== other[key]) return false;
  for (const key in other) if (one[key] !== other[key]) return false;
  return true;
}
