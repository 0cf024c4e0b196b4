import { tagOf } from '../../lib/transport/protocol/gray.js';
import type { ServedDocument } from './documents.js';

/** As Nacos writes a tag in a reply. */
export function encodedTagOf({ variant }: ServedDocument): string | undefined {
  const tag = tagOf(variant);
  return tag && encodeURIComponent(tag);
}

/** The answer to a read, over gRPC and over the v3 HTTP API. */
export function queryReplyOf(document: ServedDocument): Record<string, unknown> {
  const { content, md5, type, lastModified, variant, encryptedDataKey = variant ? undefined : '' } = document;
  const tag = encodedTagOf(document);
  return { content, md5, contentType: type, lastModified, encryptedDataKey, tag, beta: variant === 'beta' };
}
