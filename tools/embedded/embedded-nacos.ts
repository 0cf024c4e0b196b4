import { isIPv6 } from 'node:net';
import { Lifetime } from '../../lib/common/lifetime.js';
import { quote } from '../../lib/common/log.js';
import { messageOf, NacosError } from '../../lib/common/nacos.error.js';
import type { DocumentKey } from '../../lib/transport/protocol/document.js';
import { type GrayOptions, variantNamed } from '../../lib/transport/protocol/gray-rule.js';
import { toGrayName } from '../../lib/transport/protocol/gray.js';
import { type Instance, instanceId } from '../../lib/transport/protocol/instance.js';
import { WireError } from '../../lib/transport/protocol/messages.js';
import { checkName, DEFAULT_GROUP, normalizeNamespace } from '../../lib/transport/protocol/names.js';
import { McpServers } from '../memory/mcp-servers.js';
import { Refusal } from '../memory/refusal.js';
import { editWhole, type OperatorEdit, type ServiceRef } from '../memory/registry.js';
import { type EmbeddedNacosOptions, resolveServerSettings } from './embedded.options.js';
import { FolderStore } from './folder/folder-store.js';
import { GrpcEndpoint } from './grpc/grpc-endpoint.js';
import { HttpEndpoint } from './http/http-endpoint.js';
import { PortPair } from './port-pair.js';
import { ServerState } from './server-state.js';
import { Timers } from './timers.js';

export interface Scope {
  /** Default `DEFAULT_GROUP`. */
  group?: string;
  /** Default `public`. */
  namespace?: string;
}

export interface InstanceUpdate extends OperatorEdit, Scope {
  ip: string;
  port: number;
}

const LOOPBACK_OF_WILDCARD = new Map([
  ['0.0.0.0', '127.0.0.1'],
  ['::', '::1'],
]);

function checkedScope({ group = DEFAULT_GROUP, namespace }: Scope): Required<Scope> {
  return { group: checkName('group', group), namespace: checkName('namespace', normalizeNamespace(namespace)) };
}

function checkedKey(dataId: string, scope: Scope): DocumentKey {
  return { dataId: checkName('dataId', dataId), ...checkedScope(scope) };
}

function checkedRef(service: string, scope: Scope): ServiceRef {
  return { name: checkName('service', service), ...checkedScope(scope) };
}

/** A one-node Nacos server for development and tests, which speaks the real gRPC and HTTP protocols. */
export class EmbeddedNacos {
  /** `host:port`, for a client's `serverAddr`. */
  readonly serverAddr: string;
  /** Where a browser finds the console. */
  readonly consoleUrl: string;

  private constructor(
    /** The HTTP port. gRPC listens 1000 above it. */
    readonly port: number,
    private readonly state: ServerState,
    private readonly grpc: GrpcEndpoint,
    private readonly lifetime: Lifetime,
  ) {
    const host = LOOPBACK_OF_WILDCARD.get(state.settings.host) ?? state.settings.host;
    this.serverAddr = `${isIPv6(host) ? `[${host}]` : host}:${port}`;
    const { tls, contextPath } = state.settings;
    this.consoleUrl = `${tls?.http ? 'https' : 'http'}://${this.serverAddr}${contextPath}/`;
  }

  static async start(options: EmbeddedNacosOptions = {}): Promise<EmbeddedNacos> {
    const settings = resolveServerSettings(options);
    const lifetime = new Lifetime();
    return lifetime.guard(async () => {
      const state = new ServerState(settings, lifetime.own(new Timers()));
      if (settings.dir) lifetime.own(await FolderStore.open(settings.dir, state));
      const http = lifetime.own(new HttpEndpoint(state));
      const grpc = lifetime.own(new GrpcEndpoint(state));
      const port = await lifetime.own(new PortPair(http.server, grpc.server)).listen(settings.host, settings.port);
      return new EmbeddedNacos(port, state, grpc, lifetime);
    });
  }

