import { DOCUMENT_TYPES, typeByExtension } from '../../lib/transport/protocol/document-type.js';
import type { DocumentKey } from '../../lib/transport/protocol/document.js';
import type { DocumentVariant } from '../../lib/transport/protocol/gray.js';

export interface DocumentBody {
  readonly content: string;
  readonly type: string;
  readonly encryptedDataKey?: string;
  readonly description?: string;
  /** With commas between. */
  readonly tags?: string;
  readonly appName?: string;
}

export interface ServedDocument extends DocumentBody {
  readonly key: DocumentKey;
  readonly md5: string;
  readonly lastModified: number;
  readonly variant?: DocumentVariant;
}

/** Nacos stores a missing or unknown type as `text`, and knows no other spellings. */
export function knownType(type: string | null | undefined): string {
  return DOCUMENT_TYPES.find((known) => known === type) ?? 'text';
}

/**
 * The type of a file that has no record. A document stored with its default type gets none, so the defaults must never
 * change: `page.htm`, and a name such as `.yaml` that is only an extension, stay `text`.
 */
export function defaultType(dataId: string): string {
  return /^\.[^.]*$|\.htm$/i.test(dataId) ? 'text' : knownType(typeByExtension(dataId));
}
