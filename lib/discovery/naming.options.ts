import type { Instance } from '../transport/protocol/instance.js';

export interface NamingSettings {
  readonly namespace: string;
  readonly group: string;
  /** This app's own cluster, if it names one. */
  readonly cluster?: string;
  /** The option `services`, by service id. */
  readonly fixedServices: ReadonlyMap<string, ServiceInfo>;
  readonly loadCacheAtStart: boolean;
  readonly pushEmptyProtection: boolean;
  readonly reconnectGraceMs: number;
  readonly failoverMs: number;
  readonly backupMs: number;
}

export interface ServiceOptions {
  /** Default: `naming.group`. */
  group?: string;
}

export interface InstanceFilter {
  /** Only instances of these clusters. Default: all. */
  clusters?: readonly string[];
  /** Only instances that have each of these entries. A key with `undefined` asks for those that lack the key. */
  metadata?: Readonly<Record<string, string | undefined>>;
}

export interface LookupOptions extends ServiceOptions, InstanceFilter {
  /**
   * Follows the service for some minutes, so that further lookups are answered from memory. `false` asks the server
   * each time. Default: `true`.
   */
  subscribe?: boolean;
}

export interface SelectOptions extends LookupOptions {
  /** `false` selects the unhealthy instances. Default: `true`. */
  healthy?: boolean;
}

export type WatchOptions = ServiceOptions & InstanceFilter;

export interface InstanceAddress extends ServiceOptions {
  ip: string;
  port: number;
  /** When registering, the default is `naming.cluster`, else `DEFAULT`. When deregistering, it is any cluster. */
  clusterName?: string;
  /** `false` makes the instance outlive this app. Default: `true`. */
  ephemeral?: boolean;
}

export interface NewInstance extends InstanceAddress {
  /** From 0 to 10,000. Default: 1. */
  weight?: number;
  /** Default: `true`. */
  healthy?: boolean;
  /** `false` hides it from lookups. Default: `true`. */
  enabled?: boolean;
  /** By default Nacos takes 1,024 characters over all keys and values. Numbers and booleans become text. */
  metadata?: Readonly<Record<string, string | number | boolean>>;
}

/** `host:port`, or an instance with its weight, health, cluster and metadata. */
export type FixedInstance = string | Omit<NewInstance, 'group'>;

/** `pending` means that Nacos is out of reach, and that the write will be made once it is back. */
export type WriteResult = 'confirmed' | 'pending';

/** A service's instances, and where they came from. */
export interface ServiceInfo {
  readonly name: string;
  readonly group: string;
  readonly instances: readonly Instance[];
  /** `cache` is the copy on disk, `failover` an operator's file, and `fixed` the option `naming.services`. */
  readonly source: 'server' | 'cache' | 'failover' | 'fixed';
  /** Nacos has not confirmed this list on the present connection. */
  readonly stale: boolean;
  /** When the list last changed, or its file was written. */
  readonly updatedAt: Date;
}
