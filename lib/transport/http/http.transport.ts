import { parseObject } from '../../common/json.js';
import { buildBaseUrl, type ServerNode } from '../connection.settings.js';
import { Session } from '../link/session.js';
import { NetworkTransport } from '../network.transport.js';
import type { HttpReply } from '../open-api/http-client.js';
import { type DialFailure, STILL_STARTING, unreachable } from '../transport.error.js';
import { type ApiRequest, NO_SUCH_PATH, NodeClient } from '../open-api/node-client.js';
import { HttpConfigTransport } from './http-config.transport.js';
import { HttpNamingTransport } from './http-naming.transport.js';

const V1_STATUS = { path: '/v1/ns/operator/metrics', query: { onlyStatus: true } };
/** It makes the server query its database, so we ask only once a session. */
const V3_READINESS = { path: '/v3/admin/core/state/readiness' };
const V3_LIVENESS = { path: '/v3/admin/core/state/liveness' };

/** The v1 or v3 HTTP API, for Nacos 1.x and for networks where only the HTTP port is open. */
export class HttpTransport extends NetworkTransport<Session> {
  private readonly link = this.addLink('http', ['config', 'naming']);
  readonly config = new HttpConfigTransport(this.link);
  readonly naming = new HttpNamingTransport(this.link);

  protected createSession(node: ServerNode): Session {
    return new HttpSession(node, this.parts);
  }
}

/** Over HTTP the server keeps no connection state, so a session is only our choice of a node that answers, and its API. */
class HttpSession extends Session {
  /** It also fails once the node has lost this session's API, so that the next session chooses again. */
  protected async ping(): Promise<void> {
    this.checkReply(await this.get(this.facts.clientApi === 'v1' ? V1_STATUS : V3_LIVENESS));
  }

  protected async handshake(): Promise<void> {
    const reply = await this.get(V1_STATUS);
    if (!NO_SUCH_PATH.has(reply.status)) return this.checkReply(reply);
    this.facts.clientApi = 'v3';
    this.checkReply(await this.get(V3_READINESS));
  }

  private get(route: Pick<ApiRequest, 'path' | 'query'>): Promise<HttpReply> {
    return new NodeClient(this).send({ method: 'GET', ...route, accept: () => true });
  }

  private checkReply(reply: HttpReply): void {
    const failure = findFailure(reply);
    if (failure) throw unreachable(buildBaseUrl(this.server, this.network.settings), failure);
  }
}

function findFailure({ status, text }: HttpReply): DialFailure | undefined {
  // A server that wants a login here shows well enough that it runs.
  if (status === 401 || status === 403) return undefined;
  if (status >= 500) return { why: `it answered ${status}`, kind: 'unhealthy' };
  const { status: state, code, message } = (status === 200 && parseObject(text)) || {};
  if (state === undefined && (typeof code !== 'number' || typeof message !== 'string')) {
    return { why: `it answered ${status}, and not as Nacos does (check the port and contextPath)`, kind: 'not-nacos' };
  }
  // A node whose config part is not ready has lost its database, and still serves from its cache.
  const isNamingUnready = typeof message === 'string' && /naming.*not in readiness/.test(message);
  return state === 'STARTING' || isNamingUnready ? STILL_STARTING : undefined;
}
