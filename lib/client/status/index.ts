export type { ConnectionState } from '../../common/connection.js';
export type { NacosProblem, ProblemKind } from '../../common/problems.js';
export type { DocumentStatus, Refresh, Rejection } from '../../config/documents/config-activity.js';
export { type NacosHealth, NacosHealthIndicator, type NacosHealthOptions } from './nacos-health.indicator.js';
export { NacosStatus } from './nacos-status.js';
export type {
  CallStatus,
  NacosReport,
  NacosSummary,
  RegisteredStatus,
  ReplicasStatus,
  SubscriptionStatus,
} from './status.types.js';
