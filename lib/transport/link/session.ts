import { setMaxListeners } from 'node:events';
import type { ClientContext } from '../../common/client-context.js';
import { messageOf } from '../../common/nacos.error.js';
import { onAbort } from '../../common/waiting.js';
import type { ConnectionSettings, ServerNode } from '../connection.settings.js';
import type { HttpClient } from '../open-api/http-client.js';
import type { ServerListManager } from '../server-list/server-list.manager.js';
import type { ServerFacts } from '../server-versions.js';

/** What all connections of one client share. */
export interface Network {
  readonly servers: ServerListManager;
  readonly context: ClientContext;
  readonly http: HttpClient;
  readonly settings: ConnectionSettings;
}

/** A connection to one node. It is never reopened. */
export abstract class Session {
  readonly createdAt = performance.now();
  readonly facts: ServerFacts = { clientApi: 'v1', adminApi: 'v1' };
  private readonly ending = new AbortController();
  private checking?: Promise<void>;
  /** Aborts when the session ends, with the reason in words. */
  readonly ended: AbortSignal = this.ending.signal;

  constructor(
    readonly server: ServerNode,
    readonly network: Network,
  ) {
    setMaxListeners(0, this.ended);
  }

  /** The session ends if the handshake fails, and when the signal aborts, then or later. A probe registers nothing. */
  async start(signal: AbortSignal, isProbe = false): Promise<this> {
    const stopListening = onAbort(signal, () => this.end('not needed'));
    onAbort(this.ended, stopListening);
    await this.handshake(isProbe).catch((error: unknown) => {
      this.end('the handshake failed');
      throw error;
    });
    if (isProbe) this.end('not needed');
    return this;
  }

  /** Ends the session unless it still works. No request has failed on an idle one, so that gets a second try. */
  check(isIdle: boolean): Promise<void> {
    return (this.checking ??= this.runCheck(isIdle));
  }

  end(reason: string): void {
    this.ending.abort(reason);
  }

  protected abstract handshake(isProbe: boolean): Promise<void>;

  /** Rejects unless the node answers and still knows us. */
  protected abstract ping(): Promise<void>;

  /** It may be cheaper than `ping`, and prove less. */
  protected keepAlive(): Promise<void> {
    return this.ping();
  }

  private async runCheck(isIdle: boolean): Promise<void> {
    const answer = isIdle ? this.keepAlive().catch(() => this.ping()) : this.ping();
    const failure = await answer.then(() => undefined, messageOf);
    this.checking = undefined;
    if (this.ended.aborted) return;
    // First, so that the reconnection already knows to try this node last.
    this.network.servers.setHealthy(this.server, !failure);
    if (failure) this.end(`a health check failed (${failure.replace(/\.$/, '')})`);
  }
}
