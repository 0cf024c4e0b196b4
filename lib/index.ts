export type { CallOptions, NacosRequestConfig, RoutingOptions } from './calls/call.options.js';
export { NacosGrpcResolver } from './calls/nacos-grpc-resolver.js';
export { NacosHttpService } from './calls/nacos-http.service.js';
export { getNacosToken } from './nest/nacos-token.js';
export { NacosError, type NacosErrorCode } from './common/nacos.error.js';
export * from './config/index.js';
export { NacosModule } from './nest/nacos.module.js';
export type { Balancer } from './balancer/balancer.js';
export type {
  BalancerOptions,
  BalancingOptions,
  BalancingStrategy,
  CustomStrategy,
} from './balancer/balancer.options.js';
export type { CallOutcome } from './balancer/service-pool.js';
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
} from './client/options/nacos.options.js';
export type { Instance } from './protocol/instance.js';
export { NacosRegistration } from './registration/nacos-registration.js';
export type { RegistrationState } from './registration/registrar.js';
export type { InstanceChanges, ReadinessCheck, RegisterOptions } from './registration/registration.options.js';
export { ReplicaManager } from './replicas/replica.manager.js';
export type { ReplicaOptions } from './replicas/replicas.options.js';
export { type ServerListChange, ServerListManager } from './server-list/server-list.manager.js';
export type { Server } from './server-list/server.js';
export * from './status/index.js';
export type { Credentials, TlsOptions } from './transport/connection.settings.js';
