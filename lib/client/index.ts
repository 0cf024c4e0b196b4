// The entry `nacos-nest/client`: all that works without Nest. The main entry exports these too.
export * from '../admin/index.js';
export * from '../discovery/balancer/index.js';
export { NacosError, type NacosErrorCode } from '../common/nacos.error.js';
export * from '../config/index.js';
export type * from '../coordination/election/election.types.js';
export { type ElectionOptions, LeaderElection, type LockOptions } from '../coordination/election/leader-election.js';
export type { McpTool, McpToolState } from '../transport/protocol/mcp.js';
export { McpRegistry } from '../registration/mcp/mcp.registry.js';
export type {
  McpLookupOptions,
  McpServerInfo,
  McpServerOptions,
  ResolvedMcpServer,
} from '../registration/mcp/mcp.options.js';
export type { ReplicasStatus } from '../coordination/replicas/replica.manager.js';
export * from '../discovery/index.js';
export { type ServerListChange, ServerListManager } from '../transport/server-list/server-list.manager.js';
export type { Server } from '../transport/server-list/server.js';
export type { ConnectionState } from '../common/connection.js';
export type { NacosProblem, ProblemKind } from '../common/problems.js';
export type { DocumentStatus, Refresh, Rejection } from '../config/documents/config-activity.js';
export { type NacosHealth, NacosHealthIndicator, type NacosHealthOptions } from './status/nacos-health.indicator.js';
export { NacosStatus } from './status/nacos-status.js';
export type * from './status/status.types.js';
export type { Credentials, TlsOptions } from '../transport/connection.settings.js';
export { NacosClient } from './nacos-client.js';
export type { IntervalOptions, NacosClientOptions, NacosOptions, NamingOptions } from './options/nacos.options.js';
