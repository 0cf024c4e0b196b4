import { randomBytes } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { firstValueFrom } from 'rxjs';
import { hasCode } from '../../lib/common/nacos.error.js';
import { type Instance, NacosClient } from '../../lib/index.js';
import type { GrayIdentity } from '../../lib/transport/protocol/gray.js';
import { parseServers } from '../../lib/transport/server-list/server.js';
import { cleanup } from '../support/cleanup.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { CIPHER, type SoakServer } from './server.js';

const IDLE_AFTER_MS = 2000;
const ASK_EVERY_MS = 300;

/** The nodes of `NACOS_SERVER_ADDR`. */
export function givenNodes() {
  const nodes = parseServers(process.env.NACOS_SERVER_ADDR!);
  if (nodes.some(({ host }) => host !== '127.0.0.1')) throw new Error('Every node must be on 127.0.0.1.');
  return nodes;
}

/**
 * The server of `NACOS_SERVER_ADDR`. Others may be using it, so the soak keeps to a new namespace and leaves the server
 * itself alone. It learns what the server holds by asking, through clients that watch and cache nothing.
 */
export class GivenNacos implements SoakServer {
  readonly slowness = 4;
  readonly faults = {};
  isNacos3 = false;
  readonly namespace = `soak-${randomBytes(5).toString('hex')}`;
  private readonly clients = new Map<string, Promise<NacosClient>>();
  private readonly answers = new Map<string, { ask: () => Promise<unknown>; value?: unknown }>();
  private refreshing: Promise<unknown> = Promise.resolve();

  static async start() {
    const nacos = new GivenNacos();
    const { config, admin } = await nacos.client();
    cleanup(async () => {
      for (const { dataId, group } of await admin.listDocuments()) await config.removeConfig(dataId, { group });
    });
    nacos.isNacos3 = await firstValueFrom(config.watchDataIds('*.properties')).then(
      () => true,
      (error) => (hasCode(error, 'NOT_SUPPORTED') ? false : Promise.reject(error)),
    );
    return nacos;
  }

  async admit() {
    const { NACOS_USERNAME: username, NACOS_PASSWORD: password } = process.env;
    return { proxy: await FaultProxy.start(givenNodes()[0]), namespace: this.namespace, username, password };
  }

  restoreRights() {}

  /** One at a time, so that an older answer never replaces a newer one. */
  async refresh() {
    const askAll = async () => {
      await delay(ASK_EVERY_MS);
      await Promise.all([...this.answers.values()].map(async (each) => (each.value = await each.ask())));
    };
    await (this.refreshing = this.refreshing.then(askAll, askAll));
  }

  contentOf(dataId: string, identity: GrayIdentity = {}) {
    const ask = async () => (await this.client(identity)).config.getConfig(dataId);
    return this.lastAnswer(`${dataId} for ${JSON.stringify(identity)}`, ask);
  }

  instances(service: string, group?: string) {
    const ask = async () => (await this.client()).admin.listInstances(service, { group });
    return this.lastAnswer<Instance[]>(service, ask) ?? [];
  }

  async hasBeta(dataId: string) {
    return (await (await this.client()).admin.getGray(dataId)) !== undefined;
  }

  async write(dataId: string, content?: string) {
    const { config } = await this.client();
    await (content === undefined ? config.removeConfig(dataId) : config.publishConfig(dataId, content));
  }

  async stopBeta(dataId: string) {
    await (await this.client()).admin.stopGray(dataId);
  }

  async switchMcpTool(server: string, tool: string, enabled: boolean) {
    const { config, parts } = await this.client();
    const { id, version, tools } = (await parts.transport.mcp!.query(server))!;
    const content = JSON.stringify({ tools, toolsMeta: { [tool]: { enabled } } });
    await config.publishConfig(`${id}-${version}-mcp-tools.json`, content, { group: 'mcp-tools' });
  }

  untilIdle() {
    return delay(IDLE_AFTER_MS);
  }

  /** From now on, each `refresh` asks this question too. */
  private lastAnswer<T>(question: string, ask: () => Promise<T>) {
    if (!this.answers.has(question)) this.answers.set(question, { ask });
    return this.answers.get(question)!.value as T | undefined;
  }

  private client(identity: GrayIdentity = {}) {
    const id = JSON.stringify(identity);
    if (!this.clients.has(id)) {
      const client = NacosClient.start({
        serverAddr: `127.0.0.1:${givenNodes()[0].port}`,
        namespace: this.namespace,
        ...identity,
        requestTimeoutMs: 30_000,
        cacheDir: false,
        config: { cipher: CIPHER },
        logger: false,
      });
      cleanup(async () => (await client).close());
      this.clients.set(id, client);
    }
    return this.clients.get(id)!;
  }
}
