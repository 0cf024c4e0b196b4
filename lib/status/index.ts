export type { DocumentStatus, Refresh, Rejection } from '../config/documents/config-activity.js';
export type { ConnectionState } from '../transport/transport.js';
export { type NacosHealth, NacosHealthIndicator, type NacosHealthOptions } from './nacos-health.indicator.js';
export { NacosStatus } from './nacos-status.js';
export type {
  NacosProblem,
  NacosReport,
  NacosSummary,
  ProblemKind,
  RegisteredStatus,
  ReplicasStatus,
  SubscriptionStatus,
} from './status.types.js';
