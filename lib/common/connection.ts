import type { Observable } from 'rxjs';

export interface ConnectionState {
  /**
   * `idle` until first used. `connecting` while each server is tried once, at first or after a loss. `disconnected`
   * once that has failed; the tries go on.
   */
  readonly state: 'idle' | 'connecting' | 'connected' | 'disconnected' | 'closed';
  readonly since: Date;
  /** `host:port`, when connected. */
  readonly server?: string;
  /** Why it is not connected. */
  readonly reason?: string;
}

/**
 * A link to Nacos, opened on first use and reopened for ever. It reports its own losses and recoveries.
 *
 * A request waits for one request timeout, or for as long as the state is `connecting`; then it fails with
 * `UNAVAILABLE`. Logins, and moving to another node, happen inside it. Every failure is a `NacosError`.
 */
export interface Connection {
  /** Its label in metrics. */
  readonly name: string;
  /** What it carries, such as `config`. The status lists the connection under each of these. */
  readonly roles: readonly string[];
  /** How many sessions it has opened so far. */
  readonly sessionCount: number;
  readonly state: ConnectionState;
  readonly state$: Observable<ConnectionState>;
  /** Fires for each new session, the first included. The server knows nothing of us then: tell it all again. */
  readonly opened$: Observable<void>;
}
