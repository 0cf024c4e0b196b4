import { parseObject } from '../../common/json.js';
import { hasCode, NacosError } from '../../common/nacos.error.js';
import { type Instance, instancesOf, type ServiceKey, serviceId } from '../protocol/instance.js';
import type { WireServiceInfo } from '../protocol/messages.js';
import type { AccessCredentials } from '../auth/authenticator.js';
import type { HttpReply, HttpRequest, Params } from './http-client.js';
import type { Session } from '../link/session.js';
import type { ApiRequest, OpenApi } from './open-api.js';
import { namingSignatureOf } from './request-parts.js';

export interface BeatReply {
  /** `false` if the server has forgotten the instance. */
  readonly known: boolean;
  readonly intervalMs?: number;
}

export interface ServicePage {
  readonly groupName: string;
  readonly pageNo: number;
  readonly pageSize: number;
}

/** The naming routes of one generation of the HTTP API. */
export type NamingApi = Pick<InstanceApi, keyof InstanceApi>;

const UNKNOWN_INSTANCE = 20_404;

/** The naming routes of the v1 HTTP API. */
export class InstanceApi {
  constructor(private readonly api: OpenApi) {}

  async register(
    session: Session,
    credentials: AccessCredentials,
    service: ServiceKey,
    instance: Instance,
  ): Promise<void> {
    const form = { ...identityOf(instance), ...propertiesOf(instance) };
    await this.send(session, credentials, service, 'POST', '/instance', {}, form);
  }

  async deregister(
    session: Session,
    credentials: AccessCredentials,
    service: ServiceKey,
    instance: Instance,
  ): Promise<void> {
    await this.send(session, credentials, service, 'DELETE', '/instance', identityOf(instance));
  }

  async beat(
    session: Session,
    credentials: AccessCredentials,
    service: ServiceKey,
    instance: Instance,
  ): Promise<BeatReply> {
    const { ip, port, clusterName: cluster, weight, metadata } = instance;
    // A full beat brings a forgotten instance back, but enabled. A light one brings back nothing, or on r-nacos an
    // instance with no metadata. So only a disabled instance beats lightly.
    const full = { serviceName: serviceId(service), ip, port, cluster, weight, metadata };
    const form = { beat: instance.enabled ? JSON.stringify(full) : undefined };
    const text = await this.send(session, credentials, service, 'PUT', '/instance/beat', identityOf(instance), form);
    const { code, clientBeatInterval } = parseObject(text) ?? {};
    return { known: code !== UNKNOWN_INSTANCE, intervalMs: Number(clientBeatInterval) || undefined };
  }

  async list(session: Session, credentials: AccessCredentials, service: ServiceKey): Promise<Instance[]> {
    const text = await this.send(session, credentials, service, 'GET', '/instance/list', { healthyOnly: false });
    return instancesOf(parseObject(text) as WireServiceInfo | undefined);
  }

  async listServices(
    session: Session,
    credentials: AccessCredentials,
    page: ServicePage,
  ): Promise<{ count: number; names: string[] }> {
    const { count, doms } =
      parseObject(await this.send(session, credentials, undefined, 'GET', '/service/list', { ...page })) ?? {};
    if (!Array.isArray(doms)) throw new NacosError('SERVER_ERROR', 'The reply has no list of services.');
    return { count: Number(count), names: doms as string[] };
  }

  /** Nacos 1.x needs the cluster to remove an instance. Later versions do not, and may not have this route. */
  async clustersOf(session: Session, credentials: AccessCredentials, service: ServiceKey): Promise<string[]> {
    const text = await this.send(session, credentials, service, 'GET', '/service', {}).catch((error: unknown) =>
      hasCode(error, 'UNAVAILABLE', 'CLOSED') ? Promise.reject(error) : '',
    );
    const { clusters } = parseObject(text) ?? {};
    const names = Array.isArray(clusters) ? clusters.map((cluster: { name?: unknown } | null) => cluster?.name) : [];
    return names.filter((name) => typeof name === 'string');
  }

  private async send(
    session: Session,
    credentials: AccessCredentials,
    service: ServiceKey | undefined,
    method: HttpRequest['method'],
    route: string,
    query: Params,
    form?: Params,
  ): Promise<string> {
    const request = {
      method,
      path: `/v1/ns${route}`,
      query: { serviceName: service && serviceId(service), ...query },
      form,
    };
    return (await sendNaming(this.api, session, credentials, service, request)).text;
  }
}

/** Adds what both generations want: the namespace, the group and the signature. */
export function sendNaming(
  api: OpenApi,
  session: Session,
  credentials: AccessCredentials,
  service: ServiceKey | undefined,
  request: ApiRequest,
): Promise<HttpReply> {
  const { appName, namingNamespace } = api.settings;
  const signature = namingSignatureOf(credentials, service);
  return api.send(session, credentials, {
    ...request,
    query: {
      namespaceId: namingNamespace,
      groupName: service?.group,
      app: appName,
      ...signature.query,
      ...request.query,
    },
    headers: { 'Request-Module': 'Naming', ...signature.headers },
  });
}

export function identityOf({ ip, port, clusterName, ephemeral }: Instance): Params {
  return { ip, port, clusterName, ephemeral };
}

export function propertiesOf({ weight, enabled, healthy, metadata }: Instance): Params {
  return { weight, enabled, healthy, metadata: JSON.stringify(metadata) };
}
