import type { PageRequest } from '../../../lib/common/paging.js';
import { slicePage } from '../../memory/slice-page.js';
import { md5Of, type DocumentKey } from '../../../lib/transport/protocol/document.js';
import { toGrayName } from '../../../lib/transport/protocol/gray.js';
import {
  DEFAULT_NAMESPACE,
  matchesPattern,
  normalizeNamespace,
  tenantOf,
} from '../../../lib/transport/protocol/names.js';
import type { HistoryEntry } from '../../memory/history.js';
import { Refusal } from '../../memory/refusal.js';
import type { ServerState } from '../server-state.js';
import { authorizeDocument, type RouteRequest, type RouteReply, type Routes, authorizeService } from './exchange.js';

const OPERATION_TYPES = { created: 'I', updated: 'U', deleted: 'D' };

function readPageRequest(request: RouteRequest): PageRequest {
  return { pageNo: Math.max(1, request.number('pageNo', 1)), pageSize: Math.max(1, request.number('pageSize', 100)) };
}

function takePage<T>(items: readonly T[], request: RouteRequest): readonly T[] {
  return slicePage(items, readPageRequest(request)).items;
}

/** How v1 sends a page of documents or of history, and v3 every page. */
export function toWirePage(request: RouteRequest, totalCount: number, pageItems: unknown): object {
  const { pageNo, pageSize } = readPageRequest(request);
  return { totalCount, pageNumber: pageNo, pagesAvailable: Math.ceil(totalCount / pageSize), pageItems };
}

function replyWithPage<T>(items: readonly T[], request: RouteRequest, toWire: (item: T) => object): RouteReply {
  return { body: toWirePage(request, items.length, takePage(items, request).map(toWire)) };
}

function toWireKey({ dataId, group, namespace }: DocumentKey): object {
  return { dataId, group, tenant: tenantOf(namespace) };
}

/** As on Nacos, a row describes what the change replaced. Only that of a creation describes the new text. */
function toHistoryRow(
  { id, key, action, at, author, variant, before, after }: HistoryEntry,
  withContent: boolean,
): object {
  const { content, type, description, tags, appName = '', encryptedDataKey = '' } = (before ?? after)!;
  return {
    id: String(id),
    ...toWireKey(key),
    ...(withContent && { content, md5: md5Of(content), encryptedDataKey }),
    srcIp: author.ip ?? null,
    srcUser: author.username ?? null,
    opType: OPERATION_TYPES[action].padEnd(10),
    appName,
    publishType: variant ? 'gray' : 'formal',
    grayName: variant ? toGrayName(variant) : '',
    extInfo: JSON.stringify({ type, config_tags: tags, c_desc: description }),
    lastModifiedTime: new Date(at).toISOString().replace('Z', '+00:00'),
  };
}

/** `GET /v1/cs/configs?show=all`. Nacos answers an empty 200 for a document that does not exist. */
export function showDocument(state: ServerState, request: RouteRequest): RouteReply {
  const document = state.documents.get(authorizeDocument(state, request, 'r'));
  if (!document) return { body: '' };
  const { key, content, md5, type, description = null, encryptedDataKey = '', lastModified } = document;
  const attributes = { type, desc: description, configTags: document.tags ?? null, appName: document.appName ?? '' };
  return {
    body: { ...toWireKey(key), content, md5, ...attributes, encryptedDataKey, modifyTime: lastModified },
  };
}

/** The `data` of `GET /v1/cs/configs?beta=true`. */
export function showBeta(state: ServerState, request: RouteRequest): Record<string, unknown> | null {
  const beta = state.documents.gray.get(authorizeDocument(state, request, 'r'), 'beta');
  if (!beta) return null;
  const { key, content, md5, encryptedDataKey = '' } = beta.body;
  return { ...toWireKey(key), content, md5, encryptedDataKey, betaIps: beta.rule.betaIps?.join() };
}

/** `GET /v1/cs/configs?search=accurate`, or `search=blur` with `*` in the names. A blank name matches all. */
export function searchDocuments({ accounts, documents }: ServerState, request: RouteRequest): RouteReply {
  const [namespace, group] = [normalizeNamespace(request.optional('tenant')), request.optional('group')];
  accounts.authorize(request.credentials, { action: 'r', namespace, group });
  const [dataId, isBlur] = [request.optional('dataId'), request.optional('search') === 'blur'];
  const matches = (name: string, wanted = name): boolean => (isBlur ? matchesPattern(name, wanted) : name === wanted);
  const found = documents.list(namespace).filter(({ key }) => matches(key.group, group) && matches(key.dataId, dataId));
  return replyWithPage(found, request, ({ key, content, type }) => ({ ...toWireKey(key), content, md5: null, type }));
}

