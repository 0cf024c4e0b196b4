import * as v from 'valibot';
import { tagOf } from '../../lib/transport/protocol/gray.js';
import { instanceId, serviceId, type Instance } from '../../lib/transport/protocol/instance.js';
import { readBeatTimings } from '../memory/checks.js';
import type { ServedDocument } from '../memory/document-type.js';
import type { ServiceRef } from '../memory/registry.js';
import type { ServerState } from './server-state.js';

/** Jackson reads a number or a boolean as text where it expects text. */
const looseText = v.pipe(v.union([v.string(), v.number(), v.boolean()]), v.transform(String));

/** Absent and null read as empty. */
export const textField = v.nullish(looseText, '');

export const textMap = v.nullish(v.config(v.record(v.string(), textField), { abortEarly: true }), () => ({}));

/** A server that listens on both IP versions sees an IPv4 address as `::ffff:1.2.3.4`. */
export function plainAddress(address: string | undefined): string {
  return address?.replace(/^::ffff:(?=\d+\.)/, '') ?? '';
}

/** A client with no name calls itself `unknown`. */
export function knownAppName(name: string | undefined): string | undefined {
  return name && name !== 'unknown' ? name : undefined;
}

/** As Nacos writes a tag in a reply. */
export function encodeTag({ variant }: ServedDocument): string | undefined {
  const tag = tagOf(variant);
  return tag && encodeURIComponent(tag);
}

/** The answer to a read, over gRPC and over the v3 HTTP API. */
export function toQueryReply(document: ServedDocument): Record<string, unknown> {
  const { content, md5, type, lastModified, variant, encryptedDataKey = variant ? undefined : '' } = document;
  const tag = encodeTag(document);
  return { content, md5, contentType: type, lastModified, encryptedDataKey, tag, beta: variant === 'beta' };
}

function toWireInstance(ref: ServiceRef, instance: Instance): object {
  const { beatIntervalMs, beatTimeoutMs, beatExpiryMs } = readBeatTimings(instance);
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
export function toServiceInfo(
  { registry, settings }: ServerState,
  ref: ServiceRef,
  clusters: string,
  healthyOnly = false,
): Record<string, unknown> {
  const wanted = clusters.trim() ? `,${clusters},` : undefined;
  const hosts = registry
    .lookUp(ref)
    .filter((one) => (one.healthy || !healthyOnly) && (wanted?.includes(`,${one.clusterName},`) ?? true));
  return {
    name: ref.name,
    groupName: ref.group,
    clusters,
    cacheMillis: settings.timings.listCacheMs,
    hosts: hosts.map((instance) => toWireInstance(ref, instance)),
    lastRefTime: registry.refTime(),
    checksum: '',
    allIPs: false,
    reachProtectionThreshold: false,
    valid: true,
  };
}
