import { Server, ServerCredentials, type ServerDuplexStream } from '@grpc/grpc-js';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { getReplyType } from '../../lib/transport/protocol/messages.js';
import type { Payload } from '../../lib/transport/protocol/payload.codec.js';
import { STREAM_METHOD, UNARY_METHOD } from './grpc-methods.js';
import { cleanup } from './cleanup.js';
import { portOf } from './fault-proxy.js';

type Reply = { replyType?: string; [field: string]: unknown };
type Handler = (body: any, request: Payload) => Reply | Promise<Reply>;

export const failure = (errorCode: number, message = '', replyType?: string) => ({
  resultCode: 500,
  errorCode,
  message,
  replyType,
});

/** A gRPC server that says what a test tells it to, for behaviour that the embedded one does not have. */
export async function scriptedGrpc(
  handlers: Record<string, Handler> = {},
  { negotiates = true, acksSetup = true, abilities = {} } = {},
) {
  const requests: Payload<any>[] = [];
  const streamed: Payload<any>[] = [];
  const streams: ServerDuplexStream<Payload, Payload>[] = [];
  const all: Record<string, Handler> = {
    ServerCheckRequest: () => ({ connectionId: '1_127.0.0.1_1', supportAbilityNegotiation: negotiates }),
    ...handlers,
  };
  const server = new Server();
  server.addService(
    { request: UNARY_METHOD, stream: STREAM_METHOD },
    {
      async request({ request }: { request: Payload }, done: (error: null, reply: Payload) => void) {
        requests.push(request);
        const { replyType = getReplyType(request.type), ...body } =
          (await all[request.type]?.(request.body, request)) ?? {};
        done(null, { type: replyType, body: { resultCode: 200, ...body } });
      },
      stream(stream: ServerDuplexStream<Payload, Payload>) {
        streams.push(stream);
        stream.on('data', (message: Payload) => {
          streamed.push(message);
          const wantsAck = message.type === 'ConnectionSetupRequest' && negotiates && acksSetup;
          if (wantsAck) stream.write({ type: 'SetupAckRequest', body: { abilityTable: abilities } });
        });
      },
    },
  );
  const grpcPort = await new Promise<number>((resolve, reject) =>
    server.bindAsync('127.0.0.1:0', ServerCredentials.createInsecure(), (error, port) =>
      error ? reject(error) : resolve(port),
    ),
  );
  cleanup(() => server.forceShutdown());
  return {
    options: { serverAddr: '127.0.0.1:1', grpcPort },
    handlers: all,
    streams,
    streamed,
    received: (type: string) => requests.filter((request) => request.type === type),
    push: (type: string, body: object) => streams.at(-1)!.write({ type, body }),
  };
}

export interface HttpCall {
  path: string;
  params: URLSearchParams;
  request: IncomingMessage;
  response: ServerResponse;
}

/** An HTTP server with a route for each path that ends so. A route gives the body, or answers by itself. */
export async function scriptedHttp(routes: Record<string, (call: HttpCall) => unknown> = {}) {
  const calls: HttpCall[] = [];
  const all: typeof routes = { '/operator/metrics': () => ({ status: 'UP' }), ...routes };
  const answer = async (request: IncomingMessage, response: ServerResponse) => {
    const url = new URL(request.url!, 'http://127.0.0.1');
    const params = new URLSearchParams([...url.searchParams, ...new URLSearchParams(await text(request))]);
    const call = { path: url.pathname, params, request, response };
    calls.push(call);
    const route = Object.entries(all).find(([suffix]) => url.pathname.endsWith(suffix))?.[1];
    if (!route) return void response.writeHead(404).end();
    const body = await route(call);
    if (body !== undefined && body !== response) response.end(typeof body === 'string' ? body : JSON.stringify(body));
  };
  const server = createServer((request, response) => void answer(request, response).catch(() => response.destroy()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanup(() => (server.close(), server.closeAllConnections()));
  const serverAddr = `127.0.0.1:${portOf(server)}`;
  return {
    serverAddr,
    options: { serverAddr, transport: 'http' as const },
    routes: all,
    received: (suffix: string) => calls.filter(({ path }) => path.endsWith(suffix)),
  };
}
