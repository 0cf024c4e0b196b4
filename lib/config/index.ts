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
