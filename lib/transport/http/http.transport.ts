import type { ServerNode } from '../connection.settings.js';
import { type NetworkParts, NetworkTransport } from '../network.transport.js';
import { HttpConfigTransport } from './http-config.transport.js';
import { HttpNamingTransport } from './http-naming.transport.js';
import { HttpSession } from './http-session.js';
import { InstanceApi } from '../open-api/instance.api.js';

/** The v1 HTTP API, for Nacos 1.x and for networks where only the HTTP port is open. */
export class HttpTransport extends NetworkTransport<HttpSession> {
  readonly config: HttpConfigTransport;
  readonly naming: HttpNamingTransport;

  constructor(parts: NetworkParts) {
    super(parts);
    const runner = this.addLink({ name: 'http', roles: ['config', 'naming'] }, (server, signal) =>
      HttpSession.open(server, this.api, signal),
    );
    this.config = new HttpConfigTransport(runner, this.api, parts.context.problems);
    this.naming = new HttpNamingTransport(
      runner,
      new InstanceApi(this.api),
      parts.context.problems,
      parts.settings.intervals,
    );
  }

  protected async probeNode(node: ServerNode, signal: AbortSignal): Promise<void> {
    (await HttpSession.open(node, this.api, signal)).end('not needed');
  }
}
