import * as v from 'valibot';
import { parseObject } from '../../../lib/common/json.js';
import { md5Of } from '../../../lib/transport/protocol/document.js';
import { type Instance, instanceId } from '../../../lib/transport/protocol/instance.js';
import { checkParams, checkWeight } from '../../memory/checks.js';
import { CasRefusal } from '../../memory/documents.js';
import { badRequest } from '../../memory/refusal.js';
import { type EditedInstance, editWhole, type OperatorEdit, refId, type ServiceRef } from '../../memory/registry.js';
import type { Access } from '../accounts.js';
import type { RouteRequest } from '../http/exchange.js';
import type { NamingClient, ServerState } from '../server-state.js';
import { textMap } from '../wire.js';
import { checkAs, ConsoleRefusal } from './refusals.js';
import type { InstanceView, ServiceEntry, ServiceView } from './views.js';
import { type ConsoleRoutes, readNamespace } from './visitor.js';

interface KnownService {
  readonly ref: ServiceRef;
  readonly subscribers: Set<string>;
}

/** It has the services that apps ask for in vain too: such a name is often a typing mistake. */
function knownServices({ registry, pollers, registrants }: ServerState): KnownService[] {
  const services = new Map<string, KnownService>();
  const add = (ref: ServiceRef, clients: NamingClient[]): void => {
    const service = services.get(refId(ref)) ?? { ref, subscribers: new Set() };
    services.set(refId(ref), service);
    for (const client of clients) {
      // An app also subscribes to its own service, to see that it is listed. That is no dependency.
      const isOwn = client.appName === ref.name && registrants.has(ref, client);
      if (!isOwn) service.subscribers.add(client.appName ?? client.ip);
    }
  };
  for (const ref of registry.refs()) add(ref, []);
  for (const ref of registry.subscribedRefs()) add(ref, registry.listSubscribers(ref));
  for (const { ref, client } of pollers.list()) add(ref, [client]);
  return [...services.values()];
}

function computeStamp({ weight, enabled, metadata }: Instance): string {
  return md5Of(JSON.stringify([weight, enabled, metadata]));
}

function toInstanceView({ instance, registered = instance, edit = {} }: EditedInstance): InstanceView {
  return {
    ...instance,
    id: instanceId(instance),
    addedKeys: Object.keys(instance.metadata).filter((key) => !Object.hasOwn(registered.metadata, key)),
    isEdited: (edit.weight ?? edit.metadata ?? edit.healthy) !== undefined,
    stamp: computeStamp(instance),
  };
}

export function serviceRoutes(state: ServerState): ConsoleRoutes {
  const { accounts, registry, settings } = state;

  const authorizeService = (request: RouteRequest, action: Access['action']): ServiceRef => {
    const ref = { namespace: readNamespace(request), group: request.required('group'), name: request.required('name') };
    accounts.authorize(request.credentials, { action, ...ref });
    return ref;
  };

  const toEntry = ({ ref, subscribers }: KnownService): ServiceEntry => {
    const instances = registry.instances(ref);
    return {
      name: ref.name,
      group: ref.group,
      instanceCount: instances.length,
      availableCount: instances.filter(({ healthy, enabled, weight }) => healthy && enabled && weight > 0).length,
      subscribers: [...subscribers].sort(),
    };
  };

  const editing =
    (
      revise: (request: RouteRequest, instance: Instance, before: OperatorEdit) => OperatorEdit,
    ): ConsoleRoutes[string] =>
    async (request) => {
      const ref = authorizeService(request, 'w');
      const id = request.required('id');
      const instance = registry.instances(ref).find((one) => instanceId(one) === id);
      if (!instance) throw new ConsoleRefusal(404, 'instanceGone');
      await registry.edit(ref, id, (before) => revise(request, instance, before));
      return {};
    };

  return {
    'GET services': (request, visitor): ServiceEntry[] => {
      const namespace = readNamespace(request);
      return knownServices(state)
        .filter(({ ref }) => visitor.sees(ref, namespace))
        .map(toEntry);
    },

    'GET service': (request, visitor): ServiceView => {
      const ref = authorizeService(request, 'r');
      return { mayWrite: visitor.may('w', ref), instances: registry.instancesWithEdits(ref).map(toInstanceView) };
    },

    'POST switch-instance': editing((request, instance, before) => ({
      ...before,
      ...editWhole(instance, { enabled: request.flag('enabled', true) }),
    })),

    // It brings the whole metadata, as the dialog of the official console does.
    'POST edit-instance': editing((request, instance, before) => {
      const parsed = v.safeParse(textMap, parseObject(request.required('metadata')) ?? false);
      if (!parsed.success) throw badRequest('The metadata must be a JSON object of texts.');
      const edit = {
        weight: checkWeight(request.number('weight')),
        enabled: instance.enabled,
        metadata: parsed.output,
      };
      checkAs('metadataTooLong', () => checkParams(edit, settings));
      // If it already has these values, the page has sent the edit again after a lost reply.
      const acceptable = [request.optional('stamp'), computeStamp({ ...instance, ...edit })];
      if (!acceptable.includes(computeStamp(instance))) throw new CasRefusal();
      return { ...before, ...edit };
    }),

    // Whether it takes calls has a button of its own, and stays.
    'POST reset-instance': editing((request, instance, { enabled, ...undone }) => {
      const isRepeated = Object.keys(undone).length === 0;
      if (!isRepeated && request.optional('stamp') !== computeStamp(instance)) throw new CasRefusal();
      return { enabled };
    }),
  };
}
