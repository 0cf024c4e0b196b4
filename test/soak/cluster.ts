import { NestFactory } from '@nestjs/core';
import { EmbeddedNacos } from '../../lib/embedded/index.js';
import { Rejection } from '../../lib/embedded/rejection.js';
import { ConfigManager, NacosModule, type NacosModuleOptions, NacosStatus, NamingService } from '../../lib/index.js';
import { setAccess } from '../support/access.js';
import { moduleOf } from '../support/app.js';
import { cleanup, tempDir } from '../support/cleanup.js';
import { FaultProxy } from '../support/fault-proxy.js';

const ACCOUNT = { username: 'soak', password: 'soak-password' };

/** Each app has an account of its own, so that one can lose its rights. */
const USERS = ['app-0', 'app-1', 'app-2', 'app-3'].map((username) => ({
  username,
  password: 'app-password',
  permissions: [{ access: 'rw' as const }],
}));
const AUTH = { ...ACCOUNT, users: USERS };

type Timings = NonNullable<Parameters<typeof EmbeddedNacos.start>[0]>['timings'];

/** A server with a login that keeps its documents through a restart, as one with a database does. */
export class RestartableNacos {
  private readonly proxies: FaultProxy[] = [];
  private readonly forbidden = new Set<string>();

  private constructor(
    public server: EmbeddedNacos,
    private readonly timings: Timings,
  ) {
    cleanup(() => this.server.close());
  }

  static async start(timings?: Timings) {
    return new RestartableNacos(await EmbeddedNacos.start({ auth: AUTH, timings }), timings);
  }

  contentOf(dataId: string, server = this.server) {
    return server['state'].documents.get({ dataId, group: 'DEFAULT_GROUP', namespace: 'public' })?.content;
  }

  /** A Nest app behind a proxy of its own. */
  async startApp(options: NacosModuleOptions) {
    const proxy = await FaultProxy.start(this.server);
    const { username, password } = USERS[this.proxies.push(proxy) - 1];
    const nacos = NacosModule.forRoot({
      serverAddr: proxy.serverAddr,
      cacheDir: tempDir(),
      username,
      password,
      ...options,
    });
    const app = await NestFactory.createApplicationContext(moduleOf({ imports: [nacos] }), {
      logger: false,
      abortOnError: false,
    });
    cleanup(() => app.close());
    return {
      app,
      proxy,
      config: app.get(ConfigManager),
      naming: app.get(NamingService),
      status: app.get(NacosStatus),
      username,
    };
  }

  setForbidden(username: string, isForbidden: boolean) {
    this.forbidden[isForbidden ? 'add' : 'delete'](username);
    setAccess(this.server, isForbidden ? '' : 'rw', username);
  }

  /** For a while it knows no account, as official Nacos does just after its ports have opened. */
  forgetAccountsFor(ms: number) {
    const { accounts } = this.server['state'];
    const login = accounts.login.bind(accounts);
    const loadedAt = performance.now() + ms;
    accounts.revokeTokens();
    accounts.login = (credentials) => {
      if (performance.now() < loadedAt) throw new Rejection(500, `User ${credentials.username} not found`);
      return login(credentials);
    };
  }

  /** Runs `whileDown` on the new server, while every proxy refuses. */
  async restart(whileDown?: () => Promise<unknown>) {
    await Promise.all(this.proxies.map((proxy) => proxy.refuse()));
    const old = this.server;
    const next = await EmbeddedNacos.start({ auth: AUTH, timings: this.timings });
    await old.close();
    for (const { dataId } of old['state'].documents.keys()) void next.publish(dataId, this.contentOf(dataId, old)!);
    this.server = next;
    for (const username of this.forbidden) setAccess(next, '', username);
    await whileDown?.();
    for (const proxy of this.proxies) proxy.targetPort = next.port;
    await Promise.all(this.proxies.map((proxy) => proxy.restore()));
  }
}

export type SoakApp = Awaited<ReturnType<RestartableNacos['startApp']>>;
