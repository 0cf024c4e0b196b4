export { EmbeddedNacos, type InstanceUpdate, type Scope } from './embedded-nacos.js';
export type {
  EmbeddedAuthOptions,
  EmbeddedNacosOptions,
  EmbeddedPermission,
  EmbeddedTimings,
  EmbeddedTlsOptions,
  EmbeddedUser,
} from './embedded.options.js';
