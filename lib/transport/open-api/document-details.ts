import { parseObject } from '../../common/json.js';
import { NacosError } from '../../common/nacos.error.js';
import { describeDocument, type DocumentKey, md5Of, type StoredDocument } from '../../protocol/document.js';
import { tenantOf } from '../../protocol/names.js';
import type { AccessCredentials } from '../auth/authenticator.js';
import { signConfig } from '../auth/signing.js';
import type { Session } from '../link/session.js';
import type { DocumentDetails } from '../transport.js';
import type { HttpReply } from './http-client.js';
import { NO_SUCH_PATH, type OpenApi } from './open-api.js';

export const V3_NOT_FOUND = 20_004;

/** `null` if this server does not tell them, and `undefined` if the document does not exist. */
export async function readDetails(
  api: OpenApi,
  session: Session,
  credentials: AccessCredentials,
  key: DocumentKey,
): Promise<DocumentDetails | undefined | null> {
  const row = await readRow(api, session, credentials, key);
  return row && detailsIn(row);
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
  const { content, md5, type, encryptedDataKey } = (row ?? {}) as Record<string, string | null | undefined>;
  // A server with an encryption plugin decrypts for this API, and the text then no longer has its MD5.
  if (typeof content !== 'string' || !md5 || (key.dataId.startsWith('cipher-') && md5 !== md5Of(content))) {
    const message =
      `This client gets a gray variant of ${describeDocument(key)}, and the admin API of Nacos does not give it the base. ` +
      'Log in with an account that may read the document, or read it on a host that the gray release leaves out.';
    throw new NacosError('NOT_SUPPORTED', message);
  }
  return { content, md5, type: type || undefined, encryptedDataKey: encryptedDataKey || undefined };
}

/**
 * Asks the operators' API, which reads the base from the database and so is never behind. `null` if this server has no such
 * API or does not let this account use it, and `undefined` if the document does not exist.
 */
async function readRow(
  api: OpenApi,
  session: Session,
  credentials: AccessCredentials,
  { dataId, group, namespace }: DocumentKey,
): Promise<object | undefined | null> {
  const tenant = tenantOf(namespace);
  const headers = credentials.keys && signConfig(credentials.keys, tenant, group);
  const get = (path: string, query: Record<string, string>): Promise<HttpReply> =>
    api.send(session, credentials, {
      method: 'GET',
      path,
      query,
      headers,
      direct: true,
      allowSlowTransfer: true,
      accept: () => true,
    });

  const v1 = await get('/v1/cs/configs', { show: 'all', dataId, group, tenant });
  // A server that does not know `show` sends the content, with its MD5 in a header.
  if (v1.headers['content-md5']) return null;
  if (v1.status === 200) return v1.text === '' ? undefined : (parseObject(v1.text) ?? null);
  if (!NO_SUCH_PATH.has(v1.status)) return null;

  const v3 = parseObject((await get('/v3/admin/cs/config', { dataId, groupName: group, namespaceId: namespace })).text);
  if (v3?.code === V3_NOT_FOUND) return undefined;
  return typeof v3?.data === 'object' ? v3.data : null;
}

export function detailsIn(reply: unknown): DocumentDetails | null {
  const { md5, type, desc, use, effect, schema } = (reply ?? {}) as Record<string, string | null | undefined>;
  if (typeof md5 !== 'string') return null;
  const attributes = Object.entries({ desc, use, effect, schema }).filter(([, value]) => value);
  return { type: type || undefined, attributes: Object.fromEntries(attributes) as Record<string, string> };
}
