import * as v from 'valibot';
import { parseObject } from '../../common/json.js';
import { hasCode, NacosError } from '../../common/nacos.error.js';
import type { Page } from '../../common/paging.js';
import { signConfigRequest, signNamingOverHttp } from '../auth/signing.js';
import type { Link } from '../link/link.js';
import type { Session } from '../link/session.js';
import { isDecrypted, type ListScope, type NamespacedService } from '../protocol/admin.js';
import { type DocumentKey, type StoredDocument } from '../protocol/document.js';
import { serviceId } from '../protocol/instance.js';
import { tenantOf } from '../protocol/names.js';
import { optionalText, type ReplySchema, validEntries } from '../protocol/replies.js';
import type { ApiGeneration } from '../server-versions.js';
import { kindOf, TransportError } from '../transport.error.js';
import type { DocumentDetails } from '../transport.js';
import type { HttpReply, Params } from './http-client.js';
import { type ApiRequest, type NodeClient, openEnvelope, V3_NOT_FOUND } from './node-client.js';

interface AdminRoute {
  /** Its words in an error. */
  readonly purpose: string;
  /** For Nacos 1 and 2, below `/v1`. */
  readonly v1: string;
  /** For Nacos 3, below `/v3/admin`. */
  readonly v3: string;
  /** Only for a write. */
  readonly methods?: Record<ApiGeneration, ApiRequest['method']>;
  /** On v3, every reply has one. */
  readonly hasEnvelope?: boolean;
}

const POST = { v1: 'POST', v3: 'POST' } as const;
const EDIT = { v1: 'PATCH', v3: 'PUT' } as const;

/** By the operation's name in the metrics. */
const ROUTES = {
  listNamespaces: {
    purpose: 'list the namespaces',
    v1: '/console/namespaces',
    v3: '/core/namespace/list',
    hasEnvelope: true,
  },
  createNamespace: { purpose: 'create a namespace', v1: '/console/namespaces', v3: '/core/namespace', methods: POST },
  listDocuments: { purpose: 'list documents', v1: '/cs/configs', v3: '/cs/config/list' },
  readDocument: { purpose: 'read a document', v1: '/cs/configs', v3: '/cs/config' },
  readBeta: { purpose: 'read a beta', v1: '/cs/configs', v3: '/cs/config/beta', hasEnvelope: true },
  history: { purpose: 'read the history', v1: '/cs/history', v3: '/cs/history/list' },
  readRevision: { purpose: 'read the history', v1: '/cs/history', v3: '/cs/history' },
  listeners: { purpose: 'list the listeners', v1: '/cs/configs/listener', v3: '/cs/config/listener' },
  listServices: { purpose: 'list services', v1: '/ns/catalog/services', v3: '/ns/service/list' },
  listClusters: { purpose: 'list instances', v1: '/ns/catalog/service', v3: '/ns/service' },
  listInstances: { purpose: 'list instances', v1: '/ns/catalog/instances', v3: '/ns/instance/list' },
  editInstance: { purpose: 'edit an instance', v1: '/ns/instance', v3: '/ns/instance/partial', methods: EDIT },
  subscribers: { purpose: 'list subscribers', v1: '/ns/service/subscribers', v3: '/ns/service/subscribers' },
} satisfies Record<string, AdminRoute>;

/** What a request is about, and so what the account needs a permission for. */
type AdminTarget = DocumentKey | NamespacedService | ListScope;

/** A request with no target is for administrators only. */
type AdminRequest = [operation: keyof typeof ROUTES, target?: AdminTarget, query?: Params];
/** Gives the reply without its envelope, or `undefined` if the target does not exist. */
export type AdminSender = (...request: AdminRequest) => Promise<unknown>;

/** A page of Nacos 1 and 2 carries the content of each of its documents. */
const MAX_REPLY_BYTES = 500 * 1024 * 1024;
/** The status differs by version: 500, 404 or 400. */
const NO_SUCH_SERVICE =
  /(?:service|cluster) \S* ?is not found!|(?:service|instance) not found|no matched ip found|no ips found/;

/**
 * Tries the generation that last worked on this session, and the other one if the node has no such route. So it also works
 * where a server hides its version, and where a load balancer has nodes of both generations behind it.
 */
