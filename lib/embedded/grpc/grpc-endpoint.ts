import { Server, ServerCredentials, type sendUnaryData, type ServerUnaryCall } from '@grpc/grpc-js';
import { createServer, type Server as NetServer, type Socket } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import * as v from 'valibot';
import { messageOf } from '../../common/nacos.error.js';
import { replyTypeOf, WireError, type ConnectionSetup, type Pushes } from '../../protocol/messages.js';
import {
  decodePayload,
  MAX_MESSAGE_BYTES,
  STREAM_METHOD,
  UNARY_METHOD,
  type Payload,
} from '../../protocol/payload.codec.js';
import { checkParams } from '../param-check.js';
import { tlsOptionsOf } from '../port-pair.js';
import { FilterRefusal, Refusal } from '../refusal.js';
import type { ServerState } from '../server-state.js';
import { ClientConnection, type PushStream } from './client-connection.js';
import { configHandlers } from './config-handlers.js';
import { failure, type Handler } from './handler.js';
import { namingHandlers } from './naming-handlers.js';

const SUCCESS = { resultCode: 200, errorCode: 0, success: true };
const UNREADABLE: Payload = { type: '', body: {} };
const SETUP_ACK = { headers: {}, abilityTable: { supportPersistentInstanceByGrpc: true }, module: 'internal' };

/** Nacos answers an unreadable message with an error reply, where grpc-js would fail the call. */
function requestDeserialize(bytes: Buffer): Payload {
  try {
    return decodePayload(bytes);
  } catch {
    return UNREADABLE;
  }
}

function errorReply(errorCode: number, message: string, resultCode = 500): Payload {
  return { type: 'ErrorResponse', body: { ...failure(errorCode, message), resultCode } };
}

/** The gRPC port. It accepts sockets itself and hands them to grpc-js, which cannot tell when one closes. */
export class GrpcEndpoint {
  readonly server: NetServer;
  private readonly grpc = new Server({
    'grpc.max_receive_message_length': MAX_MESSAGE_BYTES,
    'grpc.enable_channelz': 0,
  });
  private readonly clientsByPeer = new Map<string, ClientConnection>();
  private readonly handlers: Map<string, Handler>;

  constructor(private readonly state: ServerState) {
    this.handlers = new Map(Object.entries({ ...configHandlers(state), ...namingHandlers(state) }));
    this.grpc.addService(
      { unary: { ...UNARY_METHOD, requestDeserialize }, stream: { ...STREAM_METHOD, requestDeserialize } },
      {
        unary: (call: ServerUnaryCall<Payload, Payload>, respond: sendUnaryData<Payload>) => {
          void this.answer(call.request, this.clientsByPeer.get(call.getPeer())).then((reply) => respond(null, reply));
        },
        stream: (stream: PushStream) => this.serveStream(stream),
      },
    );
    const injector = this.grpc.createConnectionInjector(ServerCredentials.createInsecure());
    const accept = (socket: Socket): void => {
      this.track(socket);
      injector.injectConnection(socket);
    };
    const { tls } = state.settings;
    this.server = tls?.grpc
      ? createTlsServer({ ...tlsOptionsOf(tls), ALPNProtocols: ['h2'] }, accept)
      : createServer(accept);
  }

  resetConnections(target: Pushes['ConnectResetRequest']): void {
    for (const client of this.clientsByPeer.values()) {
      if (client.isRegistered)
        client.push('ConnectResetRequest', target.serverIp ? { ...target, connectionId: client.id } : {});
    }
  }

  close(): void {
    for (const client of this.clientsByPeer.values()) client.close();
    this.grpc.forceShutdown();
  }

  private track(socket: Socket): void {
    const peer = `${socket.remoteAddress}:${socket.remotePort}`;
    const client = new ClientConnection(socket, this.state.settings.timings);
    this.clientsByPeer.set(peer, client);
    socket.once('close', () => {
      if (this.clientsByPeer.get(peer) === client) this.clientsByPeer.delete(peer);
      client.close();
    });
  }

  private serveStream(stream: PushStream): void {
    const client = this.clientsByPeer.get(stream.getPeer());
    // A broken stream leaves the connection registered, as on Nacos.
    stream.on('error', () => {});
    stream.on('end', () => stream.end());
    stream.on('data', (message: Payload) => {
      if (message.type === 'ConnectionSetupRequest') {
        const { labels, abilityTable } = message.body as Partial<ConnectionSetup>;
        client?.register(stream, labels?.module);
        // Clients that send no table do not know the type.
        if (abilityTable) stream.write({ type: 'SetupAckRequest', body: SETUP_ACK });
      } else if (message.type.endsWith('Response')) {
        client?.acknowledge(message.body);
      }
    });
  }

  private async answer(request: Payload, client: ClientConnection | undefined): Promise<Payload> {
    if (request === UNREADABLE) return errorReply(WireError.unreadable, 'Invalid request');
    const type = replyTypeOf(request.type);
    if (request.type === 'ServerCheckRequest') {
      return { type, body: { ...SUCCESS, connectionId: client?.id, supportAbilityNegotiation: true } };
    }
    const handler = this.handlers.get(request.type);
    if (!handler && request.type !== 'HealthCheckRequest') {
      return errorReply(WireError.noHandler, 'RequestHandler Not Found');
    }
    if (!client?.isRegistered) return errorReply(WireError.connectionUnknown, 'Connection is unregistered.');
    client.touch();
    if (!handler) return { type, body: SUCCESS };

    const parsed = v.safeParse(handler.schema, request.body);
    if (!parsed.success) {
      return errorReply(WireError.unreadable, `Invalid request: cannot read ${v.getDotPath(parsed.issues[0])}`);
    }
    try {
      this.state.accounts.authorize(request.headers ?? {}, handler.access(parsed.output));
      for (const params of handler.params(parsed.output)) checkParams(params);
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
