import { parseObject } from '../../common/json.js';
import { hasCode } from '../../common/nacos.error.js';
import type { AccessCredentials } from '../auth/authenticator.js';
import type { Session } from '../link/session.js';
import { dataIn } from './envelope.js';
import type { HttpReply } from './http-client.js';
import type { ApiRequest, OpenApi } from './open-api.js';
import { configSignatureOf, namingSignatureOf, type Signature } from './request-parts.js';

type Route = Pick<ApiRequest, 'path' | 'query'> & Partial<Pick<ApiRequest, 'method'>>;

/** One request to the admin API, in the form that each generation of Nacos takes. */
export interface AdminRequest {
  readonly module: 'config' | 'naming';
  /** What the account needs a permission for. Without it, the request is for administrators only. */
  readonly scope?: { readonly namespace: string; readonly group?: string; readonly name?: string };
  /** Nacos 1 and 2. The path is below `/v1`. Few of these replies have an envelope. */
  readonly v1: Route & { readonly hasEnvelope?: boolean };
  /** Nacos 3. The path is below `/v3/admin`. */
  readonly v3: Route;
  /** Whether a reply of failure says that the thing does not exist. */
  readonly saysAbsent?: (reply: HttpReply) => boolean;
}

export interface AdminReply {
  /** Without its envelope. `undefined` if the thing does not exist. */
  readonly body: unknown;
  readonly headers: HttpReply['headers'];
}

/** A page of Nacos 1 and 2 carries the content of each of its documents. */
const MAX_REPLY_BYTES = 500 * 1024 * 1024;

const sessionsOnV3 = new WeakSet<Session>();

/**
 * Tries the generation that last worked on this session, and the other one if the node has no such route. So it also works
 * where a server hides its version, and where a load balancer has nodes of both generations behind it.
 */
export async function sendAdmin(
  api: OpenApi,
  session: Session,
  credentials: AccessCredentials,
  request: AdminRequest,
): Promise<AdminReply> {
  const send = async (isV3: boolean): Promise<AdminReply> => {
    const { method = 'GET', path, query } = isV3 ? request.v3 : request.v1;
    const signature = signatureOf(credentials, request);
    const reply = await api.send(session, credentials, {
      method,
      path: (isV3 ? '/v3/admin' : '/v1') + path,
      query: { ...query, ...signature.query },
      headers: signature.headers,
      direct: true,
      maxReplyBytes: MAX_REPLY_BYTES,
      accept: request.saysAbsent,
    });
    if (isV3) sessionsOnV3.add(session);
    else sessionsOnV3.delete(session);
    return { body: bodyOf(reply, isV3, request), headers: reply.headers };
  };

  const isOnV3 = sessionsOnV3.has(session);
  try {
    return await send(isOnV3);
  } catch (firstError) {
    if (!hasCode(firstError, 'NOT_SUPPORTED')) throw firstError;
    return send(!isOnV3).catch((error: unknown) => {
      throw hasCode(error, 'NOT_SUPPORTED') ? firstError : error;
    });
  }
}

function bodyOf(reply: HttpReply, isV3: boolean, { v1, saysAbsent }: AdminRequest): unknown {
  if (reply.status !== 200) return undefined;
  if (!isV3 && !v1.hasEnvelope) return parseObject(reply.text) ?? (reply.text || undefined);
  try {
    return dataIn(reply) ?? undefined;
  } catch (error) {
    if (saysAbsent?.(reply)) return undefined;
    throw error;
  }
}

function signatureOf(credentials: AccessCredentials, { module, scope }: AdminRequest): Signature {
  const { namespace = '', group = '', name } = scope ?? {};
  if (module === 'config') return configSignatureOf(credentials, namespace, group);
  return namingSignatureOf(credentials, name === undefined ? undefined : { group, name });
}
