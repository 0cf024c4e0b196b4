import * as v from 'valibot';
import { parseObject } from '../../common/json.js';
import { hasCode, NacosError } from '../../common/nacos.error.js';
import type { Page } from '../../common/paging.js';
import { signConfigRequest, signNamingOverHttp } from '../auth/signing.js';
import type { Link } from '../link/link.js';
import type { Session } from '../link/session.js';
import { isDecrypted } from '../protocol/admin.js';
import { type DocumentKey, type StoredDocument } from '../protocol/document.js';
import { tenantOf } from '../protocol/names.js';
import { optionalText, type ReplySchema, validEntries } from '../protocol/replies.js';
import type { ApiGeneration } from '../server-versions.js';
import { kindOf, TransportError } from '../transport.error.js';
import type { DocumentDetails } from '../transport.js';
import type { HttpReply, Params } from './http-client.js';
import { type ApiRequest, type NodeClient, openEnvelope, V3_NOT_FOUND } from './node-client.js';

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

// The admin API reads a document from the database, so its answer is never behind and never a gray variant.

export interface DocumentRow extends StoredDocument, Pick<DocumentDetails, 'attributes'> {
  /** A server with an encryption plugin decrypts for this API. `content` is then not the text that it stores. */
  readonly isDecrypted: boolean;
  readonly modifiedAt?: Date;
}

const rowSchema = v.object({
  content: v.string(),
  md5: v.string(),
  ...v.entriesFromList(['type', 'encryptedDataKey', 'desc', 'use', 'effect', 'schema'], optionalText),
  appName: optionalText,
  configTags: optionalText,
  modifyTime: v.fallback(v.optional(v.number()), undefined),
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
  const { content, md5, type, encryptedDataKey, configTags, modifyTime, ...rest } = row.output;
  const attributes = Object.fromEntries(
    Object.entries({ ...rest, config_tags: configTags }).filter(([, value]) => value),
  );
  const modifiedAt = modifyTime ? new Date(modifyTime) : undefined;
  return {
    content,
    md5,
    type,
    encryptedDataKey,
    attributes,
    modifiedAt,
    isDecrypted: isDecrypted(dataId, content, md5),
  };
}

/** Each operation's name in the metrics, and its words in an error. */
const PURPOSES = {
  listNamespaces: 'list the namespaces',
  createNamespace: 'create a namespace',
  listDocuments: 'list documents',
  readDocument: 'read a document',
  readBeta: 'read a beta',
  history: 'read the history',
  readRevision: 'read the history',
  listeners: 'list the listeners',
  listServices: 'list services',
  listClusters: 'list instances',
  listInstances: 'list instances',
  editInstance: 'edit an instance',
  subscribers: 'list subscribers',
};

export type AdminSender = (operation: keyof typeof PURPOSES, request: AdminRequest) => Promise<AdminReply>;

/** Sends an operator's request to the connected node, and explains a rejection. */
export function createAdminSender(link: Pick<Link<Session>, 'call'>): AdminSender {
  return async (operation, request) => {
    const repeatable = request.v1.method !== 'POST';
    let asked: NodeClient | undefined;
    try {
      return await link.call(`admin.${operation}`, (node) => sendAdmin((asked = node), request), { repeatable });
    } catch (error) {
      if (hasCode(error, 'FORBIDDEN')) {
        const needsWrite = operation === 'listeners' && (await asked?.traits.hasQuirk('listenersNeedWrite'));
        throw missingPermission(
          error,
          PURPOSES[operation],
          request,
          request.v1.method || needsWrite ? 'write' : 'read',
        );
      }
      if (!hasCode(error, 'NOT_SUPPORTED')) throw error;
      throw new NacosError(error.code, `This server has no API to ${PURPOSES[operation]}. ${error.message}`);
    }
  };
}

function missingPermission(error: NacosError, purpose: string, { scope }: AdminRequest, access: string): NacosError {
  const groups = scope?.group === undefined ? 'all groups' : `the group ${scope.group}`;
  const needed = scope
    ? `${access} permission on ${groups} of the namespace ${scope.namespace}`
    : 'the role of an administrator';
  return new TransportError(error.code, `To ${purpose}, the account needs ${needed}. ${error.message}`, kindOf(error));
}
