export * from './calls/index.js';
export * from './client/index.js';
export * from './nest/config/index.js';
export type { NacosModuleAsyncOptions, NacosModuleOptions } from './nest/module.options.js';
export { getNacosToken } from './nest/nacos-token.js';
export { NacosModule } from './nest/nacos.module.js';
export * from './registration/index.js';
export { ReplicaManager } from './replicas/replica.manager.js';
export type { ReplicaOptions } from './replicas/replicas.options.js';
