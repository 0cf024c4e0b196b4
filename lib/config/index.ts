export type { DocumentVariant } from '../transport/protocol/gray.js';
export { ConfigManager } from './config.manager.js';
export type {
  ConfigCipher,
  ConfigFile,
  ConfigFilter,
  ConfigImport,
  ConfigOptions,
  EncryptedContent,
} from './config.options.js';
export type {
  ConfigChange,
  ConfigDocument,
  ConfigExplanation,
  ConfigOrigin,
  DocumentOptions,
  DocumentSource,
  PublishOptions,
  ReadOptions,
} from './config.types.js';
export type { ConfigSchema, SchemaOutput } from './schemas/config-schema.js';
export { aesCipher, kmsCipher, type KmsCipherOptions, type KmsDataKey } from './secrets/ciphers.js';
export { jasypt, type JasyptOptions } from './secrets/jasypt.js';
export type { ConfigDecryptor } from './secrets/plain-texts.js';
