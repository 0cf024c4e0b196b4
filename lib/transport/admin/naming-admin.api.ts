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
import { authorityOf, type Instance, isWireInstance, toInstance, type WireInstance } from '../protocol/instance.js';
import { type AdminSender, parseAdminReply, parsePage } from '../open-api/admin-request.js';
import { clusterListSchema, readServicePage } from '../open-api/naming.api.js';
import { optionalText, validEntries } from '../protocol/replies.js';

const clustersSchema = v.object({
  clusters: v.nullish(clusterListSchema, []),
  clusterMap: v.nullish(v.record(v.string(), v.unknown()), {}),
});

const instanceSchema = v.pipe(v.custom<WireInstance>(isWireInstance), v.transform(toInstance));
const subscriberSchema = v.pipe(
  v.object({ ip: v.string(), app: optionalText, appName: optionalText }),
  v.transform(({ ip, app, appName = app }) => ({ ip, appName: appName === 'unknown' ? undefined : appName })),
);

export class NamingAdminApi implements NamingAdminTransport {
  constructor(private readonly send: AdminSender) {}

  listServices(scope: ListScope, page: PageRequest): Promise<Page<ServiceSummary>> {
    return readServicePage(this.send, scope, page);
  }

  async listClusters(service: NamespacedService): Promise<string[]> {
    const reply = await this.send('listClusters', service);
    if (reply === undefined) return [];
    const { clusters, clusterMap } = parseAdminReply(clustersSchema, reply);
    return [...clusters.map(({ name }) => name), ...Object.keys(clusterMap)];
  }

  async listInstances(service: NamespacedService, clusterName: string, page: PageRequest): Promise<Page<Instance>> {
    const reply = await this.send('listInstances', service, { clusterName, ...page });
    if (reply === undefined) return { total: 0, items: [] };
    if (!Array.isArray(reply)) return parsePage(instanceSchema, reply, 'list');
    // Nacos 3 sends them all at once.
    const items = parseAdminReply(validEntries(instanceSchema), reply);
    return { total: items.length, items };
  }

  /** A partial update. A full one would turn all of the app's own metadata into an override that outlasts a deploy. */
  async updateInstance(service: NamespacedService, instance: Instance, withMetadata: boolean): Promise<void> {
    const { ip, port, clusterName, ephemeral, weight, enabled } = instance;
    const metadata = withMetadata ? JSON.stringify(instance.metadata) : undefined;
    const query = { ip, port, clusterName, ephemeral, weight, enabled, metadata };
    const body = await this.send('editInstance', service, query);
    if (body !== undefined) return;
    throw new NacosError(
      'NO_INSTANCE',
      `The instance ${authorityOf(instance)} left ${service.name} before it was edited.`,
    );
  }

  async listSubscribers(service: NamespacedService, page: PageRequest): Promise<Page<ServiceSubscriber>> {
    const reply = await this.send('subscribers', service, { ...page });
    if (reply === undefined) return { total: 0, items: [] };
    return parsePage(subscriberSchema, reply, 'subscribers');
  }
}
