import { setMaxListeners } from 'node:events';
import type { ServerNode } from '../connection.settings.js';
import type { ServerFacts } from '../server-versions.js';

/** A connection to one node. It is never reopened. */
export abstract class Session {
  /** When it opened, if that ended an outage. The node may then have just started. */
  recoveredAt?: number;
  readonly facts: ServerFacts = { clientApi: 'v1', adminApi: 'v1' };
  private readonly ending = new AbortController();
  /** Aborts when the session ends, with the reason in words. */
  readonly ended: AbortSignal = this.ending.signal;

  constructor(readonly server: ServerNode) {
    setMaxListeners(0, this.ended);
  }

  /** Rejects unless the node answers and still knows us. */
  abstract ping(): Promise<void>;

  /** The check of an idle session. It may be cheaper than `ping`, and prove less. */
  keepAlive(): Promise<void> {
    return this.ping();
  }

  end(reason: string): void {
    this.ending.abort(reason);
  }

  /** The session ends if the handshake fails, and when the signal aborts, then or later. */
  async start(signal: AbortSignal): Promise<this> {
    const end = (): void => this.end('not needed');
    if (signal.aborted) end();
    else signal.addEventListener('abort', end);
    this.ended.addEventListener('abort', () => signal.removeEventListener('abort', end));
    await this.handshake().catch((error: unknown) => {
      this.end('the handshake failed');
      throw error;
    });
    return this;
  }

  protected abstract handshake(): Promise<void>;
}

/** Opens a session, and ends it if the signal aborts, then or later. */
export type SessionOpener<S extends Session> = (server: ServerNode, signal: AbortSignal) => Promise<S>;
