export { ConfigManager } from './config.manager.js';
export type { ConfigCipher, ConfigFilter, ConfigImport, ConfigOptions, EncryptedContent } from './config.options.js';
export type {
  ConfigChange,
  ConfigDocument,
  ConfigExplanation,
  ConfigOrigin,
  DocumentOptions,
  DocumentSource,
  PublishOptions,
} from './config.types.js';
export { NacosProperties } from '../nest/config/nacos-properties.js';
export { NacosValue, type NacosValueOptions } from '../nest/config/nacos-value.decorator.js';
export { OnConfigChange } from '../nest/config/on-config-change.decorator.js';
export { withNacosConfig } from '../nest/config/with-nacos-config.js';
