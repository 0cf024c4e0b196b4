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
export type * from './admin.types.js';
export { NacosAdmin } from './nacos-admin.js';
