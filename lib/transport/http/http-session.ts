import { parseObject } from '../../common/json.js';
import { baseUrlOf, type ServerNode } from '../connection.settings.js';
import { type Failure, STILL_STARTING, unreachable } from '../transport.error.js';
import { Session } from '../link/session.js';
import type { OpenApi } from '../open-api/open-api.js';
import { isNacos1 } from '../open-api/server-version.js';

/** Nacos 1.x loads its roles 5 s after it starts to answer, and permits nothing until then. */
const NACOS_1_LOADS_ROLES_WITHIN_MS = 10_000;

/** Over HTTP the server keeps no connection state, so a session is only our choice of a node that answers. */
export class HttpSession extends Session {
  private nacos1?: Promise<boolean>;

  private constructor(
    server: ServerNode,
    private readonly api: OpenApi,
  ) {
    super(server);
  }

  static async open(server: ServerNode, api: OpenApi, signal: AbortSignal): Promise<HttpSession> {
    const session = new HttpSession(server, api);
    session.endWith(signal);
    try {
      await session.ping();
      return session;
    } catch (error) {
      session.end('the node did not answer');
      throw error;
    }
  }

  /** Later versions read a role that they have not loaded yet from their database. */
  override async mayStillLoadPermissions(): Promise<boolean> {
    if (performance.now() - (this.recoveredAt ?? -Infinity) > NACOS_1_LOADS_ROLES_WITHIN_MS) return false;
    return (this.nacos1 ??= isNacos1(this.api, this).catch((error: unknown) => {
      this.nacos1 = undefined;
      throw error;
    }));
  }

  async ping(): Promise<void> {
    const request = { method: 'GET', path: '/v1/ns/operator/metrics', query: { onlyStatus: true } } as const;
    const { status, text } = await this.api.send(this, {}, { ...request, accept: () => true });
    const failure = failureOf(status, text);
    if (failure) throw unreachable(baseUrlOf(this.server, this.api.settings), failure);
  }
}

function failureOf(status: number, text: string): Failure | undefined {
  // Some versions want a login even here, which shows well enough that they run.
  if (status === 401 || status === 403) return undefined;
  if (status >= 500) return { why: `it answered ${status}`, kind: 'unhealthy' };
  const state = status === 200 ? parseObject(text)?.status : undefined;
  if (state === undefined) {
    return { why: `it answered ${status}, and not as Nacos does (check the port and contextPath)`, kind: 'not-nacos' };
  }
  return state === 'STARTING' ? STILL_STARTING : undefined;
}
