import { z } from 'zod';
import { NacosClient } from '../../lib/index.js';
import { cleanup } from '../support/cleanup.js';
import type { App } from './app.js';
import type { Referee } from './referee.js';

/** The document of the rollouts. Every process rejects a text whose `size` is no number. */
export const ROLLED = 'rolled.properties';

const schema = z.object({ rolled: z.object({ rev: z.coerce.number(), size: z.coerce.number() }) });

interface Visitor {
  readonly client: NacosClient;
  readonly appName: string;
  readonly clientIp: string;
  readonly acknowledges: boolean;
}

/** Processes that start and close while the apps run, at most one behind the proxy of each app. */
export class Visitors {
  /** Those that have started, and have not begun to close. */
  readonly live = new Map<App, Visitor>();
  private readonly busy = new Set<App>();
  private count = 0;

  constructor(private readonly referee: Referee) {
    cleanup(() => this.closeAll());
  }

  async startOrClose(host: App, acknowledges: boolean) {
    if (this.busy.has(host)) return;
    this.busy.add(host);
    try {
      await (this.live.has(host) ? this.close(host) : this.start(host, acknowledges));
    } finally {
      this.busy.delete(host);
    }
  }

  async closeAll() {
    await Promise.all([...this.live.keys()].map((host) => this.close(host)));
  }

  private async start(host: App, acknowledges: boolean) {
    const { slowness } = this.referee.server;
    // Its name comes first, so rollouts choose it. Its address is new, so it never starts on a beta.
    const identity = { appName: 'audit', clientIp: `127.0.1.${1 + (this.count++ % 250)}` };
    try {
      const client = await NacosClient.start({
        serverAddr: host.proxy.serverAddr,
        ...host.access,
        ...identity,
        // The default, gRPC: over HTTP only the expiry of instances, which is off, would end a process that was cut off.
        requestTimeoutMs: 400 * slowness,
        startupTimeoutMs: 60_000,
        intervals: { beatMs: 100 * slowness, healthCheckMs: 150 * slowness },
        config: { imports: [ROLLED], appDocuments: false, schema, acknowledge: acknowledges },
        cacheDir: false,
        logger: false,
      });
      this.live.set(host, { client, ...identity, acknowledges });
      this.referee.count('visitors');
    } catch (error) {
      if (!this.referee.isRefusal(error)) throw error;
    }
  }

  private async close(host: App) {
    const { client } = this.live.get(host)!;
    this.live.delete(host);
    await client.close();
  }
}
