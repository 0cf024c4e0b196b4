import { NacosError } from '../../common/nacos.error.js';
import type { ServerListManager } from '../server-list/server-list.manager.js';
import type { Server } from '../server-list/server.js';
import type { ServerNode } from '../connection.settings.js';
import { candidatesOf, firstToAnswer } from './first-to-answer.js';
import type { HostResolver } from './host-resolver.js';
import type { Session, SessionOpener } from './session.js';

export interface DialerParts<S extends Session> {
  readonly open: SessionOpener<S>;
  readonly servers: ServerListManager;
  readonly hosts: HostResolver;
  readonly requestTimeoutMs: number;
}

/** Chooses the node for a new session, among all the addresses of all the servers in the list. */
export class Dialer<S extends Session> {
  constructor(private readonly parts: DialerParts<S>) {}

  /** Opens a session on the first node that answers. Servers of a lower `rank` are tried first. */
  async open(signal: AbortSignal, rank?: (server: Server) => number): Promise<S> {
    const { servers, hosts, open, requestTimeoutMs: timeoutMs } = this.parts;
    const attempt = (server: Server, attemptSignal: AbortSignal): Promise<S> =>
      hosts.firstNodeToAnswer(server, open, { signal: attemptSignal, timeoutMs }).catch((error: unknown) => {
        if (!attemptSignal.aborted) servers.setHealthy(server, false);
        throw error;
      });
    const session = await firstToAnswer(candidatesOf(servers, rank), attempt, signal);
    if (signal.aborted) session.end('the app closed');
    if (session.ended.aborted) throw new NacosError('UNAVAILABLE', 'Nacos closed the connection as soon as it opened.');
    return session;
  }

  hasAlternativeTo(node: ServerNode): boolean {
    return this.parts.servers.getServers().length > 1 || this.parts.hosts.hasSeveralNodes(node);
  }

  /** Makes the next session prefer another address of this node's host name. */
  avoid(node: ServerNode): void {
    this.parts.hosts.avoid(node);
  }
}
