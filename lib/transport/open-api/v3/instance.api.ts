import { readAllPages, slicePage } from '../../../common/paging.js';
import { type Instance, instancesOf, type ServiceKey, serviceId } from '../../protocol/instance.js';
import type { WireInstance } from '../../protocol/messages.js';
import type { AccessCredentials } from '../../auth/authenticator.js';
import type { Session } from '../../link/session.js';
import { type AdminReply, type AdminRequest, sendAdmin } from '../admin-request.js';
import { dataIn } from '../envelope.js';
import {
  type BeatReply,
  identityOf,
  type NamingApi,
  propertiesOf,
  sendNaming,
  type ServicePage,
} from '../instance.api.js';
import type { ApiRequest, OpenApi } from '../open-api.js';
import { readServicePage } from '../service-catalog.js';

const INSTANCE_PATH = '/v3/client/ns/instance';
const UNKNOWN_INSTANCE = 21_003;
/** With no `clusterName`, the server lists only the cluster `DEFAULT`. It reads this as an empty list, which means all. */
const ALL_CLUSTERS = ',';

/** The naming routes of the v3 HTTP API. */
export class InstanceApiV3 implements NamingApi {
  constructor(private readonly api: OpenApi) {}

  async register(
    session: Session,
    credentials: AccessCredentials,
    service: ServiceKey,
    instance: Instance,
  ): Promise<void> {
    const form = { ...identityOf(instance), ...propertiesOf(instance) };
    await this.send(session, credentials, service, { method: 'POST', path: INSTANCE_PATH, form });
  }

  async deregister(
    session: Session,
    credentials: AccessCredentials,
    service: ServiceKey,
    instance: Instance,
  ): Promise<void> {
    const query = identityOf(instance);
    await this.send(session, credentials, service, { method: 'DELETE', path: INSTANCE_PATH, query });
  }

  async beat(
    session: Session,
    credentials: AccessCredentials,
    service: ServiceKey,
    instance: Instance,
  ): Promise<BeatReply> {
    const request = {
      method: 'POST',
      path: INSTANCE_PATH,
      form: { ...identityOf(instance), heartBeat: true },
    } as const;
    return { known: (await this.send(session, credentials, service, request, UNKNOWN_INSTANCE)) !== undefined };
  }

  async list(session: Session, credentials: AccessCredentials, service: ServiceKey): Promise<Instance[]> {
    const request = { method: 'GET', path: `${INSTANCE_PATH}/list`, query: { clusterName: ALL_CLUSTERS } } as const;
    const hosts = (await this.send(session, credentials, service, request)) as WireInstance[];
    return instancesOf({ name: service.name, hosts });
  }

  /** Only the admin API lists services, and it matches any part of a group's name. So the page is cut here. */
  async listServices(
    session: Session,
    credentials: AccessCredentials,
    { groupName, ...wantedPage }: ServicePage,
  ): Promise<{ count: number; names: string[] }> {
    const send = (request: AdminRequest): Promise<AdminReply> => sendAdmin(this.api, session, credentials, request);
    const scope = { namespace: this.api.settings.namingNamespace, group: groupName };
    const services = await readAllPages((page) => readServicePage(send, scope, page), serviceId);
    const names = services.filter(({ group }) => group === groupName).map(({ name }) => name);
    return { count: names.length, names: [...slicePage(names.sort(), wantedPage).items] };
  }

  /** Nacos 3 removes an instance by its address alone. */
  async clustersOf(): Promise<string[]> {
    return [];
  }

  private async send(
    session: Session,
    credentials: AccessCredentials,
    service: ServiceKey,
    request: ApiRequest,
    absent?: number,
  ): Promise<unknown> {
    const query = { serviceName: service.name, ...request.query };
    return dataIn(await sendNaming(this.api, session, credentials, service, { ...request, query }), absent);
  }
}