  /** Without `type`, the extension of `dataId` gives it. With `betaIps` or `tag`, it publishes a gray variant. */
  publish(dataId: string, content: string, options: Scope & GrayOptions & { type?: string } = {}): Promise<void> {
    return this.change(() => this.state.publish(checkedKey(dataId, options), content, options));
  }

  remove(dataId: string, scope: Scope = {}): Promise<void> {
    return this.change(() => this.state.documents.remove(this.state.checkDocument(checkedKey(dataId, scope))));
  }

  /** Stops the beta, or with `tag` the variant for that tag. */
  stopGray(dataId: string, options: Scope & { tag?: string } = {}): Promise<void> {
    return this.change(async () =>
      this.state.documents.gray.stop(checkedKey(dataId, options), toGrayName(variantNamed(options.tag))),
    );
  }

  /** All instances of a service as they are now, the disabled ones included. */
  instances(service: string, scope: Scope = {}): Instance[] {
    return this.state.registry.instances(checkedRef(service, scope));
  }

  /**
   * Edits an instance as an operator does in the Nacos console: from then on, its weight, `enabled` and all the metadata
   * that it has win over what it registers. `healthy` alone leaves those free.
   */
  updateInstance(service: string, update: InstanceUpdate, scope: Scope = update): Promise<void> {
    return this.change(async () => {
      const { ip, port, weight, enabled, healthy, metadata } = update;
      const matches = this.instances(service, scope).filter((one) => one.ip === ip && one.port === port);
      if (matches.length === 0) {
        throw new NacosError(
          'NO_INSTANCE',
          `The service ${quote(service)} has no instance at ${quote(`${ip}:${port}`)}.`,
        );
      }
      const ref = checkedRef(service, scope);
      const isEdit = (weight ?? enabled ?? metadata) !== undefined;
      await Promise.all(
        matches.map((one) =>
          this.state.registry.edit(ref, instanceId(one), (before) => ({
            ...(isEdit ? editWhole(one, update) : before),
            healthy: healthy ?? before.healthy,
          })),
        ),
      );
    });
  }

  /** Switches an MCP tool on or off, as an operator does in the console. The default version is the latest. */
  switchMcpTool(
    server: string,
    tool: string,
    enabled: boolean,
    { version, namespace }: { version?: string; namespace?: string } = {},
  ): Promise<void> {
    const servers = new McpServers(this.state.documents, normalizeNamespace(namespace));
    return this.change(() => servers.switchTool(server, version, tool, enabled));
  }

  /** How many gRPC connections and held long polls listen to the document. */
  listenerCount(dataId: string, scope: Scope = {}): number {
    return this.state.documents.listListeners(checkedKey(dataId, scope)).length;
  }

  /** How many gRPC connections subscribe to the service. HTTP clients poll, and are not counted. */
  subscriberCount(service: string, scope: Scope = {}): number {
    return this.state.registry.listSubscribers(checkedRef(service, scope)).length;
  }

  /** Voids every token given out so far, as a change of the signing key does. */
  revokeTokens(): void {
    this.state.accounts.revokeTokens();
  }

  /** Asks every gRPC client to connect anew, as rebalancing does: to `serverAddr` (`host:port`), if given. */
  resetConnections(serverAddr?: string): void {
    const [, serverIp, serverPort] = /^(.+):(\d+)$/.exec(serverAddr ?? '') ?? [];
    if (serverAddr !== undefined && !serverIp) {
      throw new NacosError('INVALID_ARGUMENT', `The address ${quote(serverAddr)} must be host:port.`);
    }
    this.grpc.resetConnections({ serverIp, serverPort });
  }

  /** Drops every connection and frees both ports. */
  close(): Promise<void> {
    return this.lifetime.close();
  }

  private async change(action: () => Promise<void>): Promise<void> {
    if (this.lifetime.signal.aborted) throw new NacosError('CLOSED', 'The embedded server is closed.');
    try {
      await action();
    } catch (error) {
      if (error instanceof NacosError) throw error;
      const code = error instanceof Refusal && error.code < WireError.failed ? 'INVALID_ARGUMENT' : 'SERVER_ERROR';
      throw new NacosError(code, `The embedded server did not make the change: ${messageOf(error)}`);
    }
  }
}
