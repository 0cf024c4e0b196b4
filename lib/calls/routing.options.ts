import type { AxiosRequestConfig } from 'axios';
import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import * as v from 'valibot';
import { checkInput, numberIn, section } from '../common/option-schemas.js';
import { balancerEntries, type BalancerOptions } from '../discovery/balancer/balancer.options.js';
import {
  deadlineEntries,
  type OptionsFrom,
  retryEntries,
  type RetryOptions,
} from '../discovery/balancer/call.options.js';

/** Which instances one call may go to, and how it is retried. */
export interface RoutingOptions extends BalancerOptions, RetryOptions {}
export interface RequestOptions extends RoutingOptions, OptionsFrom<typeof limitEntries> {}

// oxlint-disable-next-line typescript/no-explicit-any -- As in axios.
export interface NacosRequestConfig<D = any> extends AxiosRequestConfig<D> {
  nacos?: RoutingOptions;
}

export interface NacosRequestInit extends RequestInit {
  nacos?: RequestOptions;
}

export const routingEntries: typeof balancerEntries & typeof retryEntries = { ...balancerEntries, ...retryEntries };

const limitEntries = {
  /** For the whole call. 0 means none. Default: `naming.calls.timeoutMs`. */
  timeoutMs: deadlineEntries.timeoutMs,
  /** For a reply that is read whole, not as a stream, after decompression. Default: 64 MiB. */
  maxReplyBytes: v.optional(numberIn(0, Infinity)),
};

export const requestEntries = { ...routingEntries, ...limitEntries };
const requestOptionsSchema = section(requestEntries);

/** Where one request is forwarded to. */
export interface ProxyTarget {
  readonly service: string;
  /** Percent-encoded, and with no query: that is forwarded as it came. Default: the request's own path. */
  readonly path?: string;
  /** These replace the request's own. `undefined` removes one. */
  readonly headers?: Readonly<OutgoingHttpHeaders>;
  /** As for `fetch`, but `timeoutMs` covers only the wait for the reply's headers. */
  readonly nacos?: RequestOptions;
  /** Runs before the service's reply is sent. It may change `reply`, or give the members to replace. */
  readonly onResponse?: (reply: ProxyReply) => unknown;
}

/** The head of a forwarded reply. Names are in lower case, and `undefined` removes a header. */
export interface ProxyReply {
  status: number;
  headers: OutgoingHttpHeaders;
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

export function checkRequestOptions(given: unknown): RequestOptions {
  return given ? checkInput(requestOptionsSchema, given, 'The nacos option') : {};
}
