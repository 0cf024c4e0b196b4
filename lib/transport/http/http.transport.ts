import { distinctUntilChanged, map } from 'rxjs';
import { addressOf } from '../server-list/server.js';
import type { ServerNode } from '../connection.settings.js';
import { type NetworkParts, NetworkTransport } from '../network.transport.js';
import { HttpConfigTransport } from './http-config.transport.js';
import { HttpNamingTransport } from './http-naming.transport.js';
import { HttpSession } from './http-session.js';

const POLLS_ON_V3 =
  "This server has only the v3 HTTP API, so documents are polled. With transport: 'grpc' they are pushed.";

/** The v1 or v3 HTTP API, for Nacos 1.x and for networks where only the HTTP port is open. */
export class HttpTransport extends NetworkTransport<HttpSession> {
  readonly config: HttpConfigTransport;
  readonly naming: HttpNamingTransport;
  /** The addresses of the nodes that had only the v3 API when they were last probed. */
  readonly v3Nodes = new Set<string>();

  constructor(parts: NetworkParts) {
    super(parts);
    const runner = this.addLink({ name: 'http', roles: ['config', 'naming'] }, (server, signal) =>
      new HttpSession(server, this.parts).start(signal),
    );
    runner.link.opened$
      .pipe(
        map(() => runner.link.session?.facts.clientApi),
        distinctUntilChanged(),
      )
      .subscribe((generation) => generation === 'v3' && parts.context.log.log(POLLS_ON_V3));
    this.config = new HttpConfigTransport(runner, parts.context.problems);
    this.naming = new HttpNamingTransport(runner, parts.context.problems);
  }

  protected async probeNode(node: ServerNode, signal: AbortSignal): Promise<void> {
    const session = await new HttpSession(node, this.parts).start(signal);
    session.end('not needed');
    if (session.facts.clientApi === 'v3') this.v3Nodes.add(addressOf(node));
    else this.v3Nodes.delete(addressOf(node));
  }
}
