import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import type { NacosRequestInit } from '../routing.options.js';

/** Where one request is forwarded to. */
export interface ProxyTarget {
  readonly service: string;
  /** Percent-encoded, and with no query: that is forwarded as it came. Default: the request's own path. */
  readonly path?: string;
  /** These replace the request's own. `undefined` removes one. */
  readonly headers?: Readonly<OutgoingHttpHeaders>;
  /** As for `fetch`, but `timeoutMs` covers only the wait for the reply's headers. */
  readonly nacos?: NacosRequestInit['nacos'];
}

/** `path` is still percent-encoded. Return nothing to leave the request to the app. Throw to refuse it. */
export type ProxyRouter = (
  path: string,
  request: IncomingMessage,
) => ProxyTarget | undefined | Promise<ProxyTarget | undefined>;

/** Middleware for `app.use()`, on Express or Fastify. */
export interface ServiceProxy {
  (request: IncomingMessage, response: ServerResponse, next: (error?: unknown) => void): void;
  /** A listener for the HTTP server's `upgrade` event, with that server as `this`. It forwards WebSockets, which pass no middleware. */
  readonly upgrade: (request: IncomingMessage, socket: Duplex, head: Buffer) => void;
}
