import * as v from 'valibot';
import { parseObject } from '../../common/json.js';
import { NacosError } from '../../common/nacos.error.js';
import type {
  DocumentListener,
  DocumentSummary,
  NamespaceSummary,
  Revision,
  RevisionContent,
} from '../../protocol/admin.js';
import { type DocumentKey, md5Of } from '../../protocol/document.js';
import { normalizeNamespace, tenantOf } from '../../protocol/names.js';
import { detailsIn, V3_NOT_FOUND } from '../open-api/document-details.js';
import type { HttpReply, Params } from '../open-api/http-client.js';
import type { ConfigTransport } from '../transport.js';
import {
  type AdminApi,
  type AdminReply,
  type AdminRequest,
  optionalText,
  pageSchema,
  parseReply,
} from './admin-api.js';
import type { ConfigAdminTransport, FullDocument, ListScope, Page, PageRequest } from './admin-transport.js';

const ACTIONS = { I: 'created', U: 'updated', D: 'deleted' } as const;

const namespaceList = v.array(
  v.object({ namespace: optionalText, namespaceShowName: optionalText, configCount: v.nullish(v.number(), 0) }),
);
const namespacesSchema = v.union([
  namespaceList,
  v.pipe(
    v.object({ data: namespaceList }),
    v.transform(({ data }) => data),
  ),
]);

// Nacos 1 and 2 list `group` and the content; Nacos 3 lists `groupName` and the MD5.
const summariesSchema = pageSchema(
  v.object({
    dataId: v.string(),
    group: optionalText,
    groupName: optionalText,
    type: optionalText,
    md5: optionalText,
    content: optionalText,
  }),
);

const documentSchema = v.object({ content: v.string(), md5: v.string(), encryptedDataKey: optionalText });

const revisionFields = {
  id: v.union([v.string(), v.number()]),
  opType: v.pipe(v.string(), v.trim(), v.picklist(['I', 'U', 'D'])),
  lastModifiedTime: v.nullish(v.union([v.string(), v.number()])),
  modifyTime: v.nullish(v.number()),
  srcUser: optionalText,
  srcIp: optionalText,
  publishType: optionalText,
};
const revisionSchema = v.object(revisionFields);
const revisionContentSchema = v.object({
  ...revisionFields,
  content: v.string(),
  extInfo: optionalText,
  encryptedDataKey: v.nullish(v.string()),
});
const extInfoSchema = v.fallback(v.object({ type: optionalText, c_desc: optionalText }), {
  type: undefined,
  c_desc: undefined,
});

const md5ByIp = v.nullish(v.record(v.string(), v.nullish(v.string(), '')));
// Nacos 1 and 2 spell the first one so.
const listenersSchema = v.object({ lisentersGroupkeyStatus: md5ByIp, listenersStatus: md5ByIp });

export class ConfigAdminApi implements ConfigAdminTransport {
  constructor(
    private readonly api: AdminApi,
    private readonly config: ConfigTransport,
  ) {}

  async listNamespaces(): Promise<NamespaceSummary[]> {
    const reply = await this.api.send({
      operation: 'admin.listNamespaces',
      purpose: 'list the namespaces',
      module: 'config',
      v1: { path: '/console/namespaces' },
      v3: { path: '/core/namespace/list' },
    });
    return parseReply(namespacesSchema, reply).map(({ namespace, namespaceShowName, configCount }) => {
      const id = normalizeNamespace(namespace);
      return { id, name: namespaceShowName ?? id, documentCount: configCount };
    });
  }

  async createNamespace(id: string, name: string): Promise<void> {
    const names = { namespaceName: name, namespaceDesc: name };
    const { body } = await this.api.send({
      operation: 'admin.createNamespace',
      purpose: 'create a namespace',
      module: 'config',
      v1: { method: 'POST', path: '/console/namespaces', query: { customNamespaceId: id, ...names } },
      v3: { method: 'POST', path: '/core/namespace', query: { namespaceId: id, ...names } },
    });
    if (body === true || body === 'true') return;
    throw new NacosError(
      'INVALID_ARGUMENT',
      `Nacos did not create the namespace ${id}: it exists, or a name is not valid.`,
    );
  }

