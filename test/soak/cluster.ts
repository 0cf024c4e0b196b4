import { NestFactory } from '@nestjs/core';
import { EmbeddedNacos } from '../../lib/embedded/index.js';
import { ConfigManager, NacosModule, type NacosModuleOptions, NamingService } from '../../lib/index.js';
import { moduleOf } from '../support/app.js';
import { cleanup, tempDir } from '../support/cleanup.js';
import { FaultProxy } from '../support/fault-proxy.js';

const ACCOUNT = { username: 'soak', password: 'soak-password' };

type Timings = NonNullable<Parameters<typeof EmbeddedNacos.start>[0]>['timings'];

/** A server with a login that keeps its documents through a restart, as one with a database does. */
export class RestartableNacos {
  private readonly proxies: FaultProxy[] = [];

  private constructor(
    public server: EmbeddedNacos,
    private readonly timings: Timings,
  ) {
    cleanup(() => this.server.close());
  }

  static async start(timings?: Timings) {
    return new RestartableNacos(await EmbeddedNacos.start({ auth: ACCOUNT, timings }), timings);
  }

  contentOf(dataId: string, server = this.server) {
    return server['state'].documents.get({ dataId, group: 'DEFAULT_GROUP', namespace: 'public' })?.content;
  }

  /** A Nest app behind a proxy of its own. */
  async startApp(options: NacosModuleOptions) {
    const proxy = await FaultProxy.start(this.server);
    this.proxies.push(proxy);
    const nacos = NacosModule.forRoot({ serverAddr: proxy.serverAddr, cacheDir: tempDir(), ...ACCOUNT, ...options });
    const app = await NestFactory.createApplicationContext(moduleOf({ imports: [nacos] }), {
      logger: false,
      abortOnError: false,
    });
    cleanup(() => app.close());
    return { app, proxy, config: app.get(ConfigManager), naming: app.get(NamingService) };
  }

  /** Runs `whileDown` on the new server, while every proxy refuses. */
  async restart(whileDown?: () => Promise<unknown>) {
    await Promise.all(this.proxies.map((proxy) => proxy.refuse()));
    const old = this.server;
    const next = await EmbeddedNacos.start({ auth: ACCOUNT, timings: this.timings });
    await old.close();
    for (const { dataId } of old['state'].documents.keys()) void next.publish(dataId, this.contentOf(dataId, old)!);
    this.server = next;
    await whileDown?.();
    for (const proxy of this.proxies) proxy.targetPort = next.port;
    await Promise.all(this.proxies.map((proxy) => proxy.restore()));
  }
}

export type SoakApp = Awaited<ReturnType<RestartableNacos['startApp']>>;
