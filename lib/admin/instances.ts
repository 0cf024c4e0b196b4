import * as v from 'valibot';
import { quote } from '../common/log.js';
import { NacosError } from '../common/nacos.error.js';
import { checkInput, flag, port, section, text } from '../common/option-schemas.js';
import { readAllPages } from '../common/paging.js';
import { sortedBy } from '../common/sorted-by.js';
import { waitUntilShown } from '../common/waiting.js';
import { weightSchema } from '../discovery/instance-rules.js';
import type { NamespacedService, NamingAdminTransport } from '../transport/protocol/admin.js';
import { authorityOf, hostOf, type Instance, instanceId } from '../transport/protocol/instance.js';

const editSchema = section({
  /** Default: the client's. */
  namespace: v.optional(v.string('must be text')),
  /** Default: the client's. */
  group: v.optional(text),
  ip: text,
  port,
  /** Default: the instance at this address in each cluster. */
  clusterName: v.optional(text),
  weight: v.optional(weightSchema),
  /** `false` takes it offline: it stays registered, and clients no longer see it. */
  enabled: v.optional(flag),
  /** Only gives the result. */
  dryRun: v.optional(flag),
  /** Added to what it has. */
  metadata: v.optional(v.record(v.string(), v.string('must be text'), 'must be an object')),
});

export interface InstanceEdit extends v.InferInput<typeof editSchema> {}

export function checkEdit(given: InstanceEdit): InstanceEdit {
  const edit = checkInput(editSchema, given, "The edit's");
  if ((edit.weight ?? edit.enabled ?? edit.metadata) !== undefined) return edit;
  throw new NacosError('INVALID_ARGUMENT', 'The edit must have weight, enabled or metadata.');
}

export async function readInstances(api: NamingAdminTransport, service: NamespacedService): Promise<Instance[]> {
  const lists: Instance[][] = [];
  for (const cluster of await api.listClusters(service)) {
    lists.push(await readAllPages((page) => api.listInstances(service, cluster, page), instanceId));
  }
  return sortedBy(lists.flat(), instanceId);
}

export async function editInstances(
  api: NamingAdminTransport,
  service: NamespacedService,
  edit: InstanceEdit,
  signal: AbortSignal,
): Promise<Instance[]> {
  const isMeant = (one: Instance): boolean =>
    hostOf(one) === hostOf(edit) && one.port === edit.port && one.clusterName === (edit.clusterName ?? one.clusterName);
  const find = async (): Promise<Instance[]> => (await readInstances(api, service)).filter(isMeant);
  const edited = (await find()).map((instance) => withEdit(instance, edit));
  if (edited.length === 0) {
    const where = `${quote(authorityOf(edit))} in group ${service.group}, namespace ${service.namespace}`;
    throw new NacosError('NO_INSTANCE', `The service ${quote(service.name)} has no instance at ${where}.`);
  }
  if (edit.dryRun) return edited;
  for (const instance of edited) await api.updateInstance(service, instance, edit.metadata !== undefined);

  // An edit sends the weight and `enabled` together. One that follows at once must not read, and restore, the old values.
  const hasEdit = (one: Instance): boolean => JSON.stringify(one) === JSON.stringify(withEdit(one, edit));
  await waitUntilShown(async () => (await find()).every(hasEdit), signal);
  return edited;
}

function withEdit(instance: Instance, edit: InstanceEdit): Instance {
  const { weight = instance.weight, enabled = instance.enabled } = edit;
  return Object.freeze({ ...instance, weight, enabled, metadata: { ...instance.metadata, ...edit.metadata } });
}
