import * as v from 'valibot';
import { toInstance, type Instance, type WireInstance } from '../../../lib/transport/protocol/instance.js';
import { WireError } from '../../../lib/transport/protocol/messages.js';
import { checkRegistration, type CheckedParams } from '../../memory/checks.js';
import { badRequest, Refusal, runtimeRefusal } from '../../memory/refusal.js';
import { refId, type Registry, type ServiceRef } from '../../memory/registry.js';
import type { Cancel } from '../../memory/watchers.js';
import type { Access } from '../accounts.js';
import type { ServerState } from '../server-state.js';
import { textField, textMap, toServiceInfo } from '../wire.js';
import type { ClientConnection } from './client-connection.js';
import { handler, type RequestHandler } from './handler.js';

interface WireServiceKey {
  namespace: string;
  groupName: string;
  serviceName: string;
}

const serviceFields = { namespace: textField, groupName: textField, serviceName: textField };
const instanceSchema = v.object({
  ip: textField,
  port: v.nullish(v.number(), 0),
  weight: v.nullish(v.number()),
  healthy: v.nullish(v.boolean()),
  enabled: v.nullish(v.boolean()),
  clusterName: textField,
  metadata: textMap,
});
const instanceWrite = v.object({ ...serviceFields, type: textField, instance: instanceSchema });

/** Nacos supplies no defaults here: an empty namespace is not `public`. */
function toRef({ namespace, groupName, serviceName }: WireServiceKey): ServiceRef {
  for (const [label, value] of Object.entries({ serviceName, groupName })) {
    if (!value.trim()) throw new Refusal(WireError.failed, `Param '${label}' is illegal, ${label} is blank`);
  }
  return { namespace, group: groupName, name: serviceName };
}

function toCheckedParams(
  { namespace, groupName, serviceName }: WireServiceKey,
  instance?: WireInstance,
): CheckedParams {
  return { ...instance, clusters: instance?.clusterName, namespace, group: groupName, serviceName };
}

function accessTo(action: Access['action']): (request: WireServiceKey) => Access {
  return ({ namespace, groupName }) => ({ action, namespace, group: groupName });
}

function checkNamingClient({ id, module }: ClientConnection): void {
  if (module === 'naming' || module === 'ai') return;
  const message = `Client [${id}] connection already disconnect, can't register ephemeral instance.`;
  throw runtimeRefusal(WireError.noNamingClient, message);
}

export function fillSlot(registry: Registry, client: ClientConnection, ref: ServiceRef, instances: Instance[]): void {
  checkNamingClient(client);
  registry.fill(ref, client.id, instances);
  client.hold(`slot ${refId(ref)}`, () => () => registry.empty(ref, client.id));
}

/** Removes all of the client's instances of the service, whatever address the request names. */
export function emptySlot(client: ClientConnection, ref: ServiceRef): void {
  checkNamingClient(client);
  client.release(`slot ${refId(ref)}`);
}

function unsupported(type: string): Refusal {
  return badRequest(`Unsupported request type ${type}`);
}

/** Pushes the list at once, which the Java client needs to recover, and after every change. A retry sends the newest list. */
function pushLists(state: ServerState, client: ClientConnection, ref: ServiceRef, clusters: string): Cancel {
  let cancelPending: Cancel | undefined;
  let isDue = false;
  const pushAfter = (delayMs: number): void => {
    cancelPending?.();
    cancelPending = client.timers.after(delayMs, () => {
      isDue = false;
      const body = { serviceInfo: toServiceInfo(state, ref, clusters) };
      cancelPending = client.push('NotifySubscriberRequest', body, () => pushAfter(state.settings.timings.pushRetryMs));
    });
  };
  const onChange = (): void => {
    if (!isDue) pushAfter(state.settings.pushDelayMs);
    isDue = true;
  };
  const unsubscribe = state.registry.subscribe(ref, onChange, client.info);
  onChange();
  return () => {
    unsubscribe();
    cancelPending?.();
  };
}

export function namingHandlers(state: ServerState): Record<string, RequestHandler> {
  const { registry, registrants } = state;

  return {
    InstanceRequest: handler({
      schema: instanceWrite,
      access: accessTo('w'),
      params: (request) => [toCheckedParams(request, request.instance)],
      handle({ type, instance, ...service }, client) {
        const ref = toRef(service);
        if (type === 'registerInstance') {
          fillSlot(registry, client, ref, [checkRegistration(toInstance(instance))]);
          registrants.note(ref, client.info);
        } else if (type === 'deregisterInstance') {
          emptySlot(client, ref);
        } else throw unsupported(type);
        return { type };
      },
    }),

    BatchInstanceRequest: handler({
      schema: v.object({ ...serviceFields, type: textField, instances: v.array(instanceSchema) }),
      access: accessTo('w'),
      params: (request) => [toCheckedParams(request), ...request.instances.map((one) => toCheckedParams(request, one))],
      handle({ type, instances, ...service }, client) {
        if (type !== 'batchRegisterInstance') throw unsupported(type);
        fillSlot(registry, client, toRef(service), instances.map(toInstance));
        registrants.note(toRef(service), client.info);
        return { type };
      },
    }),

    PersistentInstanceRequest: handler({
      schema: instanceWrite,
      access: accessTo('w'),
      params: (request) => [toCheckedParams(request, request.instance)],
      async handle({ type, instance, ...service }, client) {
        if (type === 'registerInstance') await registry.registerPersistent(toRef(service), toInstance(instance));
        else if (type === 'deregisterInstance') await registry.deregisterPersistent(toRef(service), instance);
        else throw unsupported(type);
        registrants.note(toRef(service), client.info);
        return { type };
      },
    }),

    SubscribeServiceRequest: handler({
      schema: v.object({ ...serviceFields, subscribe: v.nullish(v.boolean(), false), clusters: textField }),
      access: accessTo('r'),
      params: (request) => [{ ...toCheckedParams(request), clusters: request.clusters }],
      handle({ subscribe, clusters, ...service }, client) {
        const ref = toRef(service);
        checkNamingClient(client);
        // One subscription for each service: a second replaces the first and its cluster filter.
        const name = `subscription ${refId(ref)}`;
        client.release(name);
        if (subscribe) client.hold(name, () => pushLists(state, client, ref, clusters));
        return { message: 'success', serviceInfo: toServiceInfo(state, ref, clusters) };
      },
    }),

    ServiceQueryRequest: handler({
      schema: v.object({ ...serviceFields, cluster: textField, healthyOnly: v.nullish(v.boolean(), false) }),
      access: accessTo('r'),
      params: (request) => [{ ...toCheckedParams(request), clusters: request.cluster }],
      handle: (request) => ({
        serviceInfo: toServiceInfo(state, toRef(request), request.cluster, request.healthyOnly),
      }),
    }),

    ServiceListRequest: handler({
      schema: v.object({ ...serviceFields, pageNo: v.nullish(v.number(), 0), pageSize: v.nullish(v.number(), 0) }),
      failureFields: { count: 0 },
      access: accessTo('r'),
      params: (request) => [toCheckedParams(request)],
      handle({ namespace, groupName, pageNo, pageSize }) {
        const { count, names } = registry.page(namespace, groupName, pageNo, pageSize);
        return { count, serviceNames: names };
      },
    }),
  };
}
