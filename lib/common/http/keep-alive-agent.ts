import type { Agent } from 'node:http';
import type { AgentOptions } from 'node:https';
import type { Socket } from 'node:net';
import { afterSocketPoll } from '../waiting.js';
import { nodeHttp } from './node-http.js';

export interface AgentSettings {
  /** For one connection to open, with its TLS handshake. */
  readonly connectTimeoutMs: number;
  /** How long an unused connection is kept. */
  readonly idleSocketMs: number;
}

/** A documented hook of an agent, which Node's types leave out. */
interface HookedAgent extends Agent {
  createConnection(options: object, ...rest: unknown[]): Socket;
}

/** What axios sets for each request. Any other value costs system calls to switch there and back. */
const AXIOS_TCP_PROBE_MS = 60_000;
/** With Node's default, each chunk of a streamed upload is a system call of its own. */
const WRITE_AHEAD_BYTES = 1024 * 1024;

type Done = (error?: Error | null) => void;

/**
 * A server that refuses an upload may answer and close while we still write. A failed write would destroy the socket with
 * that answer unread. Reading tells of the close anyway.
 */
function readPastFailedWrites(socket: Socket): Socket {
  const [write, writev] = [socket._write.bind(socket), socket._writev!.bind(socket)];
  const ignoringClose =
    (done: Done): Done =>
    (error) =>
      done(error && /^(?:EPIPE|ECONNRESET)$/.test(String((error as NodeJS.ErrnoException).code)) ? null : error);
  socket._write = (chunk, encoding, done) => write(chunk, encoding, ignoringClose(done));
  socket._writev = (chunks, done) => writev(chunks, ignoringClose(done));
  return socket;
}

/** Pools connections, gives up on one that does not open, and never hands out one that the server has ended. */
export function createAgent(Base: typeof Agent, { connectTimeoutMs, idleSocketMs }: AgentSettings): Agent {
  class KeepAliveAgent extends (Base as unknown as new (options: AgentOptions) => HookedAgent) {
    override createConnection(options: object, ...rest: unknown[]): Socket {
      // Not an option of the agent, which copies those for each request.
      const socket = readPastFailedWrites(
        super.createConnection({ ...options, writableHighWaterMark: WRITE_AHEAD_BYTES }, ...rest),
      );
      let isOpening = true;
      const giveUp = (): void => {
        const error = new Error(`No connection within ${connectTimeoutMs} ms`);
        if (isOpening) socket.destroy(Object.assign(error, { code: 'ETIMEDOUT', syscall: 'connect' }));
      };
      const timer = setTimeout(() => void afterSocketPoll().then(giveUp), connectTimeoutMs);
      const stop = (): void => {
        isOpening = false;
        clearTimeout(timer);
      };
      // Node leaves an ended socket in the pool until it has closed, some turns of the event loop later.
      socket.on(
        'end',
        () => Object.values(this.freeSockets).some((free) => free?.includes(socket)) && socket.destroy(),
      );
      return socket.once('encrypted' in socket ? 'secureConnect' : 'connect', stop).once('close', stop);
    }
  }
  // Node would work out a name for TLS for each plain request too.
  const withoutTls = Base === nodeHttp.Agent && { servername: '' };
  // With a timeout set, Node also lets go a second before the limit in a server's Keep-Alive header.
  return new KeepAliveAgent({
    keepAlive: true,
    keepAliveMsecs: AXIOS_TCP_PROBE_MS,
    timeout: idleSocketMs,
    ...withoutTls,
  });
}
