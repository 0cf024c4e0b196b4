import * as v from 'valibot';
import { quote } from '../common/log.js';
import { NacosError } from '../common/nacos.error.js';
import { checkInput, flag, port, section, text } from '../common/option-schemas.js';
import { pagesOf, readAllPages } from '../common/paging.js';
import { sortedBy } from '../common/sorted-by.js';
import { weightSchema } from '../discovery/instance-rules.js';
import type { ServiceSubscriber, ServiceSummary } from '../transport/protocol/admin.js';
import {
  authorityOf,
  hostOf,
  type Instance,
  instanceId,
  parseServiceId,
  serviceId,
} from '../transport/protocol/instance.js';
import { checkName } from '../transport/protocol/names.js';
import type { NamespacedService, NamingAdminTransport } from '../transport/admin/admin-transport.js';
import type { AdminScope, InstanceEdit } from './admin.types.js';
import { listScopeOf } from './document-admin.js';
import { waitUntilShown } from './until-shown.js';

const editSchema = section({
  namespace: v.optional(v.string('must be text')),
  group: v.optional(text),
  ip: text,
  port,
  clusterName: v.optional(text),
  weight: v.optional(weightSchema),
  enabled: v.optional(flag),
  metadata: v.optional(v.record(v.string(), v.string('must be text'), 'must be an object')),
});

export class ServiceAdmin {
  constructor(
    private readonly transport: NamingAdminTransport,
    private readonly defaults: Required<AdminScope>,
    private readonly signal: AbortSignal,
  ) {}

  async list(given: AdminScope): Promise<ServiceSummary[]> {
    const scope = listScopeOf(given, this.defaults.namespace);
    const all = await readAllPages((page) => this.transport.listServices(scope, page), serviceId);
    return sortedBy(
      all.filter(({ group }) => group === (scope.group ?? group)),
      serviceId,
    );
  }

  async instances(id: string, scope: AdminScope): Promise<Instance[]> {
    const service = this.serviceOf(id, scope);
    const lists: Instance[][] = [];
    for (const cluster of await this.transport.listClusters(service)) {
      lists.push(await readAllPages((page) => this.transport.listInstances(service, cluster, page), instanceId));
    }
    return sortedBy(lists.flat(), instanceId);
  }

  async subscribers(id: string, scope: AdminScope): Promise<ServiceSubscriber[]> {
    const service = this.serviceOf(id, scope);
    const all: ServiceSubscriber[] = [];
    // Two copies of an app on one host look the same, so equal entries are all kept.
    for await (const { items } of pagesOf((page) => this.transport.listSubscribers(service, page))) all.push(...items);
    return sortedBy(all, ({ appName = '', ip }) => `${appName} ${ip}`);
  }

  async edit(id: string, given: InstanceEdit): Promise<Instance[]> {
    const edit = checkInput(editSchema, given, "The edit's");
    if ((edit.weight ?? edit.enabled ?? edit.metadata) === undefined) {
      throw new NacosError('INVALID_ARGUMENT', 'The edit must have weight, enabled or metadata.');
    }
    const service = this.serviceOf(id, edit);
    const find = async (): Promise<Instance[]> =>
      (await this.instances(id, edit)).filter(
        (one) =>
          hostOf(one) === hostOf(edit) &&
          one.port === edit.port &&
          one.clusterName === (edit.clusterName ?? one.clusterName),
      );
    const edited = (await find()).map((instance) => withEdit(instance, edit));
    if (edited.length === 0) {
      const where = `${quote(authorityOf(edit))} in group ${service.group}, namespace ${service.namespace}`;
      throw new NacosError('NO_INSTANCE', `The service ${quote(service.name)} has no instance at ${where}.`);
    }
    for (const instance of edited) await this.transport.updateInstance(service, instance, edit.metadata !== undefined);

    // An edit sends the weight and `enabled` together. One that follows at once must not read, and restore, the old values.
    const hasEdit = (one: Instance): boolean => JSON.stringify(one) === JSON.stringify(withEdit(one, edit));
    await waitUntilShown(async () => (await find()).every(hasEdit), this.signal);
    return edited;
  }

  private serviceOf(id: string, scope: AdminScope): NamespacedService {
    const { namespace, group: givenGroup = this.defaults.group } = listScopeOf(scope, this.defaults.namespace);
    const { name, group } = parseServiceId(String(id), givenGroup);
    return { namespace, group: checkName('group', group), name: checkName('service', name) };
  }
}

function withEdit(instance: Instance, edit: InstanceEdit): Instance {
  const { weight = instance.weight, enabled = instance.enabled } = edit;
  return Object.freeze({ ...instance, weight, enabled, metadata: { ...instance.metadata, ...edit.metadata } });
}
