import * as v from 'valibot';
import type { ServiceSubscriber, ServiceSummary } from '../../protocol/admin.js';
import { type Instance, serviceId, toInstance } from '../../protocol/instance.js';
import type { WireInstance } from '../../protocol/messages.js';
import type { HttpReply, Params } from '../open-api/http-client.js';
import { type AdminApi, type AdminRequest, optionalText, pageSchema, parseReply } from './admin-api.js';
import type { ListScope, NamespacedService, NamingAdminTransport, Page, PageRequest } from './admin-transport.js';

/** Nacos 3 has one shape for every page. Nacos 1 and 2 have a `count`, and a field of its own for each list. */
function pageIn<T>(field: string, item: v.GenericSchema<unknown, T>): v.GenericSchema<unknown, Page<T>> {
  return v.pipe(
    v.record(v.string(), v.unknown()),
    v.transform((body): unknown => (field in body ? { totalCount: body.count, pageItems: body[field] } : body)),
    pageSchema(item),
  );
}

const servicesSchema = pageIn(
  'serviceList',
  v.object({ name: v.string(), groupName: v.string(), ipCount: v.number(), healthyInstanceCount: v.number() }),
);

const clustersSchema = v.object({
  clusters: v.nullish(v.array(v.object({ name: v.string() })), []),
  clusterMap: v.nullish(v.record(v.string(), v.unknown()), {}),
});

const instanceSchema = v.pipe(
  v.looseObject({ ip: v.string(), port: v.number() }),
  v.transform((wire) => toInstance(wire as WireInstance)),
);

const subscribersSchema = pageIn('subscribers', v.object({ ip: v.string(), app: optionalText, appName: optionalText }));

export class NamingAdminApi implements NamingAdminTransport {
  constructor(private readonly api: AdminApi) {}

  async listServices(scope: ListScope, page: PageRequest): Promise<Page<ServiceSummary>> {
    const { namespace, group } = scope;
    // The permission is checked against `groupName`, and the list is filtered by `groupNameParam`.
    const query = { namespaceId: namespace, groupName: group, groupNameParam: group, ...page };
    const reply = await this.api.send({
      operation: 'admin.listServices',
      purpose: 'list services',
      module: 'naming',
      scope,
      v1: { path: '/ns/catalog/services', query },
      v3: { path: '/ns/service/list', query },
    });
    const { total, items } = parseReply(servicesSchema, reply);
    return {
      total,
      items: items.map(({ name, groupName, ipCount, healthyInstanceCount }) => ({
        name,
        group: groupName,
        namespace,
        instanceCount: ipCount,
        healthyCount: healthyInstanceCount,
      })),
    };
  }

  async listClusters(service: NamespacedService): Promise<string[]> {
    const request = requestFor(service, 'listClusters', 'list instances', ['/ns/catalog/service', '/ns/service']);
    const reply = await this.api.send({ ...request, saysAbsent });
    if (reply.body === undefined) return [];
    const { clusters, clusterMap } = parseReply(clustersSchema, reply);
    return [...clusters.map(({ name }) => name), ...Object.keys(clusterMap)];
  }

  async listInstances(service: NamespacedService, clusterName: string, page: PageRequest): Promise<Page<Instance>> {
    const paths = ['/ns/catalog/instances', '/ns/instance/list'] as const;
    const request = requestFor(service, 'listInstances', 'list instances', paths, { clusterName, ...page });
    const reply = await this.api.send({ ...request, saysAbsent });
    if (reply.body === undefined) return { total: 0, items: [] };
    if (!Array.isArray(reply.body)) return parseReply(pageIn('list', instanceSchema), reply);
    // Nacos 3 sends them all at once.
    const items = parseReply(v.array(instanceSchema), reply);
    return { total: items.length, items };
  }

  /** A partial update. A full one would turn all of the app's own metadata into an override that outlasts a deploy. */
  async updateInstance(service: NamespacedService, instance: Instance, withMetadata: boolean): Promise<void> {
    const { ip, port, clusterName, ephemeral, weight, enabled } = instance;
    const metadata = withMetadata ? JSON.stringify(instance.metadata) : undefined;
    const query = { ip, port, clusterName, ephemeral, weight, enabled, metadata };
    const request = requestFor(
      service,
      'editInstance',
      'edit an instance',
      ['/ns/instance', '/ns/instance/partial'],
      query,
    );
    await this.api.send({ ...request, v1: { ...request.v1, method: 'PATCH' }, v3: { ...request.v3, method: 'PUT' } });
  }

  async listSubscribers(service: NamespacedService, page: PageRequest): Promise<Page<ServiceSubscriber>> {
    const path = '/ns/service/subscribers';
    const request = requestFor(service, 'subscribers', 'list subscribers', [path, path], { ...page });
    const { total, items } = parseReply(subscribersSchema, await this.api.send(request));
    return {
      total,
      items: items.map(({ ip, app, appName = app }) => ({ ip, appName: appName === 'unknown' ? undefined : appName })),
    };
  }
}

function requestFor(
  service: NamespacedService,
  operation: string,
  purpose: string,
  [v1Path, v3Path]: readonly [string, string],
  params?: Params,
): AdminRequest {
  const query = { namespaceId: service.namespace, groupName: service.group, ...params };
  return {
    operation: `admin.${operation}`,
    purpose,
    module: 'naming',
    scope: service,
    v1: { path: v1Path, query: { ...query, serviceName: serviceId(service) } },
    v3: { path: v3Path, query: { ...query, serviceName: service.name } },
  };
}

/** The status differs by version: 500, 404 or 400. */
function saysAbsent({ text }: HttpReply): boolean {
  return /(?:service|cluster) \S* ?is not found!|service not found/.test(text);
}
