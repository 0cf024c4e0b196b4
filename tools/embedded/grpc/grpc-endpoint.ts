import { performServerHandshake } from 'node:http2';
import { createServer, type Server as NetServer, type Socket } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import * as v from 'valibot';
import { messageOf } from '../../../lib/common/nacos.error.js';
import { GrpcStatus, HTTP2_OPTIONS, raiseConnectionWindow } from '../../../lib/transport/protocol/grpc-framing.js';
import { getReplyType, WireError } from '../../../lib/transport/protocol/messages.js';
import { type Payload, STREAM_PATH, UNARY_PATH } from '../../../lib/transport/protocol/payload.codec.js';
import { checkParams } from '../../memory/checks.js';
import { FilterRefusal, Refusal } from '../../memory/refusal.js';
import { toServerTlsOptions } from '../port-pair.js';
import type { ServerState } from '../server-state.js';
import { ClientConnection } from './client-connection.js';
import { configHandlers } from './config-handlers.js';
import { failure, type RequestHandler } from './handler.js';
import { mcpHandlers } from './mcp-handlers.js';
import { namingHandlers } from './naming-handlers.js';
import { patternHandlers } from './pattern-handlers.js';
import { ServerCall } from './server-call.js';

/** The first message on the stream. */
interface ConnectionSetup {
  labels?: Record<string, string>;
  abilityTable?: Record<string, boolean> | null;
}

const SUCCESS = { resultCode: 200, errorCode: 0, success: true };
const ABILITIES = { supportPersistentInstanceByGrpc: true, fuzzyWatch: true, mcp: true };
const SETUP_ACK = { headers: {}, abilityTable: ABILITIES, module: 'internal' };

function errorReply(errorCode: number, message: string, resultCode = 500): Payload {
  return { type: 'ErrorResponse', body: { ...failure(errorCode, message), resultCode } };
}

/** The gRPC port. Each socket is one client. */
export class GrpcEndpoint {
  readonly server: NetServer;
  private readonly clients = new Set<ClientConnection>();
  private readonly handlers: Map<string, RequestHandler>;

  constructor(private readonly state: ServerState) {
    this.handlers = new Map(
      Object.entries({
        ...configHandlers(state),
        ...namingHandlers(state),
        ...patternHandlers(state),
        ...mcpHandlers(state),
      }),
    );
    const accept = (socket: Socket): void => this.accept(socket);
    const { tls } = state.settings;
    this.server = tls?.grpc
      ? createTlsServer({ ...toServerTlsOptions(tls), ALPNProtocols: ['h2'] }, accept)
      : createServer(accept);
  }

  resetConnections(target: { serverIp?: string; serverPort?: string }): void {
    for (const client of this.clients) {
      if (client.isRegistered)
        client.push('ConnectResetRequest', target.serverIp ? { ...target, connectionId: client.id } : {});
    }
  }

  close(): void {
    for (const client of this.clients) {
      client.close();
      client.disconnect();
    }
  }

  private accept(socket: Socket): void {
    const client = new ClientConnection(socket, this.state.settings.timings);
    this.clients.add(client);
    socket.once('close', () => {
      this.clients.delete(client);
      client.close();
    });
    const session = performServerHandshake(socket, HTTP2_OPTIONS);
    raiseConnectionWindow(session);
    session.on('error', () => client.disconnect());
    session.on('stream', (stream, headers) => {
      const call = new ServerCall(stream);
      if (headers[':path'] === UNARY_PATH) this.serveUnary(call, client);
      else if (headers[':path'] === STREAM_PATH) this.serveStream(call, client);
      else call.end(GrpcStatus.unimplemented, 'Method not found');
    });
  }

  private serveUnary(call: ServerCall, client: ClientConnection): void {
    const requests: (Payload | undefined)[] = [];
    const onMessage = (request: Payload | undefined): void => {
      if (requests.push(request) > 1) call.end(GrpcStatus.internal, 'Too many requests');
    };
    call.read(onMessage, () => {
      if (requests.length === 0) return call.end(GrpcStatus.internal, 'Half-closed without a request');
      this.answer(requests[0], client)
        .then((reply) => {
          call.write(reply);
          call.end();
        })
        .catch(() => call.end(GrpcStatus.internal, 'The request cannot be handled'));
    });
  }

  /** A stream that breaks or ends leaves the connection registered, as on Nacos. */
  private serveStream(call: ServerCall, client: ClientConnection): void {
    const onMessage = (message: Payload | undefined): void => {
      if (message?.type === 'ConnectionSetupRequest') {
        const { labels, abilityTable } = message.body as ConnectionSetup;
        client.register(call, labels, message.clientIp);
        // Clients that send no table do not know the type.
        if (abilityTable) call.write({ type: 'SetupAckRequest', body: SETUP_ACK });
      } else if (message?.type.endsWith('Response')) {
        client.acknowledge(message.body);
      }
    };
    call.read(onMessage, () => call.end());
  }

  private async answer(request: Payload | undefined, client: ClientConnection): Promise<Payload> {
    if (!request) return errorReply(WireError.unreadable, 'Invalid request');
    const type = getReplyType(request.type);
    if (request.type === 'ServerCheckRequest') {
      return { type, body: { ...SUCCESS, connectionId: client.id, supportAbilityNegotiation: true } };
    }
    const handler = this.handlers.get(request.type);
    if (!handler && request.type !== 'HealthCheckRequest') {
      return errorReply(WireError.noHandler, 'RequestHandler Not Found');
    }
    if (!client.isRegistered) return errorReply(WireError.connectionUnknown, 'Connection is unregistered.');
    client.touch();
    if (!handler) return { type, body: SUCCESS };

    const parsed = v.safeParse(handler.schema, request.body);
    if (!parsed.success) {
      return errorReply(WireError.unreadable, `Invalid request: cannot read ${v.getDotPath(parsed.issues[0])}`);
    }
    try {
      this.state.accounts.authorize(request.headers ?? {}, handler.access(parsed.output));
      for (const params of handler.params(parsed.output)) checkParams(params, this.state.settings);
      return { type, body: { ...SUCCESS, ...(await handler.handle(parsed.output, client)) } };
    } catch (error) {
      if (error instanceof FilterRefusal) {
        const prefix = error.code === WireError.badRequest ? 'Param check invalid:' : '';
        return { type, body: { ...failure(error.code, prefix + error.message), ...handler.failureFields } };
      }
      const code = error instanceof Refusal ? error.code : WireError.failed;
      return errorReply(code, messageOf(error), code);
    }
  }
}
