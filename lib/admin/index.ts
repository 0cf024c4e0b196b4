export type { Acknowledgement } from '../transport/protocol/acknowledgement.js';
export type {
  AdminDocument,
  DocumentListener,
  DocumentSummary,
  GrayVariant,
  NamespaceSummary,
  Revision,
  RevisionContent,
  ServiceSubscriber,
  ServiceSummary,
} from '../transport/protocol/admin.js';
export type { ProcessAnswer } from './answers.js';
export type { AdminScope, DocumentFilter } from './document-admin.js';
export type { InstanceEdit } from './instances.js';
export type { GrayScope, PromotionOptions, PromotionResult } from './gray-release.js';
export type { RollbackOptions, RollbackResult } from './history.js';
export { type HistoryOptions, NacosAdmin } from './nacos-admin.js';
export type { RolloutOptions, RolloutProgress, RolloutResult } from './rollout.options.js';
