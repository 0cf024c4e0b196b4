import { NacosError } from '../../common/nacos.error.js';
import { addressOf } from '../server-list/server.js';
import type { Authenticator } from '../auth/authenticator.js';
import type { Link, RequestOptions } from './link.js';
import type { Session } from './session.js';
import { kindOf, unreachable } from '../transport.error.js';
import type { RequestRecord } from '../transport.js';
import { repeat } from '../../common/waiting.js';
import { type Network, NodeClient } from '../open-api/node-client.js';

export type NodeRequest<S extends Session, T> = (node: NodeClient<S>) => Promise<T>;

const REPEAT_THROTTLED_FOR_MS = 10_000;
const ROLES_LOADED_WITHIN_MS = 10_000;

/** Gives each request a session and credentials, and records how it went. */
export class RequestRunner<S extends Session> {
  constructor(
    readonly link: Link<S>,
    readonly network: Network,
    private readonly auth: Authenticator,
    private readonly record: (request: RequestRecord) => void,
  ) {}

  async call<T>(operation: string, request: NodeRequest<S, T>, options?: RequestOptions): Promise<T> {
    const startedAt = performance.now();
    let outcome = 'ok';
    // The server has not run a throttled request, so it is safe to repeat any.
    const send = (session: S): Promise<T> =>
      repeat(() => this.authorized(session, request), {
        forMs: REPEAT_THROTTLED_FOR_MS,
        signal: session.ended,
        onError: (error) => kindOf(error) === 'throttled',
      });
    try {
      return await this.link.use(send, options);
    } catch (error) {
      outcome = error instanceof NacosError ? error.code : 'error';
      throw error;
    } finally {
      this.record({ operation, outcome, durationMs: performance.now() - startedAt });
    }
  }

  /** It is not recorded, because its duration says nothing of the server. */
  longPoll<T>(request: NodeRequest<S, T>): Promise<T> {
    return this.link.use((session) => this.authorized(session, request), { isLongPoll: true });
  }

  private async authorized<T>(session: S, request: NodeRequest<S, T>): Promise<T> {
    try {
      return await this.auth.run((credentials) => request(new NodeClient(this.network, session, credentials)));
    } catch (error) {
      const mayHaveJustStarted = performance.now() - (session.recoveredAt ?? -Infinity) <= ROLES_LOADED_WITHIN_MS;
      if (kindOf(error) !== 'no-permission' || !mayHaveJustStarted) throw error;
      if (!(await new NodeClient(this.network, session).traits.has('lateRoles'))) throw error;
      const why = 'it has just started, and Nacos 1.x permits nothing for its first 5 s';
      throw unreachable(addressOf(session.server), { why, kind: 'starting' });
    }
  }
}
