import { parseObject } from '../../common/json.js';
import { baseUrlOf, type ServerNode } from '../connection.settings.js';
import { Session } from '../link/session.js';
import { type ConfigApi, ConfigApiV1 } from '../open-api/config.api.js';
import type { HttpReply } from '../open-api/http-client.js';
import { InstanceApi, type NamingApi } from '../open-api/instance.api.js';
import { type ApiRequest, NO_SUCH_PATH, type OpenApi } from '../open-api/open-api.js';
import { versionOf } from '../open-api/server-version.js';
import { type Failure, STILL_STARTING, unreachable } from '../transport.error.js';

/** Nacos 1.x loads its roles 5 s after it starts to answer, and permits nothing until then. */
const NACOS_1_LOADS_ROLES_WITHIN_MS = 10_000;

const V1_STATUS = { path: '/v1/ns/operator/metrics', query: { onlyStatus: true } };
/** It makes the server query its database, so we ask only once a session. */
const V3_READINESS = { path: '/v3/admin/core/state/readiness' };
const V3_LIVENESS = { path: '/v3/admin/core/state/liveness' };

/** Over HTTP the server keeps no connection state, so a session is only our choice of a node that answers, and its API. */
export class HttpSession extends Session {
  /** `v1` wherever the node has it, because only that API can hold a long poll. */
  generation: 'v1' | 'v3' = 'v1';
  configApi: ConfigApi;
  namingApi: NamingApi;
  private nacos1?: Promise<boolean>;

  private constructor(
    server: ServerNode,
    private readonly api: OpenApi,
  ) {
    super(server);
    this.configApi = new ConfigApiV1(api);
    this.namingApi = new InstanceApi(api);
  }

  static async open(server: ServerNode, api: OpenApi, signal: AbortSignal): Promise<HttpSession> {
    const session = new HttpSession(server, api);
    session.endWith(signal);
    try {
      await session.chooseApi();
      return session;
    } catch (error) {
      session.end('the node did not answer');
      throw error;
    }
  }

  /** Later versions read a role that they have not loaded yet from their database. */
  override async mayStillLoadPermissions(): Promise<boolean> {
    if (performance.now() - (this.recoveredAt ?? -Infinity) > NACOS_1_LOADS_ROLES_WITHIN_MS) return false;
    return (this.nacos1 ??= versionOf(this.api, this, {}).then(
      (version) => version?.[0] === 1,
      (error: unknown) => {
        this.nacos1 = undefined;
        throw error;
      },
    ));
  }

  /** It also fails once the node has lost this session's API, so that the next session chooses again. */
  async ping(): Promise<void> {
    this.check(await this.get(this.generation === 'v1' ? V1_STATUS : V3_LIVENESS));
  }

  private async chooseApi(): Promise<void> {
    const reply = await this.get(V1_STATUS);
    if (!NO_SUCH_PATH.has(reply.status)) return this.check(reply);
    this.generation = 'v3';
    this.check(await this.get(V3_READINESS));
    const { ConfigApiV3, InstanceApiV3 } = await import('../open-api/v3/index.js');
    this.configApi = new ConfigApiV3(this.api);
    this.namingApi = new InstanceApiV3(this.api);
  }

  private get(route: Pick<ApiRequest, 'path' | 'query'>): Promise<HttpReply> {
    return this.api.send(this, {}, { method: 'GET', ...route, accept: () => true });
  }

  private check(reply: HttpReply): void {
    const failure = failureOf(reply);
    if (failure) throw unreachable(baseUrlOf(this.server, this.api.settings), failure);
  }
}

function failureOf({ status, text }: HttpReply): Failure | undefined {
  // A server that wants a login here shows well enough that it runs.
  if (status === 401 || status === 403) return undefined;
  if (status >= 500) return { why: `it answered ${status}`, kind: 'unhealthy' };
  const { status: state, code, message } = (status === 200 && parseObject(text)) || {};
  if (state === undefined && (typeof code !== 'number' || typeof message !== 'string')) {
    return { why: `it answered ${status}, and not as Nacos does (check the port and contextPath)`, kind: 'not-nacos' };
  }
  // A node whose config part is not ready has lost its database, and still serves from its cache.
  return state === 'STARTING' || /naming.*not in readiness/.test(String(message)) ? STILL_STARTING : undefined;
}
