import { signNamingOverGrpc } from '../auth/signing.js';
import type { ServerNode } from '../connection.settings.js';
import type { Link } from '../link/link.js';
import { NetworkTransport } from '../network.transport.js';
import type { NodeRequest } from '../open-api/node-client.js';
import { type McpDefinition, type McpRelease, mcpReplySchema, toWireRelease } from '../protocol/mcp.js';
import { WireError } from '../protocol/messages.js';
import { type CheckedPush, parseReply } from '../protocol/replies.js';
import { explainGlobalPermission } from '../transport.error.js';
import type { Server } from '../server-list/server.js';
import type { McpTransport } from '../transport.js';
import { GrpcConfigTransport } from './grpc-config.transport.js';
import { GrpcNamingTransport } from './grpc-naming.transport.js';
import { GrpcPatternTransport } from './grpc-pattern.transport.js';
import { type GrpcModule, GrpcSession } from './grpc-session.js';

const ADVICE =
  'Nacos 2 and later serve gRPC 1000 above the HTTP port of serverAddr. If it is mapped elsewhere, set grpcPort or ' +
  "grpcPortOffset. For Nacos 1.x, or where only the HTTP port is open, set transport: 'http'.";

/** Two connections, as the Java client has: trouble with config pushes must not cost the app its registration. */
export class GrpcTransport extends NetworkTransport<GrpcSession> {
  readonly config = new GrpcConfigTransport(this.addLink('config', ['config'], ADVICE));
  readonly naming = new GrpcNamingTransport(this.addLink('naming', ['naming'], ADVICE));
  readonly patterns = {
    config: new GrpcPatternTransport('config', this.config.connection),
    naming: new GrpcPatternTransport('naming', this.naming.connection),
  };
  readonly mcp = new GrpcMcpTransport(this.naming.connection);

  protected createSession(node: ServerNode, module: GrpcModule = 'config'): GrpcSession {
    return new GrpcSession(node, this.parts, module, (push, session) => this.onPush(module, push, session));
  }

  private onPush(module: GrpcModule, push: CheckedPush, session: GrpcSession): void {
    this.patterns[module].onPush(push, session);
    if (push.type !== 'ConnectResetRequest') return this[module].onPush(push, session);
    const { connection } = this[module];
    const { serverIp, serverPort } = push.body;
    // The hint only orders our own list: we dial no address that is not in it.
    const isHinted = ({ host, port }: Server): boolean => host === serverIp && `${port}` === (serverPort ?? `${port}`);
    if (session === connection.session) void connection.move('the server asked us to reconnect', isHinted);
  }
}

/** Shares the naming connection. Java opens a third one for this, which the server does not ask for. */
class GrpcMcpTransport implements McpTransport {
  readonly refreshMs: number;

  constructor(readonly connection: Link<GrpcSession>) {
    this.refreshMs = connection.parts.settings.intervals.servicePollMs;
  }

  query(mcpName: string, version?: string): Promise<McpDefinition | undefined> {
    return this.call('mcp.query', async ({ session, settings, credentials }) => {
      const body = { namespaceId: settings.namingNamespace, mcpName, version };
      const headers = signNamingOverGrpc(credentials);
      const { fields } = await session.request('QueryMcpServerRequest', body, headers, [WireError.notFound]);
      return parseReply(mcpReplySchema, fields).mcpServerDetailInfo ?? undefined;
    });
  }

  release(release: McpRelease): Promise<void> {
    return this.call('mcp.release', async ({ session, settings, credentials }) => {
      const body = toWireRelease(release, settings.namingNamespace);
      await session.request('ReleaseMcpServerRequest', body, signNamingOverGrpc(credentials));
    });
  }

  private call<T>(operation: string, request: NodeRequest<GrpcSession, T>): Promise<T> {
    return this.connection
      .call(operation, (node) => node.traits.require('mcp').then(() => request(node)))
      .catch(explainGlobalPermission);
  }
}
