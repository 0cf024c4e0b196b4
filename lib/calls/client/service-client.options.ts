import * as v from 'valibot';
import { flag, integerIn, section, text } from '../../common/option-schemas.js';
import { deadlineEntries, type DeadlineOptions } from '../../discovery/balancer/call.options.js';
import { routingEntries, type RoutingOptions } from '../routing.options.js';
import type { ResponseType } from './reply-body.js';

/** For one method, given to `remote()`. They win over the options of the class. */
export interface RemoteOptions extends RoutingOptions, DeadlineOptions {
  /** Default: by the reply's Content-Type. A `stream` is a Node `Readable`, and the timeout limits its silences. */
  responseType?: ResponseType;
  /** 0 makes a redirect an error. Default: 21. */
  maxRedirects?: number;
}

export interface ServiceClientOptions extends Omit<RemoteOptions, 'signal' | 'key' | 'responseType'> {
  /** Put before the path of each method. */
  path?: string;
  /** Sent with each call. A function is asked for each call, as for a token that expires. */
  headers?: ClientHeaders | (() => ClientHeaders | Promise<ClientHeaders>);
  /** Calls over TLS, whatever the instance's metadata says. Default: `false`. */
  secure?: boolean;
  /** A class whose methods of the same names take over when the service cannot answer. */
  fallback?: new (...args: never[]) => object;
  /** The name of the `NacosModule` to use, if it has one. */
  module?: string;
}

export type ClientHeaders = Readonly<Record<string, string | undefined>>;

const { key: _key, ...classRouting } = routingEntries;
const maxRedirects = v.optional(integerIn(0, 100));

export const remoteSchema = section({
  ...routingEntries,
  ...deadlineEntries,
  maxRedirects,
  responseType: v.optional(v.picklist(['text', 'buffer', 'stream'], 'must be text, buffer or stream')),
});

export const serviceClientSchema = section({
  ...classRouting,
  timeoutMs: deadlineEntries.timeoutMs,
  maxRedirects,
  path: v.optional(v.string('must be text')),
  headers: v.optional(
    v.custom<NonNullable<ServiceClientOptions['headers']>>(
      (input) => typeof input === 'function' || (typeof input === 'object' && input !== null),
      'must be an object or a function',
    ),
  ),
  secure: v.optional(flag),
  fallback: v.optional(
    v.custom<NonNullable<ServiceClientOptions['fallback']>>((input) => typeof input === 'function', 'must be a class'),
  ),
  module: v.optional(text),
});
