import type { NacosError } from '../../common/nacos.error.js';
import { ABSENT_MD5, type DocumentKey, type StoredDocument } from '../../protocol/document.js';
import type { DocumentSource } from '../config.types.js';

/** One state of a document, before any filter. */
export interface DocumentVersion {
  readonly source: DocumentSource;
  /** `null` when the server said that there is no such document. */
  readonly stored: StoredDocument | null;
  /** For a snapshot. */
  readonly savedAt?: Date;
}

export function md5OfVersion(version: DocumentVersion | undefined): string | undefined {
  return version && (version.stored?.md5 ?? ABSENT_MD5);
}

/** What the server has told us of a watched document. There may be tens of thousands, so it is kept small. */
export interface TrackedDocument {
  readonly key: DocumentKey;
  /** The last answer, if there has been one. */
  answer?: DocumentVersion;
  /** Why the last read failed, until one succeeds. */
  failure?: NacosError;
}
