import * as v from 'valibot';
import { parseObject } from '../../../lib/common/json.js';
import { instanceId } from '../../../lib/transport/protocol/instance.js';
import { checkParams, checkWeight } from '../../memory/checks.js';
import { badRequest, Refusal } from '../../memory/refusal.js';
import { type OperatorEdit, refId, type ServiceRef } from '../../memory/registry.js';
import type { ClientInfo } from '../../memory/watchers.js';
import type { Access } from '../accounts.js';
import type { RouteRequest } from '../http/exchange.js';
import type { ServerState } from '../server-state.js';
import { textMap } from '../wire.js';
import type { ServiceEntry, ServiceView } from './views.js';
import { type ConsoleRoutes, readNamespace } from './visitor.js';

interface KnownService {
  readonly ref: ServiceRef;
  readonly subscribers: Set<string>;
}

/** It has the services that apps ask for in vain too: such a name is often a typing mistake. */
function knownServices({ registry, pollers }: ServerState): KnownService[] {
  const services = new Map<string, KnownService>();
  const add = (ref: ServiceRef, clients: Omit<ClientInfo, 'port'>[]): void => {
    const service = services.get(refId(ref)) ?? { ref, subscribers: new Set() };
    services.set(refId(ref), service);
    for (const { appName, ip } of clients) service.subscribers.add(appName ?? ip);
  };
  for (const ref of registry.refs()) add(ref, []);
  for (const ref of registry.subscribedRefs()) add(ref, registry.listSubscribers(ref));
  for (const { ref, client } of pollers.list()) add(ref, [client]);
  return [...services.values()];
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
      // An app also subscribes to its own service, to see that it is listed. That is no dependency.
      subscribers: [...subscribers].filter((app) => app !== ref.name).sort(),
    };
  };

  const edit = async (request: RouteRequest, revise: (before: OperatorEdit) => OperatorEdit): Promise<object> => {
    const ref = authorizeService(request, 'w');
    const id = request.required('id');
    if (!registry.hasInstance(ref, id)) throw new Refusal(404, 'This instance is no longer registered.');
    await registry.edit(ref, id, revise);
    return {};
  };

  return {
    'GET services': (request, visitor): ServiceEntry[] => {
      const namespace = readNamespace(request);
      return knownServices(state)
        .filter(({ ref }) => ref.namespace === namespace && visitor.may('r', ref))
        .map(toEntry);
    },

    'GET service': (request, visitor): ServiceView => {
      const ref = authorizeService(request, 'r');
      const instances = registry.instances(ref).map((instance) => ({ ...instance, id: instanceId(instance) }));
      return { mayWrite: visitor.may('w', ref), instances };
    },

    'POST edit-instance': (request) =>
      edit(request, (before) => {
        const added = v.safeParse(textMap, parseObject(request.optional('metadata') ?? '{}') ?? false);
        if (!added.success) throw badRequest('The metadata must be a JSON object of texts.');
        const metadata = { ...before.metadata, ...added.output };
        checkParams({ metadata }, settings);
        return {
          ...before,
          metadata,
          ...(request.optional('weight') && { weight: checkWeight(request.number('weight')) }),
          ...(request.optional('enabled') && { enabled: request.flag('enabled', true) }),
        };
      }),

    'POST reset-instance': (request) => edit(request, () => ({})),
  };
}
