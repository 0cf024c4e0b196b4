import { ABSENT_MD5, type StoredDocument } from '../../transport/protocol/document.js';
import type { DocumentSource } from '../config.types.js';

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

/** What names a version in a report. */
export function identifyVersion({ stored }: DocumentVersion): Pick<StoredDocument, 'md5' | 'variant'> {
  return { md5: stored?.md5 ?? ABSENT_MD5, ...(stored?.variant && { variant: stored.variant }) };
}
