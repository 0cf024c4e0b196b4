import { merge, type Observable } from 'rxjs';
import type { Log } from '../common/log.js';
import { messageOf } from '../common/nacos.error.js';
import type { ServerListManager } from '../server-list/server-list.manager.js';
import { addressOf, type Server } from '../server-list/server.js';
import { Authenticator } from './auth/authenticator.js';
import { Login } from './auth/login.js';
import { RequestRunner } from './link/request-runner.js';
import type { ConnectionSettings } from './connection.settings.js';
import type { HttpClient } from './open-api/http-client.js';
import { OpenApi } from './open-api/open-api.js';
import { Link } from './link/link.js';
import type { Session, SessionOpener } from './link/session.js';
import { type Lockout, type RequestRecord, Transport } from './transport.js';

export interface NetworkParts {
  readonly settings: ConnectionSettings;
  readonly servers: ServerListManager;
  readonly http: HttpClient;
  readonly log: Log;
}

const NO_ADDRESS_ADVICE =
  'No address was given: set serverAddr or NACOS_SERVER_ADDR, or start a development server with ' +
  '"npx nacos-nest serve".';

/** What gRPC and HTTP share: the login, the links and their upkeep. */
export abstract class NetworkTransport<S extends Session> extends Transport {
  protected readonly api: OpenApi;
  private readonly auth: Authenticator;
  private readonly runners: RequestRunner<S>[] = [];
  private readonly closing = new AbortController();

  constructor(protected readonly parts: NetworkParts) {
    super();
    const { settings, servers, http, log } = parts;
    this.api = new OpenApi(http, settings);
    this.auth = new Authenticator(settings, new Login(http, servers, settings), log);
  }

  get requests$(): Observable<RequestRecord> {
    return merge(...this.runners.map((runner) => runner.requests$));
  }

  get lockout(): Lockout | undefined {
    return this.auth.lockout;
  }

  get lockoutChanged$(): Observable<void> {
    return this.auth.lockoutChanged$;
  }

  /** Resolves if the node answers. It leaves nothing open. */
  abstract probe(server: Server, signal: AbortSignal): Promise<void>;

  async checkHealth(): Promise<void> {
    await Promise.all(this.runners.map(({ link }) => link.checkHealth()));
  }

  async probeServers(): Promise<void> {
    const connected = new Set(this.runners.map(({ link }) => link.state.server));
    const others = this.parts.servers.getServers().filter((server) => !connected.has(addressOf(server)));
    await Promise.all(others.map((server) => this.probeAndReport(server)));
    for (const { link } of this.runners) link.leaveIfUnlisted();
  }

  renewLogin(): Promise<void> {
    return this.auth.renewIfDue();
  }

  close(): void {
    this.closing.abort();
    for (const runner of this.runners) runner.close();
    this.auth.close();
  }

  protected addLink(purpose: string, open: SessionOpener<S>, ownAdvice = ''): RequestRunner<S> {
    const { settings, servers, log } = this.parts;
    const advice = `${settings.usesDefaultAddress ? NO_ADDRESS_ADVICE : ''} ${ownAdvice}`.trim();
    const probe = (server: Server): void => void this.probeAndReport(server);
    const link = new Link({ purpose, open, advice, servers, probe, log, requestTimeoutMs: settings.requestTimeoutMs });
    const runner = new RequestRunner(link, this.auth);
    this.runners.push(runner);
    return runner;
  }

  private async probeAndReport(server: Server): Promise<void> {
    const { servers, log } = this.parts;
    const failure = await this.probe(server, this.closing.signal).then(() => undefined, messageOf);
    const isIn = (list: readonly Server[]): boolean => list.some((each) => addressOf(each) === addressOf(server));
    if (this.closing.signal.aborted || !isIn(servers.getServers())) return;
    const wasHealthy = isIn(servers.getHealthyServers());
    servers.setHealthy(server, failure === undefined);
    if (wasHealthy && failure) log.warn(`The Nacos node ${addressOf(server)} does not answer. ${failure}`);
    if (!wasHealthy && !failure) log.log(`The Nacos node ${addressOf(server)} answers again.`);
  }
}
