import { EventEmitter } from 'node:events';
import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { finished } from 'node:stream';
import { nodeHttp } from '../../common/http/node-http.js';
import type { ServiceHttp } from '../http/service-http.js';
import type { ProxyRouter, ServiceProxy } from '../routing.options.js';
import { Exchange, sendStatus } from './forward.js';
import { countHopsLeft, parseTarget } from './headers.js';

export function createProxy(http: ServiceHttp, router: ProxyRouter): ServiceProxy {
  /** Gives `false` if the request is the app's own. */
  const forward = async (request: IncomingMessage, response: ServerResponse, socket: Socket): Promise<boolean> => {
    const asked = parseTarget(request);
    const target = await router(asked.path, request);
    if (!target || countHopsLeft(request) === 0) return false;
    if (!response.socket && !socket.destroyed) await waitForTurn(request, response);
    const exchange = new Exchange(request, response, asked, target);
    const reply = await exchange.call(http);
    if (reply) await exchange.answer(reply);
    // The drain waits for an answer, even to a client that has gone.
    if (socket.destroyed) response.end();
    return true;
  };
  const middleware = (...[request, response, next]: Parameters<ServiceProxy>): void => {
    const { socket } = request;
    // A client that has gone in the middle of its body is no fault of the app's.
    const fail = (error: unknown): unknown => (socket.destroyed ? response.end() : next(error));
    void forward(request, response, socket).then((isForwarded) => isForwarded || next(), fail);
  };
  function upgrade(this: unknown, request: IncomingMessage, _socket: unknown, head: Buffer): void {
    void forwardUpgrade(http, router, this instanceof EventEmitter ? (this as Server) : undefined, request, head);
  }
  return Object.assign(middleware, { upgrade });
}

/** A pipelined request waits for the replies before it. Until then its response has no socket, and never hears of a close. */
function waitForTurn(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
  return new Promise((resolve) => {
    response.once('socket', resolve);
    request.once('close', resolve);
  });
}

/** Handles one `upgrade` event. It never rejects. `server` is missing if a listener of the user's has passed the event on. */
async function forwardUpgrade(
  http: ServiceHttp,
  router: ProxyRouter,
  server: Server | undefined,
  request: IncomingMessage,
  head: Buffer,
): Promise<void> {
  const { socket } = request;
  const hasOtherListeners = server !== undefined && server.listenerCount('upgrade') > 1;
  // Node has taken its own listener off, and an error with no listener ends the process.
  socket.on('error', () => socket.destroy());
  if (request.headers.upgrade?.toLowerCase() !== 'websocket') {
    if (!server) return sendStatus(responseTo(request), 400);
    return hasOtherListeners ? undefined : serveWithoutUpgrade(server, request, head);
  }

  let response: ServerResponse | undefined;
  try {
    const asked = parseTarget(request);
    const target = await router(asked.path, request);
    if (!target && hasOtherListeners) return;
    // Node no longer watches this socket, and keeps it half open when the client leaves.
    const leave = (): unknown => socket.destroy();
    if (socket.readableEnded || socket.destroyed) return void leave();
    socket.once('end', leave);
    response = responseTo(request);
    if (!target) return sendStatus(response, 404);
    const exchange = new Exchange(request, response, asked, target);
    const reply = await exchange.call(http, true);
    // A socket tells of its end only once its bytes have been read.
    if (!reply || !(await exchange.answer(reply))) return void socket.resume();
    // Without a body, `end` sends only the head. Taken off the socket at once, it does not close it.
    response.removeAllListeners('finish').end().detachSocket(socket);
    socket.off('end', leave).unshift(head);
    const service = reply.body as Socket;
    relay(socket, service);
    relay(service, socket);
  } catch (error) {
    // Nest's exceptions, such as `UnauthorizedException`, have a status.
    const status = Number((error as { status?: unknown } | undefined)?.status);
    if (response?.headersSent) socket.destroy();
    else sendStatus(response ?? responseTo(request), status >= 400 && status < 600 ? status : 500);
  }
}

function responseTo(request: IncomingMessage): ServerResponse {
  const { socket } = request;
  const response = new nodeHttp.ServerResponse(request);
  response.shouldKeepAlive = false;
  response.assignSocket(socket);
  socket.on('drain', () => response.emit('drain'));
  return response.on('finish', () => socket.destroySoon());
}

/** A WebSocket has no use for a half-open connection. */
function relay(from: Socket, to: Socket): void {
  // Not `pipeline`: when `to` closes, it destroys `from` with the bytes that still wait to be written there.
  from.setTimeout(0).pipe(to);
  finished(from, { writable: false }, (error) => (error ? to.destroy() : to.destroySoon()));
}

/**
 * Java's HTTP client offers `Upgrade: h2c` with ordinary requests, and Node gives those to the `upgrade` listener too. So
 * the server reads the request again, without that header.
 */
function serveWithoutUpgrade(server: Server, request: IncomingMessage, head: Buffer): void {
  const { method, url, httpVersion, rawHeaders, socket } = request;
  const lines = [`${method} ${url} HTTP/${httpVersion}`];
  for (let i = 0; i < rawHeaders.length; i += 2) {
    if (rawHeaders[i]!.toLowerCase() !== 'upgrade') lines.push(`${rawHeaders[i]}: ${rawHeaders[i + 1]}`);
  }
  socket.unshift(Buffer.concat([Buffer.from(`${lines.join('\r\n')}\r\n\r\n`, 'latin1'), head]));
  // Node documents this event as the way to hand a server a connection.
  ('encrypted' in socket ? createPlainReader(server) : server).emit('connection', socket);
}

/** An HTTPS server would begin TLS again on a connection that it is handed. This one reads a single request for it. */
function createPlainReader(server: Server): Server {
  return nodeHttp.createServer((request, response) => {
    response.setHeader('connection', 'close');
    server.emit('request', request, response);
  });
}
