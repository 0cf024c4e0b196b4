import type { Instance } from '../transport/protocol/instance.js';
import type { InstanceAddress, InstanceFilter, NewInstance } from './instance-rules.js';

export type { InstanceAddress, InstanceFilter, NewInstance };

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
