import type { ServerNode } from '../connection.settings.js';
import { NetworkTransport } from '../network.transport.js';
import { HttpConfigTransport } from './http-config.transport.js';
import { HttpNamingTransport } from './http-naming.transport.js';
import { HttpSession } from './http-session.js';

/** The v1 or v3 HTTP API, for Nacos 1.x and for networks where only the HTTP port is open. */
export class HttpTransport extends NetworkTransport<HttpSession> {
  private readonly link = this.addLink('http', ['config', 'naming']);
  readonly config = new HttpConfigTransport(this.link);
  readonly naming = new HttpNamingTransport(this.link);

  protected createSession(node: ServerNode): HttpSession {
    return new HttpSession(node, this.parts);
  }
}
