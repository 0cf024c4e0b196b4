import * as v from 'valibot';
import { quote } from '../../common/log.js';
import { checkInput, flag, listOf, section, text } from '../../common/option-schemas.js';
import { ServiceCallError, type ServiceReply } from '../../discovery/balancer/service-call.error.js';
import { JSON_TYPE, parseIfText, type ResponseType } from './reply-body.js';

/** What a method of a `@ServiceClient` is about to send. */
export interface CallRequest {
  readonly service: string;
  readonly method: string;
  /** Percent-encoded, with the query. */
  readonly path: string;
  /** With lower-case names. One that is `undefined` is not sent. */
  readonly headers: Readonly<Record<string, string | undefined>>;
  /** As the method got it. It is encoded after the last interceptor. */
  readonly body?: unknown;
  readonly responseType?: ResponseType;
}

// oxlint-disable-next-line typescript/no-explicit-any -- An interceptor knows what its service sends.
export interface CallResponse<Body = any> extends ServiceReply {
  readonly body: Body;
}

/** `next` gives the reply of any status, and may be called again within the call's one deadline. */
export type CallInterceptorFunction = (
  request: CallRequest,
  next: (request: CallRequest) => Promise<CallResponse>,
) => CallResponse | Promise<CallResponse>;

/** Runs once for each call of a `@ServiceClient`, outside the retries and inside the fallback. */
export interface CallInterceptor {
  intercept: CallInterceptorFunction;
}

export interface EnvelopeOptions extends v.InferInput<typeof envelopeSchema> {}

const codeSchema = v.union([v.number(), v.string(), v.boolean()], 'must be a number, text or a boolean');
const envelopeSchema = section({
  /** The code that means success, such as `0`, `200` or `'00000'`. */
  ok: codeSchema,
  /** The name of the field. Default: `code`. */
  code: v.optional(text, 'code'),
  /** The name of the field. Default: `data`. */
  data: v.optional(text, 'data'),
  /** The name of the field. Default: `msg`. */
  message: v.optional(text, 'msg'),
  /** Further fields that hold no data. A success that has no data field, but another one with a value, is an error. */
  ignore: v.optional(listOf(text), []),
  /** Takes any empty 2xx reply as a success, and not only a 204. For Spring's `void` methods. Default: `false`. */
  allowEmpty: v.optional(flag),
});
const USUAL_FIELDS = ['message', 'success', 'timestamp', 'traceId', 'requestId'];

/** An interceptor that unwraps `{ code, msg, data }`. Any code but `ok` is a `ServiceCallError` with the whole body. */
export function envelope(options: EnvelopeOptions): CallInterceptorFunction {
  const checked = checkInput(envelopeSchema, options, "The envelope's option", 'INVALID_OPTIONS');
  const { ok, ignore, allowEmpty, ...names } = checked;
  const withoutData = new Set([names.code, names.message, ...USUAL_FIELDS, ...ignore]);
  return async (request, next) => {
    const response = await next(request);
    const { status, headers } = response;
    const isDownload = request.responseType === 'buffer' || request.responseType === 'stream';
    if (status >= 300 || (isDownload && !JSON_TYPE.test(String(headers['content-type'])))) return response;
    const body = parseIfText(response.body) as Record<string, unknown> | undefined;
    const found = body?.[names.code];
    const code = found === ok || v.is(codeSchema, found) ? String(found) : undefined;
    // A download has no envelope, but its failure does.
    if (isDownload && (code === undefined || code === String(ok))) return response;
    const refuse = (what: string): ServiceCallError => {
      const why = `${quote(request.service)} answered with ${what}.`;
      return new ServiceCallError('CALL_FAILED', why, request.service, { status, headers, body });
    };
    if (response.body === undefined || response.body === '') {
      if (allowEmpty || status === 204 || request.method === 'HEAD') return response;
      // Spring gives the same empty 200 for a `void` method, and for a request that one of its interceptors has stopped.
      throw refuse('an empty body. If its method is void, give envelope() { allowEmpty: true }');
    }
    if (code !== String(ok)) {
      const message = body?.[names.message];
      const what = code === undefined ? `no ${quote(names.code)} field` : `the code ${quote(code)}`;
      throw refuse(typeof message === 'string' ? `${what}: ${quote(message)}` : what);
    }
    const data = body![names.data];
    const other =
      data === undefined && Object.keys(body!).find((name) => body![name] != null && !withoutData.has(name));
    if (!other) return { status, headers, body: data };
    const cure = `Give envelope() { data: ${quote(other)} }, or { ignore: [${quote(other)}] } if that is no data`;
    throw refuse(`${quote(other)} and no ${quote(names.data)} field. ${cure}`);
  };
}
