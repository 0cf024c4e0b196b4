import type { Connection } from '../../common/connection.js';
import { signNamingOverGrpc } from '../auth/signing.js';
import type { NodeRequest, RequestRunner } from '../link/request-runner.js';
import type { McpTransport } from '../transport.js';
import { type McpDefinition, type McpRelease, toWireRelease } from '../protocol/mcp.js';
import { WireError } from '../protocol/messages.js';
import { explainGlobalPermission } from '../server-errors.js';
import type { GrpcSession } from './grpc-session.js';

/** Shares the naming connection. Java opens a third one for this, which the server does not ask for. */
export class GrpcMcpTransport implements McpTransport {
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
