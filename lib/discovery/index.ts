export type { Instance } from '../transport/protocol/instance.js';
export type {
  FixedInstance,
  InstanceAddress,
  InstanceFilter,
  LookupOptions,
  NewInstance,
  SelectOptions,
  ServiceInfo,
  ServiceOptions,
  WatchOptions,
  WriteResult,
} from './naming.options.js';
export { NamingService } from './naming.service.js';
