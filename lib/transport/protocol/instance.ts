import type { Maybe } from '../../common/json.js';
import { NacosError } from '../../common/nacos.error.js';
import { DEFAULT_CLUSTER, DEFAULT_GROUP, nameProblem } from './names.js';

export interface WireInstance {
  ip: string;
  port: number;
  weight?: Maybe<number>;
  healthy?: Maybe<boolean>;
  enabled?: Maybe<boolean>;
  ephemeral?: Maybe<boolean>;
  clusterName?: Maybe<string>;
  metadata?: Maybe<Record<string, string>>;
}

export interface ServiceKey {
  readonly name: string;
  readonly group: string;
  /** Default: that of the naming transport. Only a write or a query may name another. */
  readonly namespace?: string;
}

/** One instance of a service. */
export interface Instance {
  readonly ip: string;
  readonly port: number;
  /** Its share of the calls. An instance of weight 0 gets none. */
  readonly weight: number;
  readonly healthy: boolean;
  readonly enabled: boolean;
  /** An ephemeral instance goes when its client does; a persistent one stays until it is deregistered. */
  readonly ephemeral: boolean;
  readonly clusterName: string;
  readonly metadata: Readonly<Record<string, string>>;
}

/** `group@@service`, as Nacos writes it. */
export function serviceId({ group, name }: ServiceKey): string {
  return `${group}@@${name}`;
}

/** Takes a bare name or `group@@service`. */
export function parseServiceId(id: string, defaultGroup: string = DEFAULT_GROUP): ServiceKey {
  const [first = '', second] = id.split('@@');
  return second === undefined ? { group: defaultGroup, name: first } : { group: first, name: second };
}

/** What tells the instances of one service apart. The server's own `instanceId` is often absent. */
export function instanceId({ ip, port, clusterName }: Pick<Instance, 'ip' | 'port' | 'clusterName'>): string {
  return `${ip}#${port}#${clusterName}`;
}

/** The metadata key for gRPC on a second port, as Spring's gRPC starter names it. */
export const GRPC_PORT_KEY = 'gRPC_port';

/** What to give a socket. Java clients register an IPv6 address in brackets, and others without. */
export function hostOf({ ip }: Pick<Instance, 'ip'>): string {
  return ip.startsWith('[') && ip.endsWith(']') ? ip.slice(1, -1) : ip;
}

/** Whether it serves TLS, as Spring Cloud marks that. */
export function isSecure({ metadata }: Instance): boolean {
  return metadata.secure?.trim().toLowerCase() === 'true';
}

/** `host:port`, as in a URL. */
export function authorityOf({ ip, port }: Pick<Instance, 'ip' | 'port'>): string {
  return ip.includes(':') && !ip.startsWith('[') ? `[${ip}]:${port}` : `${ip}:${port}`;
}

/** Skips each entry that is no instance: Nacos even accepts one with no `ip`. By hand, since a list may have 10,000. */
export function parseInstances(list: unknown): Instance[] {
  // Read as empty, a broken reply would take a whole service out of use.
  if (!Array.isArray(list)) throw new NacosError('SERVER_ERROR', 'The reply has no list of instances.');
  return list.filter(isWireInstance).map(toInstance);
}

export function isWireInstance(entry: unknown): entry is WireInstance {
  const { ip, port, weight, healthy, enabled, ephemeral, clusterName, metadata } = (entry ?? {}) as WireInstance;
  const hasAddress = nameProblem('ip', ip) === undefined && Number.isInteger(port) && port >= 0 && port <= 65_535;
  const hasFlags = [healthy, enabled, ephemeral].every((flag) => typeof (flag ?? true) === 'boolean');
  const hasMetadata = typeof (metadata ?? {}) === 'object' && !Array.isArray(metadata);
  return (
    hasAddress && hasFlags && hasMetadata && Number.isFinite(weight ?? 1) && typeof (clusterName ?? '') === 'string'
  );
}

/** Fills in Java's defaults for what was left out, and freezes the result. */
export function toInstance(wire: WireInstance): Instance {
  return Object.freeze({
    ip: wire.ip,
    port: wire.port,
    weight: wire.weight ?? 1,
    healthy: wire.healthy ?? true,
    enabled: wire.enabled ?? true,
    ephemeral: wire.ephemeral ?? true,
    clusterName: wire.clusterName || DEFAULT_CLUSTER,
    metadata: Object.freeze(copyMetadata(wire.metadata ?? {})),
  });
}

/** V8 gives each frozen result of a spread its own hidden class, which is slow. But only a spread copies `__proto__`. */
function copyMetadata(metadata: Instance['metadata']): Instance['metadata'] {
  const copy = Object.hasOwn(metadata, '__proto__')
    ? { ...metadata }
    : Object.assign<Record<string, string>, object>({}, metadata);
  // Java's maps may hold null.
  for (const key in copy) if (typeof copy[key] !== 'string') delete copy[key];
  return copy;
}
