import { Subject } from 'rxjs';
import type { ClientContext } from '../common/client-context.js';
import { messageOf } from '../common/nacos.error.js';
import type { ServerListManager } from './server-list/server-list.manager.js';
import { addressOf, type Server } from './server-list/server.js';
import type { AdminTransport } from './protocol/admin.js';
import { Authenticator } from './auth/authenticator.js';
import { Login } from './auth/login.js';
import { RequestRunner } from './link/request-runner.js';
import type { ServerNode } from './connection.settings.js';
import type { Network } from './open-api/node-client.js';
import { Link } from './link/link.js';
import type { Session, SessionOpener } from './link/session.js';
import type { ConfigTransport, NamingTransport, RequestRecord, Transport } from './transport.js';
import { createAdminSender } from './admin/admin-sender.js';
import { ConfigAdminApi } from './admin/config-admin.api.js';
import { NamingAdminApi } from './admin/naming-admin.api.js';

export interface NetworkParts extends Network {
  readonly servers: ServerListManager;
  readonly context: ClientContext;
}

const NO_ADDRESS_ADVICE =
  'No address was given: set serverAddr or NACOS_SERVER_ADDR, or start a development server with ' +
  '"npx nacos-nest serve".';

/** What gRPC and HTTP share: the login, the links and the probes of other nodes. */
export abstract class NetworkTransport<S extends Session> implements Transport {
  abstract readonly config: ConfigTransport;
  abstract readonly naming: NamingTransport;
  readonly connections: Link<S>[] = [];
  readonly stateChanged$ = new Subject<void>();
  readonly requests$ = new Subject<RequestRecord>();
  private readonly auth: Authenticator;
  private readonly closing = new AbortController();
  private configRunner?: RequestRunner<S>;

  constructor(protected readonly parts: NetworkParts) {
    const { settings, servers, http, context } = parts;
    this.auth = new Authenticator(settings, new Login(http, servers, settings), context.problems);
  }

  /** Resolves if the server answers at any of its addresses. It leaves nothing open. */
  async probe(server: Server, signal: AbortSignal): Promise<void> {
    await this.parts.settings.tls?.renew?.(0);
    const options = { signal, timeoutMs: this.parts.settings.requestTimeoutMs };
    return this.parts.http.hosts.firstNodeToAnswer(server, (node, own) => this.probeNode(node, own), options);
  }

  /** Its requests go to the node of the config connection. */
  get admin(): AdminTransport {
    const send = createAdminSender(this.configRunner!);
    return { config: new ConfigAdminApi(send, this.config), naming: new NamingAdminApi(send) };
  }

  async probeServers(): Promise<void> {
    const connected = new Set(this.connections.map((link) => link.state.server));
    const others = this.parts.servers.getServers().filter((server) => !connected.has(addressOf(server)));
    await Promise.all(others.map((server) => this.probeAndReport(server)));
    for (const link of this.connections) link.leaveIfUnlisted();
  }

  close(): void {
    this.closing.abort();
    for (const link of this.connections) link.close();
    this.requests$.complete();
    this.auth.close();
  }

  protected abstract probeNode(node: ServerNode, signal: AbortSignal): Promise<void>;

  /** It opens no socket until its first request. */
  protected addLink(label: Pick<Link<S>, 'name' | 'roles'>, open: SessionOpener<S>, ownAdvice = ''): RequestRunner<S> {
    const { settings, servers, http, context } = this.parts;
    const link = new Link({
      ...label,
      open,
      advice: `${settings.usesDefaultAddress ? NO_ADDRESS_ADVICE : ''} ${ownAdvice}`.trim(),
      settings,
      servers,
      hosts: http.hosts,
      probe: (server) => void this.probeAndReport(server),
      context,
    });
    this.connections.push(link);
    link.state$.subscribe(() => this.stateChanged$.next());
    const runner = new RequestRunner(link, this.parts, this.auth, (request) => this.requests$.next(request));
    if (label.roles.includes('config')) this.configRunner ??= runner;
    return runner;
  }

  private async probeAndReport(server: Server): Promise<void> {
    const { servers } = this.parts;
    const { log } = this.parts.context;
    const failure = await this.probe(server, this.closing.signal).then(() => undefined, messageOf);
    const isIn = (list: readonly Server[]): boolean => list.some((each) => addressOf(each) === addressOf(server));
    if (this.closing.signal.aborted || !isIn(servers.getServers())) return;
    const wasHealthy = isIn(servers.getHealthyServers());
    servers.setHealthy(server, failure === undefined);
    if (wasHealthy && failure) log.warn(`The Nacos node ${addressOf(server)} does not answer. ${failure}`);
    if (!wasHealthy && !failure) log.log(`The Nacos node ${addressOf(server)} answers again.`);
  }
}
