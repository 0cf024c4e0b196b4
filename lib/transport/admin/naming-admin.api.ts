import * as v from 'valibot';
import { NacosError } from '../../common/nacos.error.js';
import type { Page, PageRequest } from '../../common/paging.js';
import type {
  ListScope,
  NamespacedService,
  NamingAdminTransport,
  ServiceSubscriber,
  ServiceSummary,
} from '../protocol/admin.js';
import {
  authorityOf,
  type Instance,
  isWireInstance,
  serviceId,
  toInstance,
  type WireInstance,
} from '../protocol/instance.js';
import { type AdminRequest, type AdminSender, parseAdminReply, parsePage } from '../open-api/admin-request.js';
import type { Params } from '../open-api/http-client.js';
import { clusterListSchema, readServicePage } from '../open-api/naming.api.js';
import { optionalText, validEntries } from '../protocol/replies.js';

const PATHS = {
  service: { v1: '/ns/catalog/service', v3: '/ns/service' },
  instances: { v1: '/ns/catalog/instances', v3: '/ns/instance/list' },
  edit: { v1: '/ns/instance', v3: '/ns/instance/partial' },
  subscribers: { v1: '/ns/service/subscribers', v3: '/ns/service/subscribers' },
};

/** The status differs by version: 500, 404 or 400. */
const NOT_FOUND =
  /(?:service|cluster) \S* ?is not found!|(?:service|instance) not found|no matched ip found|no ips found/;

const clustersSchema = v.object({
  clusters: v.nullish(clusterListSchema, []),
  clusterMap: v.nullish(v.record(v.string(), v.unknown()), {}),
});

const instanceSchema = v.pipe(v.custom<WireInstance>(isWireInstance), v.transform(toInstance));
const subscriberSchema = v.object({ ip: v.string(), app: optionalText, appName: optionalText });

export class NamingAdminApi implements NamingAdminTransport {
  constructor(private readonly send: AdminSender) {}

  listServices(scope: ListScope, page: PageRequest): Promise<Page<ServiceSummary>> {
    return readServicePage((request) => this.send('listServices', request), scope, page);
  }

  async listClusters(service: NamespacedService): Promise<string[]> {
    const reply = await this.send('listClusters', buildServiceRequest(service, PATHS.service));
    if (reply.body === undefined) return [];
    const { clusters, clusterMap } = parseAdminReply(clustersSchema, reply.body);
    return [...clusters.map(({ name }) => name), ...Object.keys(clusterMap)];
  }

  async listInstances(service: NamespacedService, clusterName: string, page: PageRequest): Promise<Page<Instance>> {
    const reply = await this.send(
      'listInstances',
      buildServiceRequest(service, PATHS.instances, { clusterName, ...page }),
    );
    if (reply.body === undefined) return { total: 0, items: [] };
    if (!Array.isArray(reply.body)) return parsePage(instanceSchema, reply, 'list');
    // Nacos 3 sends them all at once.
    const items = parseAdminReply(validEntries(instanceSchema), reply.body);
    return { total: items.length, items };
  }

  /** A partial update. A full one would turn all of the app's own metadata into an override that outlasts a deploy. */
  async updateInstance(service: NamespacedService, instance: Instance, withMetadata: boolean): Promise<void> {
    const { ip, port, clusterName, ephemeral, weight, enabled } = instance;
    const metadata = withMetadata ? JSON.stringify(instance.metadata) : undefined;
    const query = { ip, port, clusterName, ephemeral, weight, enabled, metadata };
    const { v1, v3, ...request } = buildServiceRequest(service, PATHS.edit, query);
    const { body } = await this.send('editInstance', {
      ...request,
      v1: { ...v1, method: 'PATCH' },
      v3: { ...v3, method: 'PUT' },
    });
    if (body !== undefined) return;
    throw new NacosError(
      'NO_INSTANCE',
      `The instance ${authorityOf(instance)} left ${service.name} before it was edited.`,
    );
  }

  async listSubscribers(service: NamespacedService, page: PageRequest): Promise<Page<ServiceSubscriber>> {
    const reply = await this.send('subscribers', buildServiceRequest(service, PATHS.subscribers, { ...page }));
    if (reply.body === undefined) return { total: 0, items: [] };
    const { items, ...counts } = parsePage(subscriberSchema, reply, 'subscribers');
    return {
      ...counts,
      items: items.map(({ ip, app, appName = app }) => ({ ip, appName: appName === 'unknown' ? undefined : appName })),
    };
  }
}

function buildServiceRequest(
  service: NamespacedService,
  paths: { v1: string; v3: string },
  params?: Params,
): AdminRequest {
  const query = { namespaceId: service.namespace, groupName: service.group, ...params };
  return {
    module: 'naming',
    scope: service,
    saysAbsent: ({ text }) => NOT_FOUND.test(text),
    v1: { path: paths.v1, query: { ...query, serviceName: serviceId(service) } },
    v3: { path: paths.v3, query: { ...query, serviceName: service.name } },
  };
}