export async function sendAdmin(node: NodeClient, ...[operation, target, query]: AdminRequest): Promise<unknown> {
  const { facts } = node.session;
  const route: AdminRoute = ROUTES[operation];
  const send = async (generation: ApiGeneration): Promise<unknown> => {
    const about = identify(node, generation, target);
    const reply = await node.send({
      ...about,
      method: route.methods?.[generation] ?? 'GET',
      path: (generation === 'v3' ? '/v3/admin' : '/v1') + route[generation],
      query: { ...about.query, ...query },
      direct: true,
      maxReplyBytes: MAX_REPLY_BYTES,
    });
    facts.adminApi = generation;
    return readBody(reply, generation === 'v3' || route.hasEnvelope, about.accept);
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

/** The target's parameters and signature. It accepts a failure that says that the target does not exist. */
function identify({ credentials }: NodeClient, generation: ApiGeneration, target?: AdminTarget): Partial<ApiRequest> {
  const headers = signConfigRequest(credentials, target?.namespace, target?.group);
  if (!target) return { headers };
  if ('dataId' in target) return { headers, query: toDocumentParams(target, generation), accept: saysNoDocument };
  const service = 'name' in target ? target : undefined;
  const serviceName = service && (generation === 'v3' ? service.name : serviceId(service));
  const signature = signNamingOverHttp(credentials, service);
  const query = { namespaceId: target.namespace, groupName: target.group, serviceName, ...signature.query };
  return { ...signature, query, accept: service && (({ text }) => NO_SUCH_SERVICE.test(text)) };
}

function readBody(reply: HttpReply, hasEnvelope = false, saysAbsent?: ApiRequest['accept']): unknown {
  if (reply.status !== 200) return undefined;
  // A server that does not know `show` sends the bare content, with its MD5 in a header.
  if (reply.headers['content-md5']) return reply.text;
  if (!hasEnvelope) return parseObject(reply.text) ?? (reply.text || undefined);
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
export function parsePage<T>(item: ReplySchema<T>, body: unknown, v1Field?: string): Page<T> {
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

export function toDocumentParams({ dataId, group, namespace }: DocumentKey, generation: ApiGeneration): Params {
  if (generation === 'v3') return { dataId, groupName: group, namespaceId: namespace };
  return { dataId, group, tenant: tenantOf(namespace) || undefined };
}

/** The status alone is not enough: a proxy, or a wrong context path, also answers 404. */
export function saysNoDocument({ status, text }: HttpReply): boolean {
  if (status === 404 && text.includes('config data not exist')) return true;
  return parseObject(text)?.code === V3_NOT_FOUND;
}

/** `null` if the reply is no row, and `undefined` if the document does not exist. */
export async function readRow(send: AdminSender, key: DocumentKey): Promise<DocumentRow | undefined | null> {
  const body = await send('readDocument', key, { show: 'all' });
  if (body === undefined) return undefined;
  const row = v.safeParse(rowSchema, body);
  if (!row.success) return null;
  const { content, md5, type, encryptedDataKey, configTags, modifyTime, ...rest } = row.output;
  const attributes = Object.fromEntries(Object.entries({ ...rest, config_tags: configTags }).filter(([, set]) => set));
  const modifiedAt = modifyTime ? new Date(modifyTime) : undefined;
  const stored = { content, md5, type, encryptedDataKey };
  return { ...stored, attributes, modifiedAt, isDecrypted: isDecrypted(key.dataId, content, md5) };
}

/** Sends an operator's request to the connected node, and explains a rejection. */
export function createAdminSender(link: Pick<Link<Session>, 'call'>): AdminSender {
  return async (operation, target, query) => {
    const { purpose, methods }: AdminRoute = ROUTES[operation];
    let asked: NodeClient | undefined;
    const send = (node: NodeClient): Promise<unknown> => sendAdmin((asked = node), operation, target, query);
    try {
      return await link.call(`admin.${operation}`, send, { repeatable: methods !== POST });
    } catch (error) {
      if (hasCode(error, 'FORBIDDEN')) {
        const isWrite = methods ?? (operation === 'listeners' && (await asked?.traits.hasQuirk('listenersNeedWrite')));
        const needed = describePermission(isWrite ? 'write' : 'read', target);
        const message = `To ${purpose}, the account needs ${needed}. ${error.message}`;
        throw new TransportError(error.code, message, kindOf(error));
      }
      if (!hasCode(error, 'NOT_SUPPORTED')) throw error;
      throw new NacosError(error.code, `This server has no API to ${purpose}. ${error.message}`);
    }
  };
}

function describePermission(access: string, target?: AdminTarget): string {
  if (!target) return 'the role of an administrator';
  const groups = target.group ? `the group ${target.group}` : 'all groups';
  return `${access} permission on ${groups} of the namespace ${target.namespace}`;
}
