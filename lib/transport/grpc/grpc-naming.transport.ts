import { Subject } from 'rxjs';
import { getOrCreate } from '../../common/get-or-create.js';
import { hasCode, isOutage, NacosError } from '../../common/nacos.error.js';
import { SINGLE_PAGE } from '../../common/paging.js';
import { signNamingOverGrpc } from '../auth/signing.js';
import type { Link } from '../link/link.js';
import type { NamingTransport, ServiceUpdate } from '../transport.js';
import type { GrpcNode, GrpcSession } from './grpc-session.js';
import { writeInstance } from '../open-api/naming.api.js';
import { type Instance, instanceId, serviceId, type ServiceKey } from '../protocol/instance.js';
import type { CheckedPush } from '../protocol/replies.js';

/** What the server has of us on one session. */
class SessionState {
  /** By service: all that the server may hold, and whether it has confirmed just these. A write that timed out may have arrived. */
  readonly held = new Map<string, { readonly instances: readonly Instance[]; isConfirmed: boolean }>();
  /** By subscribed service, how many pushes have come. */
  readonly pushes = new Map<string, number>();
}

export class GrpcNamingTransport implements NamingTransport {
  readonly updates$ = new Subject<ServiceUpdate>();
  private readonly states = new WeakMap<GrpcSession, SessionState>();

  constructor(readonly connection: Link<GrpcSession>) {}

  onPush(push: CheckedPush, session: GrpcSession): void {
    // A session that we are leaving may be behind the new one.
    if (push.type !== 'NotifySubscriberRequest' || session !== this.connection.session) return;
    const { service } = push.body;
    const { pushes } = this.getState(session);
    const count = pushes.get(serviceId(service));
    if (count === undefined) return;
    pushes.set(serviceId(service), count + 1);
    this.updates$.next(push.body);
  }

  setInstances(service: ServiceKey, instances: readonly Instance[]): Promise<void> {
    const { session: current } = this.connection;
    const held = current && this.getState(current).held.get(serviceId(service));
    // After a rejected change has been undone, there is nothing to write.
    if (current && (held ? held.isConfirmed && areIdentical(held.instances, instances) : instances.length === 0))
      return Promise.resolve();
    const operation = instances.length > 0 ? 'naming.register' : 'naming.deregister';
    // A new session gets the instances of that moment, not those of this call.
    return this.connection.call(operation, (node) => this.write(node, service, instances), { repeatable: false });
  }

  writePersistent(verb: 'register' | 'deregister', service: ServiceKey, instance: Instance): Promise<void> {
    return this.connection.call(`naming.${verb}`, async (node) => {
      if (!(await node.traits.has('persistentOverGrpc'))) return writeInstance(node, verb, service, instance);
      await sendInstance(node, 'PersistentInstanceRequest', verb, service, instance);
    });
  }

  registerUnattended(service: ServiceKey, instance: Instance): Promise<void> {
    return this.connection.call('naming.register', (node) =>
      writeInstance(node, 'register', service, instance).catch((error: unknown) => {
        if (!hasCode(error, 'NOT_SUPPORTED')) throw error;
        // A gRPC session has not asked which HTTP API its node has.
        node.session.facts.clientApi = 'v3';
        return writeInstance(node, 'register', service, instance);
      }),
    );
  }

  query(service: ServiceKey): Promise<readonly Instance[]> {
    return this.connection.call('naming.query', async (node) => {
      const request = about(node, service, { cluster: '', healthyOnly: false, udpPort: 0 });
      const { serviceInfo } = await node.session.query('ServiceQueryRequest', ...request);
      return serviceInfo.hosts;
    });
  }

  subscribe(service: ServiceKey): Promise<void> {
    return this.connection.call('naming.subscribe', async (node) => {
      const { pushes } = this.getState(node.session);
      const wasSubscribed = pushes.has(serviceId(service));
      const pushesBefore = pushes.get(serviceId(service)) ?? 0;
      pushes.set(serviceId(service), pushesBefore);
      // No cluster filter: the server keeps one subscription for a service, so callers filter for themselves.
      const request = about(node, service, { subscribe: true, clusters: '' });
      const reply = node.session.query('SubscribeServiceRequest', ...request);
      const { serviceInfo } = await reply.catch((error: unknown) => {
        // A rejected subscription needs no unsubscribing, which would be rejected too.
        if (!wasSubscribed && !isOutage(error)) pushes.delete(serviceId(service));
        throw error;
      });
      // A push that overtook the reply is at least as new. The server's timestamps cannot tell: clocks differ.
      if (pushes.get(serviceId(service)) !== pushesBefore) return;
      this.updates$.next({ service, instances: serviceInfo.hosts });
    });
  }

