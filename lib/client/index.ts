// The entry `nacos-nest/client`: all that works without Nest. The main entry exports these too.
export * from '../admin/index.js';
export * from '../discovery/balancer/index.js';
export { NacosError, type NacosErrorCode } from '../common/nacos.error.js';
export * from '../config/index.js';
export * from '../coordination/election/index.js';
export * from '../registration/mcp/index.js';
export * from '../discovery/index.js';
export { type ServerListChange, ServerListManager } from '../transport/server-list/server-list.manager.js';
export type { Server } from '../transport/server-list/server.js';
export * from './status/index.js';
export type { Credentials, TlsOptions } from '../transport/connection.settings.js';
export { NacosClient } from './nacos-client.js';
export type { IntervalOptions, NacosClientOptions, NacosOptions, NamingOptions } from './options/nacos.options.js';
