import { NacosError } from '../../common/nacos.error.js';
import { addressOf } from '../server-list/server.js';
import type { Authenticator, AccessCredentials } from '../auth/authenticator.js';
import type { Link, RequestOptions } from './link.js';
import type { Session } from './session.js';
import { kindOf, unreachable } from '../transport.error.js';
import type { RequestRecord } from '../transport.js';

export type SessionRequest<S, T> = (session: S, credentials: AccessCredentials) => Promise<T>;

/** Gives each request a session and credentials, and records how it went. */
export class RequestRunner<S extends Session> {
  constructor(
    readonly link: Link<S>,
    private readonly auth: Authenticator,
    private readonly record: (request: RequestRecord) => void,
  ) {}

  async call<T>(operation: string, request: SessionRequest<S, T>, options?: RequestOptions): Promise<T> {
    const startedAt = performance.now();
    let outcome = 'ok';
    try {
      return await this.link.use((session) => this.authorized(session, request), options);
    } catch (error) {
      outcome = error instanceof NacosError ? error.code : 'error';
      throw error;
    } finally {
      this.record({ operation, outcome, durationMs: performance.now() - startedAt });
    }
  }

  /** It is not recorded, because its duration says nothing of the server. */
  longPoll<T>(request: SessionRequest<S, T>, options?: RequestOptions): Promise<T> {
    return this.link.use((session) => this.authorized(session, request), { ...options, isLongPoll: true });
  }

  private async authorized<T>(session: S, request: SessionRequest<S, T>): Promise<T> {
    try {
      return await this.auth.run((credentials) => request(session, credentials));
    } catch (error) {
      if (kindOf(error) !== 'no-permission' || !(await session.mayStillLoadPermissions())) throw error;
      const why = 'it has just started, and Nacos 1.x permits nothing for its first 5 s';
      throw unreachable(addressOf(session.server), { why, kind: 'starting' });
    }
  }
}
