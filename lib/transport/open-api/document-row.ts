// The admin API reads a document from the database, so its answer is never behind and never a gray variant.
import * as v from 'valibot';
import { parseObject } from '../../common/json.js';
import { type DocumentKey, md5Of, type StoredDocument } from '../protocol/document.js';
import { tenantOf } from '../protocol/names.js';
import { optionalText } from '../protocol/replies.js';
import type { DocumentDetails } from '../transport.js';
import type { AdminReply, AdminRequest } from './admin-request.js';
import type { HttpReply, Params } from './http-client.js';
import { V3_NOT_FOUND } from './node-client.js';

export interface DocumentRow extends StoredDocument, Pick<DocumentDetails, 'attributes'> {
  /** A server with an encryption plugin decrypts for this API. `content` is then not the text that it stores. */
  readonly isDecrypted: boolean;
}

const rowSchema = v.object({
  content: v.string(),
  md5: v.string(),
  ...v.entriesFromList(['type', 'encryptedDataKey', 'desc', 'use', 'effect', 'schema'], optionalText),
});

export function toV1Params({ dataId, group, namespace }: DocumentKey): Params {
  return { dataId, group, tenant: tenantOf(namespace) || undefined };
}

export function toV3Params({ dataId, group, namespace }: DocumentKey): Params {
  return { dataId, groupName: group, namespaceId: namespace };
}

export function buildDocumentRequest(
  key: DocumentKey,
  paths: { v1: string; v3: string },
  query?: Params,
): AdminRequest {
  return {
    module: 'config',
    scope: key,
    v1: { path: paths.v1, query: { ...toV1Params(key), ...query } },
    v3: { path: paths.v3, query: { ...toV3Params(key), ...query } },
    saysAbsent: saysNoDocument,
  };
}

export function buildRowRequest(key: DocumentKey): AdminRequest {
  return buildDocumentRequest(key, { v1: '/cs/configs', v3: '/cs/config' }, { show: 'all' });
}

/** The status alone is not enough: a proxy, or a wrong context path, also answers 404. */
export function saysNoDocument({ status, text }: HttpReply): boolean {
  if (status === 404 && text.includes('config data not exist')) return true;
  return parseObject(text)?.code === V3_NOT_FOUND;
}

/** `null` if the reply is no row, and `undefined` if the document does not exist. */
export function parseRow({ body, headers }: AdminReply, { dataId }: DocumentKey): DocumentRow | undefined | null {
  // A server that does not know `show` sends the bare content, with its MD5 in a header.
  if (headers['content-md5']) return null;
  if (body === undefined) return undefined;
  const row = v.safeParse(rowSchema, body);
  if (!row.success) return null;
  const { content, md5, type, encryptedDataKey, ...rest } = row.output;
  const attributes = Object.fromEntries(Object.entries(rest).filter(([, value]) => value));
  return { content, md5, type, encryptedDataKey, attributes, isDecrypted: isDecrypted(dataId, content, md5) };
}

export function isDecrypted(dataId: string, content: string, md5: string): boolean {
  return dataId.startsWith('cipher-') && md5Of(content) !== md5;
}
