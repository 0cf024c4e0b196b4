import { type Observable, Subject } from 'rxjs';
import type { Connection } from '../../common/connection.js';
import { hasCode, isOutage, NacosError } from '../../common/nacos.error.js';
import {
  type Instance,
  instanceId,
  instancesOf,
  type ServiceKey,
  serviceId,
  serviceKeyOf,
} from '../protocol/instance.js';
import type { ReplyOf, RequestOf, RequestType, WireServiceKey } from '../protocol/messages.js';
import type { AccessCredentials } from '../auth/authenticator.js';
import { signNaming } from '../auth/signing.js';
import type { RequestRunner } from '../link/request-runner.js';
import type { ConnectionSettings } from '../connection.settings.js';
import type { InstanceApi } from '../open-api/instance.api.js';
import type { NamingTransport, ServiceUpdate } from '../transport.js';
import type { GrpcSession, Push } from './grpc-session.js';

/** What the server has of us on one session. */
class SessionState {
  /** By service and then by instance: all that the server may hold. A write that timed out may have arrived. */
  readonly held = new Map<string, Map<string, Instance>>();
  /** By service: the instances of the last write, if the server has confirmed it. */
  readonly confirmed = new Map<string, readonly Instance[]>();
  /** By subscribed service, how many pushes have come. */
  readonly pushes = new Map<string, number>();
}

type Send = <T extends RequestType>(type: T, fields: Omit<RequestOf<T>, keyof WireServiceKey>) => Promise<ReplyOf<T>>;

export class GrpcNamingTransport implements NamingTransport {
  private readonly updates = new Subject<ServiceUpdate>();
  private readonly states = new WeakMap<GrpcSession, SessionState>();

  readonly updates$: Observable<ServiceUpdate> = this.updates.asObservable();

  constructor(
    private readonly runner: RequestRunner<GrpcSession>,
    private readonly overHttp: InstanceApi,
    private readonly settings: ConnectionSettings,
  ) {}

  get connection(): Connection {
    return this.runner.link;
  }

  onPush(push: Push, session: GrpcSession): void {
    // A session that we are leaving may be behind the new one.
    if (push.type !== 'NotifySubscriberRequest' || session !== this.runner.link.session) return;
    // Nacos leaves the push's own name fields out.
    const service = serviceKeyOf(push.body.serviceInfo);
    const { pushes } = this.stateOf(session);
    const count = pushes.get(serviceId(service));
    if (count === undefined) return;
    pushes.set(serviceId(service), count + 1);
    this.updates.next({ service, instances: instancesOf(push.body.serviceInfo) });
  }

  setInstances(service: ServiceKey, instances: readonly Instance[]): Promise<void> {
    const { session: current } = this.runner.link;
    const confirmed = current && this.stateOf(current).confirmed.get(serviceId(service));
    const isHeld = current && this.stateOf(current).held.has(serviceId(service));
    // After a rejected change has been undone, there is nothing to write.
    if (current && (isHeld ? confirmed && areIdentical(confirmed, instances) : instances.length === 0))
      return Promise.resolve();
    const operation = instances.length > 0 ? 'naming.register' : 'naming.deregister';
    // A new session gets the instances of that moment, not those of this call.
    return this.runner.call(operation, (session, credentials) => this.write(session, credentials, service, instances), {
      repeatable: false,
    });
  }

  registerPersistent(service: ServiceKey, instance: Instance): Promise<void> {
    return this.writePersistent('register', service, instance);
  }

  deregisterPersistent(service: ServiceKey, instance: Instance): Promise<void> {
    return this.writePersistent('deregister', service, instance);
  }

  query(service: ServiceKey): Promise<readonly Instance[]> {
    return this.runner.call('naming.query', async (session, credentials) => {
      const send = this.sender(session, credentials, service);
      const { serviceInfo } = await send('ServiceQueryRequest', { cluster: '', healthyOnly: false, udpPort: 0 });
      return instancesOf(serviceInfo);
    });
  }

  subscribe(service: ServiceKey): Promise<void> {
    return this.runner.call('naming.subscribe', async (session, credentials) => {
      const { pushes } = this.stateOf(session);
      const wasSubscribed = pushes.has(serviceId(service));
      const pushesBefore = pushes.get(serviceId(service)) ?? 0;
      pushes.set(serviceId(service), pushesBefore);
      // No cluster filter: the server keeps one subscription for a service, so callers filter for themselves.
      const send = this.sender(session, credentials, service);
      const { serviceInfo } = await send('SubscribeServiceRequest', { subscribe: true, clusters: '' }).catch(
        (error: unknown) => {
          // A rejected subscription needs no unsubscribing, which would be rejected too.
          if (!wasSubscribed && !isOutage(error)) pushes.delete(serviceId(service));
          throw error;
        },
      );
      // A push that overtook the reply is at least as new. The server's timestamps cannot tell: clocks differ.
      if (pushes.get(serviceId(service)) !== pushesBefore) return;
      this.updates.next({ service, instances: instancesOf(serviceInfo) });
    });
  }

