import { setImmediate as nextTurn } from 'node:timers/promises';
import { EmbeddedNacos } from '../../tools/embedded/index.js';
import { Refusal } from '../../tools/memory/refusal.js';
import type { GrayIdentity } from '../../lib/transport/protocol/gray.js';
import { setAccess } from '../support/access.js';
import { cleanup } from '../support/cleanup.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { CIPHER, type SoakServer } from './server.js';

/** Each app has an account of its own, so that one can lose its rights. */
const USERS = ['app-0', 'app-1', 'app-2', 'app-3'].map((username) => ({
  username,
  password: 'app-password',
  permissions: [{ access: 'rw' as const }],
}));
const AUTH = { username: 'soak', password: 'soak-password', users: USERS };
const SLOW_START_MS = 700;

type Timings = NonNullable<Parameters<typeof EmbeddedNacos.start>[0]>['timings'];

/** An embedded server with a login that keeps its documents through a restart, as one with a database does. */
export class RestartableNacos implements SoakServer {
  readonly namespace = 'public';
  readonly slowness = 1;
  readonly isNacos3 = true;
  readonly faults = {
    revoke: () => this.server.revokeTokens(),
    reset: () => this.server.resetConnections(),
    forbid: (username: string) => this.setForbidden(username, true),
    restart: () => this.restart(this.whileDown),
    'slow-start': () => this.restart(() => this.whileDown().then(() => this.forgetAccountsFor(SLOW_START_MS))),
  };
  /** Runs during each restart that is one of the `faults`. */
  whileDown = (): Promise<unknown> => Promise.resolve();
  private readonly proxies: FaultProxy[] = [];
  private readonly forbidden = new Set<string>();

  private constructor(
    private server: EmbeddedNacos,
    private readonly timings: Timings,
  ) {
    cleanup(() => this.server.close());
  }

  static async start(timings?: Timings) {
    return new RestartableNacos(await EmbeddedNacos.start({ auth: AUTH, timings }), timings);
  }

  async admit() {
    const proxy = await FaultProxy.start(this.server);
    proxy.hidesCloses = true;
    const { username, password } = USERS[this.proxies.push(proxy) - 1];
    return { proxy, username, password };
  }

  restoreRights(username: string) {
    this.setForbidden(username, false);
  }

  async refresh() {}

  contentOf(dataId: string, client: GrayIdentity = {}) {
    const key = this.toKey(dataId);
    const document = this.server['state'].documents.servedTo(key, client);
    return document && dataId.startsWith('cipher-') ? (CIPHER.decrypt(document, key) as string) : document?.content;
  }

  instances(service: string, group?: string) {
    return this.server.instances(service, { group });
  }

  async hasBeta(dataId: string) {
    return this.server['state'].documents.gray.get(this.toKey(dataId), 'beta') !== undefined;
  }

  write(dataId: string, content?: string) {
    return content === undefined ? this.server.remove(dataId) : this.server.publish(dataId, content);
  }

  stopBeta(dataId: string) {
    return this.server.stopGray(dataId);
  }

  switchMcpTool(server: string, tool: string, enabled: boolean) {
    return this.server.switchMcpTool(server, tool, enabled);
  }

  /** On a busy machine, a timeout can fire while its request is still in a socket. */
  async untilIdle() {
    for (let turns = 0; turns < 20; turns++) await nextTurn();
  }

  /** Runs `whileDown` on the new server, while every proxy is down. */
  async restart(whileDown: () => Promise<unknown>) {
    await Promise.all(this.proxies.map((proxy) => proxy.refuse()));
    const old = this.server;
    this.server = await EmbeddedNacos.start({ auth: AUTH, timings: this.timings });
    copyDocuments(old, this.server);
    for (const username of this.forbidden) setAccess(this.server, '', username);
    await old.close();
    await whileDown();
    for (const proxy of this.proxies) proxy.targetPort = this.server.port;
    await Promise.all(this.proxies.map((proxy) => proxy.restore()));
  }

  private toKey(dataId: string) {
    return { dataId, group: 'DEFAULT_GROUP', namespace: this.namespace };
  }

  private setForbidden(username: string, isForbidden: boolean) {
    this.forbidden[isForbidden ? 'add' : 'delete'](username);
    setAccess(this.server, isForbidden ? '' : 'rw', username);
  }

  /** For a while it knows no account, as official Nacos does just after its ports have opened. */
  private forgetAccountsFor(ms: number) {
    const { accounts } = this.server['state'];
    const login = accounts.login.bind(accounts);
    const loadedAt = performance.now() + ms;
    accounts.revokeTokens();
    accounts.login = (credentials) => {
      if (performance.now() < loadedAt) throw new Refusal(500, `User ${credentials.username} not found`);
      return login(credentials);
    };
  }
}

/** Only the last changes of each document's history are kept, so that the history does not look like a leak. */
function copyDocuments(source: EmbeddedNacos, target: EmbeddedNacos) {
  const [from, to] = [source['state'].documents, target['state'].documents];
  for (const key of from.keys()) {
    to.apply(key, from.get(key));
    for (let count = from.history.list(key).length; count > 2; count--) from.history['dropOldest'](key);
  }
  Object.assign(to, { history: from.history });
  Object.assign(to.gray, { variants: from.gray['variants'] });
}
