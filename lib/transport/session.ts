import type { Server } from '../server-list/server.js';

/** A conversation with one node. It is never reopened. */
export abstract class Session {
  private readonly ending = new AbortController();

  constructor(readonly server: Server) {}

  /** Aborts when the session ends, with the reason in words. */
  get ended(): AbortSignal {
    return this.ending.signal;
  }

  /** Rejects unless the node answers and still knows us. */
  abstract ping(): Promise<void>;

  end(reason: string): void {
    this.ending.abort(reason);
  }
}

/** Opens a session, and ends it if the signal aborts, then or later. */
export type SessionOpener<S extends Session> = (server: Server, signal: AbortSignal) => Promise<S>;
