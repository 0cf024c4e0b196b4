import * as v from 'valibot';
import { flag, integerIn, listOf, section, text } from '../../common/option-schemas.js';
import { deadlineEntries, type DeadlineOptions } from '../../discovery/balancer/call.options.js';
import { maxReplyBytes, routingEntries, type RoutingOptions } from '../routing.options.js';
import type { QueryArrays } from './endpoint.js';
import type { CallInterceptor, CallInterceptorFunction } from './interceptors.js';
import type { ResponseType } from './reply-body.js';

/** For one method, given to `remote()`. They win over the options of the class. */
export interface RemoteOptions extends RoutingOptions, DeadlineOptions {
  /** Default: by the reply's Content-Type. A `stream` is a Node `Readable`, and the timeout limits its silences. */
  responseType?: ResponseType;
  /** 0 makes a redirect an error. Default: 21. */
  maxRedirects?: number;
  /** For a reply that is not a stream, after decompression. Default: 64 MiB. */
  maxReplyBytes?: number;
  /** `comma` writes a list as `ids=1,2`. Default: `ids=1&ids=2`. `repeat` also sends a lone item that Spring would split. */
  queryArrays?: QueryArrays;
  /** Gives `{ status, headers, body }` in place of the body. Default: `false`. */
  fullResponse?: boolean;
  /** Added to this call. They win over all others. */
  headers?: ClientHeaders;
}

export interface ServiceClientOptions extends Omit<RemoteOptions, 'signal' | 'key' | 'fullResponse' | 'headers'> {
  /** Put before the path of each method. */
  path?: string;
  /** Sent with each call. A function is asked for each call, as for a token that expires. */
  headers?: ClientHeaders | (() => ClientHeaders | Promise<ClientHeaders>);
  /** Calls over TLS, whatever the instance's metadata says. Default: `false`. */
  secure?: boolean;
  /** Provider classes or functions that run around each call. The first is the outermost. */
  interceptors?: readonly (CallInterceptorFunction | (new (...args: never[]) => CallInterceptor))[];
  /** A class whose methods of the same names take over when the service cannot answer. */
  fallback?: new (...args: never[]) => object;
  /** The name of the `NacosModule` to use, if it has one. */
  module?: string;
}

export type ClientHeaders = Readonly<Record<string, string | undefined>>;

const { key, ...classRouting } = routingEntries;
const sharedEntries = {
  ...classRouting,
  timeoutMs: deadlineEntries.timeoutMs,
  maxRedirects: v.optional(integerIn(0, 100)),
  maxReplyBytes,
  queryArrays: v.optional(v.picklist(['repeat', 'comma'], 'must be repeat or comma')),
  responseType: v.optional(v.picklist(['json', 'text', 'buffer', 'stream'], 'must be json, text, buffer or stream')),
};
const isObject = (input: unknown): boolean => typeof input === 'object' && input !== null;
const isFunction = (input: unknown): boolean => typeof input === 'function';

export const remoteSchema = section({
  ...sharedEntries,
  key,
  signal: deadlineEntries.signal,
  fullResponse: v.optional(flag),
  headers: v.optional(v.custom<ClientHeaders>(isObject, 'must be an object')),
});

export const serviceClientSchema = section({
  ...sharedEntries,
  interceptors: v.optional(
    listOf(v.custom<CallInterceptorFunction>(isFunction, 'must be a class or a function. Look for a circular import')),
  ),
  path: v.optional(v.string('must be text')),
  headers: v.optional(
    v.custom<NonNullable<ServiceClientOptions['headers']>>(
      (input) => isFunction(input) || isObject(input),
      'must be an object or a function',
    ),
  ),
  secure: v.optional(flag),
  fallback: v.optional(v.custom<NonNullable<ServiceClientOptions['fallback']>>(isFunction, 'must be a class')),
  module: v.optional(text),
});
