import { EventEmitter } from 'node:events';
import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import type { ServiceHttp } from '../http/service-http.js';
import { callTarget, requestPath, sendReply } from './forward.js';
import type { ProxyRouter, ServiceProxy } from './proxy.options.js';
import { forwardUpgrade } from './upgrade.js';

export function createProxy(http: ServiceHttp, router: ProxyRouter): ServiceProxy {
  /** Gives `false` if the request has no route. */
  const forward = async (request: IncomingMessage, response: ServerResponse): Promise<boolean> => {
    const target = await router(requestPath(request), request);
    if (!target) return false;
    const exchange = { request, response, target };
    const reply = await callTarget(http, exchange);
    if (reply) sendReply(exchange, reply);
    // The drain waits for an answer, even to a client that has gone.
    if (response.destroyed) response.end();
    return true;
  };
  const middleware = (...[request, response, next]: Parameters<ServiceProxy>): void => {
    // A client that has gone in the middle of its body is no fault of the app's.
    const fail = (error: unknown): unknown => (request.readableAborted ? response.end() : next(error));
    void forward(request, response).then((isForwarded) => isForwarded || next(), fail);
  };
  function upgrade(this: unknown, request: IncomingMessage, _socket: unknown, head: Buffer): void {
    void forwardUpgrade(http, router, this instanceof EventEmitter ? (this as Server) : undefined, request, head);
  }
  return Object.assign(middleware, { upgrade });
}