/** What operators ask of config: namespaces, history and listeners. */
export function configAdminRoutes(state: ServerState): Routes {
  const { accounts, documents } = state;
  return {
    'GET /v1/console/namespaces': () => {
      const data = state.listNamespaces().map(({ id, name, documentCount }) => ({
        namespace: tenantOf(id),
        namespaceShowName: name,
        namespaceDesc: null,
        quota: 200,
        configCount: documentCount,
        type: id === DEFAULT_NAMESPACE ? 0 : 2,
      }));
      return { body: { code: 200, message: null, data } };
    },

    'POST /v1/console/namespaces': (request) => {
      accounts.authorize(request.credentials, { action: 'w', namespace: '*' });
      const isNew = state.createNamespace(request.required('customNamespaceId'), request.optional('namespaceName'));
      return { body: String(isNew) };
    },

    'GET /v1/cs/history': (request) => {
      const key = authorizeDocument(state, request, 'r');
      if (request.optional('search'))
        return replyWithPage(documents.history.listWithVariants(key), request, (one) => toHistoryRow(one, false));
      const revision = documents.history.get(key, request.number('nid'));
      return { body: revision ? toHistoryRow(revision, true) : '' };
    },

    'GET /v1/cs/configs/listener': (request) => {
      const listeners = documents.listListeners(authorizeDocument(state, request, 'r'));
      // The typo in this name is that of Nacos.
      const lisentersGroupkeyStatus = Object.fromEntries(listeners.map(({ ip, md5 }) => [ip, md5]));
      return { body: { collectStatus: 200, lisentersGroupkeyStatus } };
    },
  };
}

/** What operators ask of naming. Unlike a client's lookup, it shows the instances that are offline. */
export function namingAdminRoutes(state: ServerState): Routes {
  const { accounts, registry } = state;

  return {
    'GET /v1/ns/catalog/services': (request) => {
      const namespace = normalizeNamespace(request.optional('namespaceId'));
      accounts.authorize(request.credentials, { action: 'r', namespace, group: request.optional('groupName') });
      const [name = '', group = ''] = [request.optional('serviceNameParam'), request.optional('groupNameParam')];
      const allowedGroup = request.optional('groupName');
      const refs = registry
        .refs()
        .filter((ref) => ref.namespace === namespace && ref.group === (allowedGroup ?? ref.group))
        .filter((ref) => ref.name.includes(name) && ref.group.includes(group));
      const serviceList = takePage(refs, request).map((ref) => {
        const instances = registry.instances(ref);
        return {
          name: ref.name,
          groupName: ref.group,
          clusterCount: new Set(instances.map(({ clusterName }) => clusterName)).size,
          ipCount: instances.length,
          healthyInstanceCount: instances.filter(({ healthy }) => healthy).length,
          triggerFlag: 'false',
        };
      });
      return { body: { count: refs.length, serviceList } };
    },

    'GET /v1/ns/catalog/service': (request) => {
      const ref = authorizeService(state, request, 'r');
      if (!registry.has(ref)) throw new Refusal(404, `service ${ref.group}@@${ref.name} is not found!`);
      const names = new Set(registry.instances(ref).map(({ clusterName }) => clusterName));
      const service = { name: ref.name, groupName: ref.group, protectThreshold: 0, metadata: {} };
      return { body: { service, clusters: Array.from(names, (name) => ({ name, metadata: {} })) } };
    },

    'GET /v1/ns/catalog/instances': (request) => {
      const cluster = request.required('clusterName');
      const instances = registry
        .instances(authorizeService(state, request, 'r'))
        .filter(({ clusterName }) => clusterName === cluster);
      if (instances.length === 0) throw new Refusal(404, `cluster ${cluster} is not found!`);
      return { body: { list: takePage(instances, request), count: instances.length } };
    },

    'GET /v1/ns/service/subscribers': (request) => {
      const all = registry.listSubscribers(authorizeService(state, request, 'r'));
      const subscribers = takePage(all, request).map(({ ip, appName = 'unknown' }) => ({
        addrStr: ip,
        ip,
        port: 0,
        app: appName,
      }));
      return { body: { subscribers, count: all.length } };
    },
  };
}