  async unsubscribe(service: ServiceKey): Promise<void> {
    const { session: current } = this.runner.link;
    if (!current || !this.stateOf(current).pushes.has(serviceId(service))) return;
    await this.runner.call('naming.unsubscribe', async (session, credentials) => {
      await this.sender(session, credentials, service)('SubscribeServiceRequest', { subscribe: false, clusters: '' });
      this.stateOf(session).pushes.delete(serviceId(service));
    });
  }

  listServices(group: string, pageNo: number, pageSize: number): Promise<{ count: number; names: string[] }> {
    return this.runner.call('naming.list', async (session, credentials) => {
      const send = this.sender(session, credentials, { group, name: '' });
      const { count, serviceNames } = await send('ServiceListRequest', { pageNo, pageSize });
      return { count, names: serviceNames ?? [] };
    });
  }

  private async write(
    session: GrpcSession,
    credentials: AccessCredentials,
    service: ServiceKey,
    instances: readonly Instance[],
  ): Promise<void> {
    const id = serviceId(service);
    const send = this.sender(session, credentials, service);
    const { held, confirmed } = this.stateOf(session);
    const before = { held: held.get(id), confirmed: confirmed.get(id) };
    const wanted = new Map(instances.map((instance) => [instanceId(instance), instance]));
    const gone = [...(before.held ?? [])].filter(([ownId]) => !wanted.has(ownId));
    held.set(id, new Map([...gone, ...wanted]));
    confirmed.delete(id);
    try {
      // Nacos has one slot for a service, which a write replaces and any deregistration empties. r-nacos only adds.
      for (const [, instance] of session.abilities ? gone.slice(0, wanted.size === 0 ? 1 : 0) : gone) {
        await send('InstanceRequest', { type: 'deregisterInstance', instance });
        before.confirmed = undefined;
      }
      await fillSlot(send, instances);
    } catch (error) {
      // A rejection has changed nothing, so there is nothing new to deregister later.
      if (!isOutage(error)) {
        setOrDelete(held, id, before.held);
        setOrDelete(confirmed, id, before.confirmed);
      }
      throw error;
    }
    setOrDelete(held, id, wanted.size > 0 ? wanted : undefined);
    setOrDelete(confirmed, id, wanted.size > 0 ? instances : undefined);
  }

  private writePersistent(verb: 'register' | 'deregister', service: ServiceKey, instance: Instance): Promise<void> {
    return this.runner.call(`naming.${verb}`, async (session, credentials) => {
      if (!session.abilities?.supportPersistentInstanceByGrpc)
        return this.overHttp[verb](session, credentials, service, instance);
      await this.sender(
        session,
        credentials,
        service,
      )('PersistentInstanceRequest', { type: `${verb}Instance`, instance });
    });
  }

  private sender(session: GrpcSession, { accessToken, keys }: AccessCredentials, service: ServiceKey): Send {
    const { appName, namingNamespace } = this.settings;
    const key: WireServiceKey = { namespace: namingNamespace, groupName: service.group, serviceName: service.name };
    const headers = {
      ...(appName && { app: appName }),
      ...(accessToken && { accessToken }),
      ...(keys && signNaming(keys, service)),
    };
    return (type, fields) => session.request(type, { ...key, ...fields } as RequestOf<typeof type>, headers);
  }

  private stateOf(session: GrpcSession): SessionState {
    if (!this.states.has(session)) this.states.set(session, new SessionState());
    return this.states.get(session) as SessionState;
  }
}

function setOrDelete<T>(map: Map<string, T>, key: string, value: T | undefined): void {
  if (value === undefined) map.delete(key);
  else map.set(key, value);
}

function areIdentical(one: readonly Instance[], other: readonly Instance[]): boolean {
  return one.length === other.length && one.every((instance, index) => instance === other[index]);
}

async function fillSlot(send: Send, instances: readonly Instance[]): Promise<void> {
  const [instance, another] = instances;
  if (!instance) return;
  if (!another) {
    await send('InstanceRequest', { type: 'registerInstance', instance });
    return;
  }
  try {
    await send('BatchInstanceRequest', { type: 'batchRegisterInstance', instances: [...instances] });
  } catch (error) {
    if (!hasCode(error, 'NOT_SUPPORTED')) throw error;
    throw new NacosError(
      'NOT_SUPPORTED',
      "Before Nacos 2.1.1, a gRPC client can hold only one instance of a service. Set transport: 'http' for more.",
    );
  }
}
