import type { Connection } from '../../common/connection.js';
import { signNamingOverGrpc } from '../auth/signing.js';
import type { ServerNode } from '../connection.settings.js';
import type { NodeRequest, RequestRunner } from '../link/request-runner.js';
import { type NetworkParts, NetworkTransport } from '../network.transport.js';
import { type McpDefinition, type McpRelease, toWireRelease } from '../protocol/mcp.js';
import { WireError } from '../protocol/messages.js';
import type { CheckedPush } from '../protocol/replies.js';
import { explainGlobalPermission } from '../transport.error.js';
import type { Server } from '../server-list/server.js';
import type { McpTransport } from '../transport.js';
import { GrpcConfigTransport } from './grpc-config.transport.js';
import { GrpcNamingTransport } from './grpc-naming.transport.js';
import { GrpcPatternTransport } from './grpc-pattern.transport.js';
import { GrpcSession } from './grpc-session.js';

const ADVICE =
  'Nacos 2 and later serve gRPC 1000 above the HTTP port of serverAddr. If it is mapped elsewhere, set grpcPort or ' +
  "grpcPortOffset. For Nacos 1.x, or where only the HTTP port is open, set transport: 'http'.";

/** Two connections, as the Java client has: trouble with config pushes must not cost the app its registration. */
export class GrpcTransport extends NetworkTransport<GrpcSession> {
  readonly config: GrpcConfigTransport;
  readonly naming: GrpcNamingTransport;
  private readonly runners = { config: this.addModule('config'), naming: this.addModule('naming') };
  readonly patterns = {
    config: new GrpcPatternTransport('config', this.runners.config),
    naming: new GrpcPatternTransport('naming', this.runners.naming),
  };
  readonly mcp = new GrpcMcpTransport(this.runners.naming);

  constructor(parts: NetworkParts) {
    super(parts);
    this.config = new GrpcConfigTransport(this.runners.config);
    this.naming = new GrpcNamingTransport(this.runners.naming);
  }

  protected probeNode(node: ServerNode, signal: AbortSignal): Promise<void> {
    return GrpcSession.probe(node, this.parts.settings, signal);
  }

  private addModule(module: 'config' | 'naming'): RequestRunner<GrpcSession> {
    const onPush = (push: CheckedPush, session: GrpcSession): void => {
      this.patterns[module].onPush(push, session);
      if (push.type !== 'ConnectResetRequest') return this[module].onPush(push, session);
      const { serverIp, serverPort } = push.body;
      // The hint only orders our own list: we dial no address that is not in it.
      const isHinted = ({ host, port }: Server): boolean =>
        host === serverIp && String(port) === (serverPort ?? `${port}`);
      if (session === runner.link.session) void runner.link.move('the server asked us to reconnect', isHinted);
    };
    const parts = { settings: this.parts.settings, module, onPush };
    const runner = this.addLink(
      { name: module, roles: [module] },
      (server, signal) => GrpcSession.open(server, parts, signal),
      ADVICE,
    );
    return runner;
  }
}

/** Shares the naming connection. Java opens a third one for this, which the server does not ask for. */
class GrpcMcpTransport implements McpTransport {
  readonly connection: Connection;
  readonly refreshMs: number;

  constructor(private readonly runner: RequestRunner<GrpcSession>) {
    this.connection = runner.link;
    this.refreshMs = runner.network.settings.intervals.servicePollMs;
  }

  query(mcpName: string, version?: string): Promise<McpDefinition | undefined> {
    return this.call('mcp.query', async ({ session, settings, credentials }) => {
      const body = { namespaceId: settings.namingNamespace, mcpName, version };
      const reply = await session.query('QueryMcpServerRequest', body, signNamingOverGrpc(credentials), [
        WireError.notFound,
      ]);
      return reply.mcpServerDetailInfo ?? undefined;
    });
  }

  release(release: McpRelease): Promise<void> {
    return this.call('mcp.release', async ({ session, settings, credentials }) => {
      const body = toWireRelease(release, settings.namingNamespace);
      await session.request('ReleaseMcpServerRequest', body, signNamingOverGrpc(credentials));
    });
  }

  private call<T>(operation: string, request: NodeRequest<GrpcSession, T>): Promise<T> {
    return this.runner
      .call(operation, (node) => node.traits.require('mcp').then(() => request(node)))
      .catch(explainGlobalPermission);
  }
}
