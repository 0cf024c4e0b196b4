import { ABSENT_MD5, type StoredDocument } from '../../transport/protocol/document.js';
import { describeVariant } from '../../transport/protocol/gray.js';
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

/** To spread into a report. It adds nothing for a base. */
export function variantMarkOf(version: DocumentVersion | undefined): Pick<StoredDocument, 'variant'> | undefined {
  return version?.stored?.variant && { variant: version.stored.variant };
}

/** Completes "Rejected … of the document". */
export function describeChange({ source, stored }: DocumentVersion): string {
  if (!stored) return 'the deletion';
  if (source === 'override') return 'the override file';
  return stored.variant ? describeVariant(stored.variant) : 'an edit';
}
