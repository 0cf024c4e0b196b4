import type { DocumentKey, StoredDocument } from '../transport/protocol/document.js';
import type { GrayOptions } from '../transport/protocol/gray-rule.js';
import type { DocumentVariant } from '../transport/protocol/gray.js';

/** Where a document's content came from: Nacos, the copy saved on disk, an operator's override file, or `config.files`. */
export type DocumentSource = 'server' | 'snapshot' | 'override' | 'file';

/** One state of a document, before any filter. */
export interface DocumentVersion {
  readonly source: DocumentSource;
  /** `null` when the server said that there is no such document. */
  readonly stored: StoredDocument | null;
  /** For a snapshot. */
  readonly savedAt?: Date;
  /** It is absent because someone deleted it, and not because Nacos has lost its data. */
  readonly isDeleted?: boolean;
}

export interface DocumentOptions {
  /** Default: `config.group`. */
  group?: string;
  /** A namespace's id. Default: the module's namespace. */
  namespace?: string;
}

export interface ReadOptions extends DocumentOptions {
  /** Gives the base even if this app gets a gray variant. Use it to edit a document. It reads no saved copy or override file. */
  base?: boolean;
}

export interface PublishOptions extends DocumentOptions, GrayOptions {
  /** Default: the type that the document has. For a new one, by the dataId's extension, else `text`. */
  type?: 'yaml' | 'properties' | 'json' | 'xml' | 'text' | 'html' | 'toml' | (string & {});
  /** What the console shows beside the document. Default: the one that it has. */
  description?: string;
  /** Publish only if the document still exists and has this MD5, from `getDocument`. Otherwise the error is `CAS_CONFLICT`. */
  casMd5?: string;
}

export interface ConfigDocument extends DocumentKey {
  /** After the cipher and the filters. */
  readonly content: string;
  /** Of the content as Nacos stores it. This is what `casMd5` takes. */
  readonly md5: string;
  readonly type?: string;
  readonly source: DocumentSource;
  /** Set if this is a gray variant. Its `md5` is then not that of the base, which `{ base: true }` reads. */
  readonly variant?: DocumentVariant;
  /** When a snapshot was saved. */
  readonly savedAt?: Date;
}

export interface ConfigChange {
  /** The full key of one value, such as `db.hosts[0]`. */
  readonly key: string;
  readonly type: 'added' | 'modified' | 'removed';
  readonly oldValue: unknown;
  readonly newValue: unknown;
}

export interface ConfigOrigin {
  /** A dataId, a path of `config.files`, or `defaults`, `overrides` or `schema`. */
  readonly layer: string;
  readonly document?: DocumentKey;
  readonly source?: DocumentSource;
  /** Set if the document is a gray variant. */
  readonly variant?: DocumentVariant;
}

/** The layer that won. It holds no value, so it is safe to log. */
export interface ConfigExplanation extends ConfigOrigin {
  /** The lower layers that have the key too, highest first. */
  readonly hides: readonly ConfigOrigin[];
}

type Leaf = string | number | boolean | bigint | Date | readonly unknown[];

/** The dotted keys of a type, to eight levels. */
export type ConfigKey<T, Levels extends unknown[] = []> = Levels['length'] extends 8
  ? never
  : T extends Leaf
    ? never
    : T extends object
      ? { [K in keyof T & string]: K | `${K}.${ConfigKey<NonNullable<T[K]>, [...Levels, 0]>}` }[keyof T & string]
      : never;

/** The type at a dotted key. */
export type ConfigValue<T, Key extends string> = T extends object
  ? Key extends `${infer Head}.${infer Rest}`
    ? ConfigValue<ValueIn<T, Head>, Rest>
    : ValueIn<T, Key>
  : undefined;

type ValueIn<T, Name extends string> = Name extends keyof T
  ? T[Name] | (string extends keyof T ? undefined : never)
  : undefined;

/** Any key, unless the manager is typed from a schema: then a misspelt key does not compile. */
export type UntypedKey<T> = unknown extends T ? string : never;
