// The admin API reads a document from the database, so its answer is never behind and never a gray variant.
import { parseObject } from '../../common/json.js';
import { hasCode, NacosError } from '../../common/nacos.error.js';
import { describeDocument, type DocumentKey, md5Of, type StoredDocument } from '../protocol/document.js';
import type { AccessCredentials } from '../auth/authenticator.js';
import type { Session } from '../link/session.js';
import type { DocumentDetails } from '../transport.js';
import { type AdminReply, type AdminRequest, sendAdmin } from './admin-request.js';
import { V3_NOT_FOUND } from './envelope.js';
import type { HttpReply, Params } from './http-client.js';
import type { OpenApi } from './open-api.js';
import { v1ParamsOf, v3ParamsOf } from './request-parts.js';

export interface DocumentRow extends StoredDocument, Pick<DocumentDetails, 'attributes'> {
  /** A server with an encryption plugin decrypts for this API. `content` is then not the text that it stores. */
  readonly isDecrypted: boolean;
}

export function documentRequestOf(key: DocumentKey, paths: { v1: string; v3: string }, query?: Params): AdminRequest {
  return {
    module: 'config',
    scope: key,
    v1: { path: paths.v1, query: { ...v1ParamsOf(key), ...query } },
    v3: { path: paths.v3, query: { ...v3ParamsOf(key), ...query } },
    saysAbsent: saysNoDocument,
  };
}

export function rowRequestOf(key: DocumentKey): AdminRequest {
  return documentRequestOf(key, { v1: '/cs/configs', v3: '/cs/config' }, { show: 'all' });
}

/** The status alone is not enough: a proxy, or a wrong context path, also answers 404. */
export function saysNoDocument({ status, text }: HttpReply): boolean {
  if (status === 404 && text.includes('config data not exist')) return true;
  return parseObject(text)?.code === V3_NOT_FOUND;
}

/** `null` if the reply is no row, and `undefined` if the document does not exist. */
export function rowIn({ body, headers }: AdminReply, { dataId }: DocumentKey): DocumentRow | undefined | null {
  // A server that does not know `show` sends the bare content, with its MD5 in a header.
  if (headers['content-md5']) return null;
  if (body === undefined) return undefined;
  const fields = body as Record<string, string | null | undefined>;
  const { content, md5, type, encryptedDataKey, desc, use, effect, schema } = fields;
  if (typeof content !== 'string' || typeof md5 !== 'string') return null;
  const attributes = Object.entries({ desc, use, effect, schema }).filter(([, value]) => value);
  return {
    content,
    md5,
    type: type || undefined,
    encryptedDataKey: encryptedDataKey || undefined,
    attributes: Object.fromEntries(attributes) as Record<string, string>,
    isDecrypted: isDecrypted(dataId, content, md5),
  };
}

export function isDecrypted(dataId: string, content: string, md5: string): boolean {
  return dataId.startsWith('cipher-') && md5Of(content) !== md5;
}

/** `null` if this server does not tell them, and `undefined` if the document does not exist. */
export async function readDetails(
  api: OpenApi,
  session: Session,
  credentials: AccessCredentials,
  key: DocumentKey,
): Promise<DocumentDetails | undefined | null> {
  const row = await readRow(api, session, credentials, key);
  return row && { type: row.type, attributes: row.attributes, row };
}

/** The base of a document, for a client to which the server gives a variant. */
export async function readBaseRow(
  api: OpenApi,
  session: Session,
  credentials: AccessCredentials,
  key: DocumentKey,
): Promise<StoredDocument | undefined> {
  const row = await readRow(api, session, credentials, key);
  if (row === undefined) return undefined;
  if (row === null || row.isDecrypted) {
    const message =
      `This client gets a gray variant of ${describeDocument(key)}, and the admin API of Nacos does not give it the base. ` +
      'Log in with an account that may read the document, or read it on a host that the gray release leaves out.';
    throw new NacosError('NOT_SUPPORTED', message);
  }
  const { content, md5, type, encryptedDataKey } = row;
  return { content, md5, type, encryptedDataKey };
}

/** It also gives `null` if this server has no admin API, or does not let this account use it. */
async function readRow(
  api: OpenApi,
  session: Session,
  credentials: AccessCredentials,
  key: DocumentKey,
): Promise<DocumentRow | undefined | null> {
  try {
    return rowIn(await sendAdmin(api, session, credentials, rowRequestOf(key)), key);
  } catch (error) {
    if (hasCode(error, 'NOT_SUPPORTED', 'FORBIDDEN', 'INVALID_ARGUMENT', 'SERVER_ERROR')) return null;
    throw error;
  }
}
