import { ABSENT_MD5, type StoredDocument } from '../../protocol/document.js';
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
