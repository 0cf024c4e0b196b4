import type { Connection } from '../../common/connection.js';
import { type McpDefinition, type McpRelease, toDefinition, toWireRelease } from '../protocol/mcp.js';
import { type ReplyOf, type RequestOf, WireError } from '../protocol/messages.js';
import { signNaming } from '../auth/signing.js';
import type { ConnectionSettings } from '../connection.settings.js';
import type { RequestRunner } from '../link/request-runner.js';
import type { McpTransport } from '../optional-features.js';
import { explainGlobalPermission } from './global-permission.js';
import type { GrpcSession } from './grpc-session.js';

/** Shares the naming connection. Java opens a third one for this, which the server does not ask for. */
export class GrpcMcpTransport implements McpTransport {
  readonly refreshMs: number;

  constructor(
    private readonly runner: RequestRunner<GrpcSession>,
    private readonly settings: ConnectionSettings,
  ) {
    this.refreshMs = settings.intervals.servicePollMs;
  }

  get connection(): Connection {
    return this.runner.link;
  }

  async query(mcpName: string, version?: string): Promise<McpDefinition | undefined> {
    const body = { namespaceId: this.settings.namingNamespace, mcpName, version };
    const { mcpServerDetailInfo } = await this.send('mcp.query', 'QueryMcpServerRequest', body, [WireError.notFound]);
    return mcpServerDetailInfo ? toDefinition(mcpServerDetailInfo) : undefined;
  }

  async release(release: McpRelease): Promise<void> {
    await this.send('mcp.release', 'ReleaseMcpServerRequest', toWireRelease(release, this.settings.namingNamespace));
  }

  private send<T extends 'QueryMcpServerRequest' | 'ReleaseMcpServerRequest'>(
    operation: string,
    type: T,
    body: RequestOf<T>,
    expectedErrors?: readonly number[],
  ): Promise<ReplyOf<T>> {
    return this.runner
      .call(operation, async (session, { accessToken, keys }) => {
        session.requireAbility('mcp');
        const headers = { ...(accessToken && { accessToken }), ...(keys && signNaming(keys)) };
        return session.request(type, body, headers, expectedErrors);
      })
      .catch(explainGlobalPermission);
  }
}
