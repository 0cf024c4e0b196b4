export { getNacosToken } from './common/nacos-token.js';
export { NacosError, type NacosErrorCode } from './common/nacos.error.js';
export * from './config/index.js';
export { NacosModule } from './nacos.module.js';
export type {
  InstanceAddress,
  InstanceFilter,
  LookupOptions,
  NewInstance,
  SelectOptions,
  ServiceInfo,
  ServiceOptions,
  WatchOptions,
  WriteResult,
} from './naming/naming.options.js';
export { NamingService } from './naming/naming.service.js';
export type {
  IntervalOptions,
  NacosModuleAsyncOptions,
  NacosModuleOptions,
  NacosOptions,
  NamingOptions,
} from './options/nacos.options.js';
export type { Instance } from './protocol/instance.js';
export { ReplicaManager } from './replicas/replica.manager.js';
export type { ReplicaOptions } from './replicas/replicas.options.js';
export { type ServerListChange, ServerListManager } from './server-list/server-list.manager.js';
export type { Server } from './server-list/server.js';
export type { Credentials, TlsOptions } from './transport/connection.settings.js';
