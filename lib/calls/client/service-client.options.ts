import * as v from 'valibot';
import { accepting, flag, integerIn, listOf, section, text } from '../../common/option-schemas.js';
import { deadlineEntries, type OptionsFrom } from '../../discovery/balancer/call.options.js';
import { requestEntries, type RequestOptions } from '../routing.options.js';
import type { CallInterceptor, CallInterceptorFunction } from './interceptors.js';

type ClientHeaders = Readonly<Record<string, string | undefined>>;
type ClassHeaders = ClientHeaders | (() => ClientHeaders | Promise<ClientHeaders>);
type Interceptor = CallInterceptorFunction | (new (...args: never[]) => CallInterceptor);

const isObject = (input: unknown): boolean => typeof input === 'object' && input !== null;
const isFunction = (input: unknown): boolean => typeof input === 'function';
const interceptor = v.custom<Interceptor>(isFunction, 'must be a class or a function. Look for a circular import');

const sharedEntries = {
  /** 0 makes a redirect an error. Default: 21. */
  maxRedirects: v.optional(integerIn(0, 100)),
  /** `comma` writes a list as `ids=1,2`. Default: `ids=1&ids=2`. `repeat` also sends a lone item that Spring would split. */
  queryArrays: v.optional(v.picklist(['repeat', 'comma'], 'must be repeat or comma')),
  /** Default: by the reply's Content-Type. A `stream` is a Node `Readable`, and the timeout limits its silences. */
  responseType: v.optional(v.picklist(['json', 'text', 'buffer', 'stream'], 'must be json, text, buffer or stream')),
};

const methodEntries = {
  ...sharedEntries,
  /** Ends the call, which then fails with the signal's reason. */
  signal: deadlineEntries.signal,
  /** Gives `{ status, headers, body }` in place of the body. Default: `false`. */
  fullResponse: v.optional(flag),
  /** Added to this call. They win over all others. */
  headers: v.optional(v.custom<ClientHeaders>(isObject, 'must be an object')),
};

const classEntries = {
  ...sharedEntries,
  /** Provider classes or functions that run around each call. The first is the outermost. */
  interceptors: v.optional(accepting<readonly Interceptor[]>()(listOf(interceptor))),
  /** Put before the path of each method. */
  path: v.optional(v.string('must be text')),
  /** Sent with each call. A function is asked for each call, as for a token that expires. */
  headers: v.optional(
    v.custom<ClassHeaders>((one) => isFunction(one) || isObject(one), 'must be an object or a function'),
  ),
  /** Calls over TLS, whatever the instance's metadata says. Default: `false`. */
  secure: v.optional(flag),
  /** A class whose methods of the same names take over when the service cannot answer. */
  fallback: v.optional(v.custom<new (...args: never[]) => object>(isFunction, 'must be a class')),
  /** The name of the `NacosModule` to use, if it has one. */
  module: v.optional(text),
};

/** For one method, given to `remote()`. They win over the options of the class. */
export interface RemoteOptions extends RequestOptions, OptionsFrom<typeof methodEntries> {}
export interface ServiceClientOptions extends Omit<RequestOptions, 'key'>, OptionsFrom<typeof classEntries> {}

const { key: _key, ...classRequestEntries } = requestEntries;
export const remoteSchema = section({ ...requestEntries, ...methodEntries });
export const serviceClientSchema = section({ ...classRequestEntries, ...classEntries });
