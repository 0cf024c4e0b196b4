import { setMaxListeners } from 'node:events';
import type { Server } from '../../server-list/server.js';

/** A conversation with one node. It is never reopened. */
export abstract class Session {
  private readonly ending = new AbortController();

  constructor(readonly server: Server) {
    setMaxListeners(0, this.ended);
  }

  /** Aborts when the session ends, with the reason in words. */
  get ended(): AbortSignal {
    return this.ending.signal;
  }

  /** Rejects unless the node answers and still knows us. */
  abstract ping(): Promise<void>;

  end(reason: string): void {
    this.ending.abort(reason);
  }

  protected endWith(signal: AbortSignal): void {
    if (signal.aborted) this.end('not needed');
    else signal.addEventListener('abort', () => this.end('not needed'));
  }
}

/** Opens a session, and ends it if the signal aborts, then or later. */
export type SessionOpener<S extends Session> = (server: Server, signal: AbortSignal) => Promise<S>;
