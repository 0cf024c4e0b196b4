import * as v from 'valibot';
import { parseObject } from '../../common/json.js';
import { hasCode, NacosError } from '../../common/nacos.error.js';
import type { Page } from '../../common/paging.js';
import { signConfigRequest, signNamingOverHttp } from '../auth/signing.js';
import { type ReplySchema, validEntries } from '../protocol/replies.js';
import type { ApiGeneration } from '../server-versions.js';
import type { HttpReply } from './http-client.js';
import { type ApiRequest, type NodeClient, openEnvelope } from './node-client.js';

type AdminRoute = Pick<ApiRequest, 'path' | 'query'> & Partial<Pick<ApiRequest, 'method'>>;

/** One request to the admin API, in the form that each generation of Nacos takes. */
export interface AdminRequest {
  readonly module: 'config' | 'naming';
  /** What the account needs a permission for. Without it, the request is for administrators only. */
  readonly scope?: { readonly namespace: string; readonly group?: string; readonly name?: string };
  /** Nacos 1 and 2. The path is below `/v1`. Few of these replies have an envelope. */
  readonly v1: AdminRoute & { readonly hasEnvelope?: boolean };
  /** Nacos 3. The path is below `/v3/admin`. */
  readonly v3: AdminRoute;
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

/**
 * Tries the generation that last worked on this session, and the other one if the node has no such route. So it also works
 * where a server hides its version, and where a load balancer has nodes of both generations behind it.
 */
export async function sendAdmin(node: NodeClient, request: AdminRequest): Promise<AdminReply> {
  const { facts } = node.session;
  const { namespace, group = '', name } = request.scope ?? {};
  const send = async (generation: ApiGeneration): Promise<AdminReply> => {
    const { method = 'GET', path, query } = request[generation];
    const signature =
      request.module === 'config'
        ? { query: {}, headers: signConfigRequest(node.credentials, namespace, group) }
        : signNamingOverHttp(node.credentials, name === undefined ? undefined : { group, name });
    const reply = await node.send({
      method,
      path: (generation === 'v3' ? '/v3/admin' : '/v1') + path,
      query: { ...query, ...signature.query },
      headers: signature.headers,
      direct: true,
      maxReplyBytes: MAX_REPLY_BYTES,
      accept: request.saysAbsent,
    });
    facts.adminApi = generation;
    return { body: readBody(reply, generation === 'v3', request), headers: reply.headers };
  };

  const first = facts.adminApi;
  try {
    return await send(first);
  } catch (firstError) {
    if (!hasCode(firstError, 'NOT_SUPPORTED')) throw firstError;
    return send(first === 'v1' ? 'v3' : 'v1').catch((error: unknown) => {
      throw hasCode(error, 'NOT_SUPPORTED') ? firstError : error;
    });
  }
}

function readBody(reply: HttpReply, isV3: boolean, { v1, saysAbsent }: AdminRequest): unknown {
  if (reply.status !== 200) return undefined;
  if (!isV3 && !v1.hasEnvelope) return parseObject(reply.text) ?? (reply.text || undefined);
  try {
    return openEnvelope(reply) ?? undefined;
  } catch (error) {
    if (saysAbsent?.(reply)) return undefined;
    throw error;
  }
}

/** The error leaves out the reply, which may hold config. */
export function parseAdminReply<T>(schema: ReplySchema<T>, body: unknown): T {
  const result = v.safeParse(schema, body, { abortEarly: true });
  if (result.success) return result.output;
  throw new NacosError('NOT_SUPPORTED', "The server's reply is not that of the admin API of Nacos 1, 2 or 3.");
}

/** Most pages have one shape. The naming routes of Nacos 1 and 2 have a `count`, and the items in the field `v1Field`. */
export function parsePage<T>(item: ReplySchema<T>, { body }: AdminReply, v1Field?: string): Page<T> {
  const fields = parseAdminReply(v.record(v.string(), v.unknown()), body);
  const [total, entries] =
    v1Field && v1Field in fields ? [fields.count, fields[v1Field]] : [fields.totalCount, fields.pageItems];
  const items = parseAdminReply(validEntries(item), entries);
  return { total: parseAdminReply(v.number(), total), items, skipped: (entries as unknown[]).length - items.length };
}