  async unsubscribe(service: ServiceKey): Promise<void> {
    const { session: current } = this.connection;
    if (!current || !this.getState(current).pushes.has(serviceId(service))) return;
    await this.connection.call('naming.unsubscribe', async (node) => {
      const request = about(node, service, { subscribe: false, clusters: '' });
      await node.session.request('SubscribeServiceRequest', ...request);
      this.getState(node.session).pushes.delete(serviceId(service));
    });
  }

  listServices(group: string): Promise<string[]> {
    return this.connection.call('naming.list', async (node) => {
      const request = about(node, { group, name: '' }, SINGLE_PAGE);
      return (await node.session.query('ServiceListRequest', ...request)).serviceNames;
    });
  }

  private async write(node: GrpcNode, service: ServiceKey, instances: readonly Instance[]): Promise<void> {
    const id = serviceId(service);
    const { held } = this.getState(node.session);
    const before = held.get(id);
    const wantedIds = new Set(before && instances.map(instanceId));
    const gone = before?.instances.filter((instance) => !wantedIds.has(instanceId(instance))) ?? [];
    held.set(id, { instances: gone.concat(instances), isConfirmed: false });
    try {
      const toRemove = (await node.traits.has('oneSlotPerService'))
        ? gone.slice(0, instances.length === 0 ? 1 : 0)
        : gone;
      for (const instance of toRemove) {
        await sendInstance(node, 'InstanceRequest', 'deregister', service, instance);
        before!.isConfirmed = false;
      }
      await fillSlot(node, service, instances);
    } catch (error) {
      // A rejection has changed nothing, so there is nothing new to deregister later.
      if (!isOutage(error)) setOrDelete(held, id, before);
      throw error;
    }
    setOrDelete(held, id, instances.length > 0 ? { instances, isConfirmed: true } : undefined);
  }

  private getState(session: GrpcSession): SessionState {
    return getOrCreate(this.states, session, () => new SessionState());
  }
}

/** The body and the headers of a request about a service. */
function about(node: GrpcNode, service: ServiceKey, fields: object): [object, Record<string, string>] {
  const { namingNamespace, appName } = node.settings;
  const { namespace = namingNamespace, group: groupName, name: serviceName } = service;
  const headers = { ...(appName && { app: appName }), ...signNamingOverGrpc(node.credentials, service) };
  return [{ namespace, groupName, serviceName, ...fields }, headers];
}

async function sendInstance(
  node: GrpcNode,
  type: 'InstanceRequest' | 'PersistentInstanceRequest',
  verb: 'register' | 'deregister',
  service: ServiceKey,
  instance: Instance,
): Promise<void> {
  await node.session.request(type, ...about(node, service, { type: `${verb}Instance`, instance }));
}

function setOrDelete<T>(map: Map<string, T>, key: string, value: T | undefined): void {
  if (value === undefined) map.delete(key);
  else map.set(key, value);
}

function areIdentical(one: readonly Instance[], other: readonly Instance[]): boolean {
  return one.length === other.length && one.every((instance, index) => instance === other[index]);
}

async function fillSlot(node: GrpcNode, service: ServiceKey, instances: readonly Instance[]): Promise<void> {
  const [instance, another] = instances;
  if (!instance) return;
  if (!another) return sendInstance(node, 'InstanceRequest', 'register', service, instance);
  try {
    const request = about(node, service, { type: 'batchRegisterInstance', instances });
    await node.session.request('BatchInstanceRequest', ...request);
  } catch (error) {
    if (!hasCode(error, 'NOT_SUPPORTED')) throw error;
    throw new NacosError(
      'NOT_SUPPORTED',
      "Before Nacos 2.1.1, a gRPC client can hold only one instance of a service. Set transport: 'http' for more.",
    );
  }
}
