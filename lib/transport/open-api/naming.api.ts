// The naming routes of the HTTP API, in the generation that the node has.
import * as v from 'valibot';
import { parseObject } from '../../common/json.js';
import { hasCode } from '../../common/nacos.error.js';
import { type Page, type PageRequest, readAllPages, SINGLE_PAGE } from '../../common/paging.js';
import { signNamingOverHttp } from '../auth/signing.js';
import type { ListScope, ServiceSummary } from '../protocol/admin.js';
import { type Instance, parseInstances, type ServiceKey, serviceId } from '../protocol/instance.js';
import { parseReply, serviceNameList, validEntries } from '../protocol/replies.js';
import { type AdminSender, parsePage, sendAdmin } from './admin-request.js';
import type { HttpReply, Params } from './http-client.js';
import { type ApiRequest, type NodeClient, openEnvelope } from './node-client.js';

const INSTANCE_PATHS = { v1: '/v1/ns/instance', v3: '/v3/client/ns/instance' };
const UNKNOWN_INSTANCE = { v1: 20_404, v3: 21_003 };
/** With no `clusterName`, the v3 API lists only the cluster `DEFAULT`. It reads this as an empty list, which means all. */
const ALL_CLUSTERS = ',';

const serviceNamesSchema = v.object({ count: v.number(), doms: serviceNameList });
export const clusterListSchema = validEntries(v.object({ name: v.string() }));
const serviceSchema = v.object({
  name: v.string(),
  groupName: v.string(),
  ipCount: v.number(),
  healthyInstanceCount: v.number(),
});

export async function writeInstance(
  node: NodeClient,
  verb: 'register' | 'deregister',
  service: ServiceKey,
  instance: Instance,
): Promise<void> {
  const { clientApi } = node.session.facts;
  const { weight, enabled, healthy, metadata } = instance;
  const path = INSTANCE_PATHS[clientApi];
  const query = identify(instance);
  const form = { ...query, weight, enabled, healthy, metadata: JSON.stringify(metadata) };
  const request: ApiRequest = verb === 'register' ? { method: 'POST', path, form } : { method: 'DELETE', path, query };
  const reply = await send(node, service, request);
  if (clientApi === 'v3') openEnvelope(reply);
}

/** `known` is `false` if the server has forgotten the instance. */
export async function sendBeat(
  node: NodeClient,
  service: ServiceKey,
  instance: Instance,
): Promise<{ known: boolean; intervalMs?: number }> {
  const query = identify(instance);
  if (node.session.facts.clientApi === 'v3') {
    const reply = await send(node, service, {
      method: 'POST',
      path: INSTANCE_PATHS.v3,
      form: { ...query, heartBeat: true },
    });
    return { known: openEnvelope(reply, UNKNOWN_INSTANCE.v3) !== undefined };
  }
  const { ip, port, clusterName: cluster, weight, metadata } = instance;
  // A full beat brings a forgotten instance back, but enabled. A light one brings back nothing, or on r-nacos an
  // instance with no metadata. So only a disabled instance beats lightly.
  const full = { serviceName: serviceId(service), ip, port, cluster, weight, metadata };
  const form = { beat: instance.enabled ? JSON.stringify(full) : undefined };
  const { text } = await send(node, service, { method: 'PUT', path: `${INSTANCE_PATHS.v1}/beat`, query, form });
  const { code, clientBeatInterval: interval } = parseObject(text) ?? {};
  return { known: code !== UNKNOWN_INSTANCE.v1, intervalMs: typeof interval === 'number' ? interval : undefined };
}

export async function listInstances(node: NodeClient, service: ServiceKey): Promise<Instance[]> {
  const { clientApi } = node.session.facts;
  const query = clientApi === 'v3' ? { clusterName: ALL_CLUSTERS } : { healthyOnly: false };
  const reply = await send(node, service, { method: 'GET', path: `${INSTANCE_PATHS[clientApi]}/list`, query });
  return parseInstances(clientApi === 'v3' ? openEnvelope(reply) : parseObject(reply.text)?.hosts);
}

export async function listServiceNames(node: NodeClient, groupName: string): Promise<string[]> {
  if (node.session.facts.clientApi === 'v1') {
    const { text } = await send(node, undefined, {
      method: 'GET',
      path: '/v1/ns/service/list',
      query: { groupName, ...SINGLE_PAGE },
    });
    return parseReply(serviceNamesSchema, parseObject(text)).doms;
  }
  // Only the admin API of Nacos 3 lists services, and it also gives those of other groups.
  const scope = { namespace: node.settings.namingNamespace, group: groupName };
  const sendToNode: AdminSender = (...request) => sendAdmin(node, ...request);
  const all = await readAllPages((each) => readServicePage(sendToNode, scope, each), serviceId);
  return all.filter(({ group }) => group === groupName).map(({ name }) => name);
}

/** The server matches any part of a group's name, so the page may also have services of other groups. */
export async function readServicePage(
  sendRequest: AdminSender,
  { namespace, group }: ListScope,
  page: PageRequest,
): Promise<Page<ServiceSummary>> {
  // The permission is checked against `groupName`, and the list is filtered by `groupNameParam`.
  const reply = await sendRequest('listServices', { namespace, group }, { groupNameParam: group, ...page });
  const { items, ...counts } = parsePage(serviceSchema, reply, 'serviceList');
  const summaries = items.map(({ name, groupName, ipCount: instanceCount, healthyInstanceCount: healthyCount }) => {
    return { name, group: groupName, namespace, instanceCount, healthyCount };
  });
  return { ...counts, items: summaries };
}

/** Nacos 1.x needs the cluster to remove an instance. Later versions do not, and may not have this route. */
export async function listClusters(node: NodeClient, service: ServiceKey): Promise<string[]> {
  if (node.session.facts.clientApi === 'v3') return [];
  try {
    const { text } = await send(node, service, { method: 'GET', path: '/v1/ns/service' });
    return parseReply(clusterListSchema, parseObject(text)?.clusters).map(({ name }) => name);
  } catch (error) {
    if (hasCode(error, 'UNAVAILABLE', 'CLOSED')) throw error;
    return [];
  }
}

function send(node: NodeClient, service: ServiceKey | undefined, request: ApiRequest): Promise<HttpReply> {
  const { appName: app, namingNamespace } = node.settings;
  const namespaceId = service?.namespace ?? namingNamespace;
  const serviceName = service && (node.session.facts.clientApi === 'v3' ? service.name : serviceId(service));
  const signature = signNamingOverHttp(node.credentials, service);
  return node.send({
    ...request,
    query: { namespaceId, groupName: service?.group, serviceName, app, ...signature.query, ...request.query },
    headers: { 'Request-Module': 'Naming', ...signature.headers },
  });
}

function identify({ ip, port, clusterName, ephemeral }: Instance): Params {
  return { ip, port, clusterName, ephemeral };
}