  async listDocuments(scope: ListScope, page: PageRequest): Promise<Page<DocumentSummary>> {
    // A blurred search would take `_` in a name for any character.
    const query = { search: 'accurate', ...page };
    const key = { dataId: '', group: scope.group ?? '', namespace: scope.namespace };
    const request = requestFor(key, 'listDocuments', 'list documents', ['/cs/configs', '/cs/config/list'], query);
    const { total, items } = parseReply(summariesSchema, await this.api.send({ ...request, scope }));
    return {
      total,
      items: items.map(({ dataId, group, groupName, type = 'text', md5, content = '' }) => ({
        dataId,
        group: group ?? groupName ?? '',
        namespace: scope.namespace,
        type,
        md5: md5 ?? md5Of(content),
      })),
    };
  }

  async readDocument(key: DocumentKey): Promise<FullDocument | undefined> {
    const request = requestFor(key, 'readDocument', 'read a document', ['/cs/configs', '/cs/config'], { show: 'all' });
    const reply = await this.api.send({ ...request, saysAbsent });
    if (reply.body === undefined) return undefined;
    // A server that does not know `show` sends the bare content, with its MD5 in a header.
    const isBare = reply.headers['content-md5'] !== undefined;
    const { type, attributes } = (!isBare && detailsIn(reply.body)) || {};
    const stored = isBare ? await this.config.read(key) : await this.storedIn(reply, key);
    if (!stored) return undefined;
    const { content, md5, encryptedDataKey } = stored;
    const description = attributes?.desc;
    return { ...key, content, md5, encryptedDataKey, type: type ?? stored.type ?? 'text', description, attributes };
  }

  async listRevisions(key: DocumentKey, page: PageRequest): Promise<Page<Revision>> {
    const query = { search: 'accurate', ...page };
    const request = requestFor(key, 'history', 'read the history', ['/cs/history', '/cs/history/list'], query);
    const { total, items } = parseReply(pageSchema(revisionSchema), await this.api.send(request));
    return { total, items: items.map(toRevision) };
  }

  async readRevision(key: DocumentKey, nid: string): Promise<RevisionContent | undefined> {
    const request = requestFor(key, 'readRevision', 'read the history', ['/cs/history', '/cs/history'], { nid });
    const reply = await this.api.send({ ...request, saysAbsent });
    if (reply.body === undefined) return undefined;
    const row = parseReply(revisionContentSchema, reply);
    const { type, c_desc: description } = v.parse(extInfoSchema, parseObject(row.extInfo ?? ''));
    const encryptedDataKey = row.encryptedDataKey ?? undefined;
    return { ...toRevision(row), content: row.content, type, description, encryptedDataKey };
  }

  async listListeners(key: DocumentKey): Promise<DocumentListener[]> {
    const request = requestFor(key, 'listeners', 'list the listeners', ['/cs/configs/listener', '/cs/config/listener']);
    const reply = parseReply(listenersSchema, await this.api.send(request));
    return Object.entries(reply.listenersStatus ?? reply.lisentersGroupkeyStatus ?? {}).map(([ip, md5]) => ({
      ip,
      md5,
    }));
  }

  /** A server with an encryption plugin decrypts for its admin API. A client's read gives the text as it is stored. */
  private storedIn(reply: AdminReply, key: DocumentKey): ReturnType<ConfigTransport['read']> {
    const stored = parseReply(documentSchema, reply);
    const isDecrypted = key.dataId.startsWith('cipher-') && md5Of(stored.content) !== stored.md5;
    return isDecrypted ? this.config.read(key) : Promise.resolve(stored);
  }
}

function requestFor(
  { dataId, group, namespace }: DocumentKey,
  operation: string,
  purpose: string,
  [v1Path, v3Path]: readonly [string, string],
  query?: Params,
): AdminRequest {
  return {
    operation: `admin.${operation}`,
    purpose,
    module: 'config',
    scope: { namespace, group },
    v1: { path: v1Path, query: { dataId, group, tenant: tenantOf(namespace), ...query } },
    v3: { path: v3Path, query: { dataId, groupName: group, namespaceId: namespace, ...query } },
  };
}

function saysAbsent({ status, text }: HttpReply): boolean {
  return parseObject(text)?.code === V3_NOT_FOUND || (status === 404 && text.includes('config data not exist'));
}

function toRevision(row: v.InferOutput<typeof revisionSchema>): Revision {
  return {
    id: String(row.id),
    action: ACTIONS[row.opType],
    at: new Date(row.lastModifiedTime ?? row.modifyTime ?? 0),
    username: row.srcUser,
    ip: row.srcIp,
    isGray: row.publishType === 'gray',
  };
}
