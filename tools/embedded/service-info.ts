import { instanceId, serviceId, type Instance } from '../../lib/transport/protocol/instance.js';
import { beatTimingsOf } from './registration-checks.js';
import type { ServiceRef } from './registry.js';
import type { ServerState } from './server-state.js';

function hostOf(ref: ServiceRef, instance: Instance): object {
  const { beatIntervalMs, beatTimeoutMs, beatExpiryMs } = beatTimingsOf(instance);
  return {
    instanceId: `${instanceId(instance)}#${serviceId(ref)}`,
    ...instance,
    serviceName: serviceId(ref),
    instanceHeartBeatInterval: beatIntervalMs,
    instanceHeartBeatTimeOut: beatTimeoutMs,
    ipDeleteTimeout: beatExpiryMs,
    instanceIdGenerator:
      Object.keys(instance.metadata).length === 0 ? 'simple' : instance.metadata['preserved.instance.id.generator'],
  };
}

/** A service as queries and pushes show it. `clusters` is a comma list; blank means all. */
export function serviceInfoOf(
  { registry, settings }: ServerState,
  ref: ServiceRef,
  clusters: string,
  healthyOnly = false,
): Record<string, unknown> {
  const wanted = clusters.trim() ? `,${clusters},` : undefined;
  const hosts = registry
    .instances(ref)
    .filter(
      (one) => one.enabled && (one.healthy || !healthyOnly) && (wanted?.includes(`,${one.clusterName},`) ?? true),
    );
  return {
    name: ref.name,
    groupName: ref.group,
    clusters,
    cacheMillis: settings.timings.listCacheMs,
    hosts: hosts.map((instance) => hostOf(ref, instance)),
    lastRefTime: registry.refTime(),
    checksum: '',
    allIPs: false,
    reachProtectionThreshold: false,
    valid: true,
  };
}
