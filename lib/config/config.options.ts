import * as v from 'valibot';
import { callback, checkedText, flag, listOf, section, text } from '../common/option-schemas.js';
import type { DocumentKey } from '../transport/protocol/document.js';
import { DEFAULT_NAMESPACE, nameProblem } from '../transport/protocol/names.js';
import { formatOfFile } from './formats/parse-document.js';
import { type ConfigSchema, isConfigSchema, SCHEMA_KINDS } from './schemas/config-schema.js';
import type { ConfigDecryptor } from './secrets/plain-texts.js';

export const FILE_EXTENSIONS = ['yaml', 'yml', 'properties', 'json', 'xml'] as const;

/** Changes a document's text on its way to and from Nacos. */
export interface ConfigFilter {
  /** Runs in the order of `filters`, before the cipher. */
  beforePublish?(content: string, document: DocumentKey): string | Promise<string>;
  /** Runs after the cipher, last filter first, so that each undoes its own `beforePublish`. */
  afterRead?(content: string, document: DocumentKey): string | Promise<string>;
}

export interface EncryptedContent {
  content: string;
  /** Nacos stores it beside the content, for envelope encryption. */
  encryptedDataKey?: string;
}

/** Encrypts the documents whose dataId starts with `cipher-`. */
export interface ConfigCipher {
  encrypt(content: string, document: DocumentKey): EncryptedContent | Promise<EncryptedContent>;
  decrypt(encrypted: EncryptedContent, document: DocumentKey): string | Promise<string>;
}

/** Checks a user's object without copying it: it may be a class instance, or a function as ArkType's schemas are. */
function untouched<T>(accepts: (input: Record<string, unknown>) => boolean, message: string): v.GenericSchema<T> {
  return v.custom<T>((input) => Object(input) === input && accepts(input as Record<string, unknown>), message);
}

const readonlyList: <T>(item: v.GenericSchema<unknown, T>) => v.GenericSchema<unknown, readonly T[]> = listOf;
const isFunction = (value: unknown): boolean => typeof value === 'function';

const dataId = checkedText((name) => nameProblem('dataId', name));
const group = checkedText((name) => nameProblem('group', name));
export const namespace = v.pipe(
  v.string('must be text'),
  v.transform((name) => name.trim() || DEFAULT_NAMESPACE),
  checkedText((name) => nameProblem('namespace', name)),
);
const filePath = checkedText((path) =>
  formatOfFile(path) ? undefined : `must end in ${FILE_EXTENSIONS.map((each) => `.${each}`).join(', ')} or .env`,
);
const extension = v.pipe(
  text,
  v.transform((given) => given.toLowerCase().replace(/^\./, '')),
  v.picklist(FILE_EXTENSIONS, `must be one of ${FILE_EXTENSIONS.join(', ')}`),
);
const values = untouched<object>(
  (input) => typeof input === 'object' && !Array.isArray(input),
  'must be an object of keys and values',
);
const filter = untouched<ConfigFilter>((input) => {
  const hooks = [input.beforePublish, input.afterRead].filter((hook) => hook !== undefined);
  return hooks.length > 0 && hooks.every(isFunction);
}, 'must be an object with a beforePublish or afterRead method');
const cipher = untouched<ConfigCipher>(
  (input) => isFunction(input.encrypt) && isFunction(input.decrypt),
  'must be an object with encrypt and decrypt methods',
);

const importEntry = section({
  dataId,
  /** Default: `config.group`. */
  group: v.optional(group),
  /** A namespace's id. Default: the module's namespace. */
  namespace: v.optional(namespace),
  /** Lets the document be absent, be deleted, and be skipped at a start with Nacos down. Default: `false`. */
  optional: v.optional(flag),
  /** `false` keeps the content that the document had at start. Default: `true`. */
  refresh: v.optional(flag),
});

const fileEntry = section({
  /** From the working folder. It ends in `.yaml`, `.yml`, `.properties`, `.json`, `.xml` or `.env`. */
  path: filePath,
  /** Lets the file be absent, and be deleted. Default: `false`. */
  optional: v.optional(flag),
  /** Puts the file above the documents of Nacos instead of below them. Default: `false`. */
  override: v.optional(flag),
});

export const configOptionsSchema = section({
  /** `false` loads none of the documents that are named after `appName`, as for an app that has none. Default: `true`. */
  appDocuments: v.optional(flag),
  /** Documents to load below the app's own, lowest first. Each must exist unless it is `optional`. */
  imports: v.optional(readonlyList(v.lazy((input) => (typeof input === 'string' ? dataId : importEntry)))),
  /** Local files, lowest first, between `defaults` and Nacos. Each brings its variant for each profile. A save is an edit. */
  files: v.optional(readonlyList(v.lazy((input) => (typeof input === 'string' ? filePath : fileEntry)))),
  /** The group of the app's documents, and the default for imports and raw documents. Default: `DEFAULT_GROUP`. */
  group: v.optional(group),
  /** The extension of the app's documents, and the format of a document that tells none. Default: `yaml`. */
  fileExtension: v.optional(extension),
  /** The lowest layer: nested objects or dotted keys. */
  defaults: v.optional(values),
  /** The highest layer, which no document can change: nested objects or dotted keys. */
  overrides: v.optional(values),
  /** A Standard Schema or a class-validator class for all values. Failing it stops the start, or rejects the edit. */
  schema: v.optional(untouched<ConfigSchema>(isConfigSchema, `must be ${SCHEMA_KINDS}`)),
  /** Tells Nacos what the app did with each edit. It needs the right to register. Default: `NACOS_ACKNOWLEDGE`, else off. */
  acknowledge: v.optional(flag),
  /** Keys whose placeholders, and those of all keys below them, stay as text. For templates such as `Hello ${name}`. */
  literal: v.optional(readonlyList(v.string('must be text'))),
  /** Decrypts `ENC(…)` values, as `jasypt({ password })` does. Without it, a read of such a value fails. */
  decrypt: v.optional(callback<ConfigDecryptor>()),
  /** Run before each publish and after each read. */
  filters: v.optional(readonlyList(filter)),
  /** Needed to publish or read a `cipher-` document. */
  cipher: v.optional(cipher),
});

export interface ConfigImport extends v.InferOutput<typeof importEntry> {}
export interface ConfigFile extends v.InferOutput<typeof fileEntry> {}
export interface ConfigOptions extends v.InferOutput<typeof configOptionsSchema> {}
