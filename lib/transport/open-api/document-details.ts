import { parseObject } from '../../common/json.js';
import type { DocumentKey } from '../../protocol/document.js';
import { tenantOf } from '../../protocol/names.js';
import type { AccessCredentials } from '../auth/authenticator.js';
import { signConfig } from '../auth/signing.js';
import type { Session } from '../link/session.js';
import type { DocumentDetails } from '../transport.js';
import type { HttpReply } from './http-client.js';
import type { OpenApi } from './open-api.js';

const V3_NOT_FOUND = 20_004;

/**
 * Asks the operators' API, which reads the database and so is never behind. `null` if this server has no such API or does
 * not let this account use it, and `undefined` if the document does not exist.
 */
export async function readDetails(
  api: OpenApi,
  session: Session,
  credentials: AccessCredentials,
  { dataId, group, namespace }: DocumentKey,
): Promise<DocumentDetails | undefined | null> {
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
  if (v1.status === 200) return v1.text === '' ? undefined : detailsIn(parseObject(v1.text));
  if (v1.status !== 404 && v1.status !== 410) return null;

  const v3 = parseObject((await get('/v3/admin/cs/config', { dataId, groupName: group, namespaceId: namespace })).text);
  return v3?.code === V3_NOT_FOUND ? undefined : detailsIn(v3?.data);
}

function detailsIn(reply: unknown): DocumentDetails | null {
  const { md5, type, desc, use, effect, schema } = (reply ?? {}) as Record<string, string | null | undefined>;
  if (typeof md5 !== 'string') return null;
  const attributes = Object.entries({ desc, use, effect, schema }).filter(([, value]) => value);
  return { type: type || undefined, attributes: Object.fromEntries(attributes) as Record<string, string> };
}
