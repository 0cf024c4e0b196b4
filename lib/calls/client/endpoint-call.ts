import { addAbortSignal, type Readable, Stream } from 'node:stream';
import type { Message, Reply } from '../../common/http/sender.js';
import { quote } from '../../common/log.js';
import { messageOf, NacosError, type NacosErrorCode } from '../../common/nacos.error.js';
import { failureOfError } from '../../discovery/balancer/failure.js';
import { ServiceCallError } from '../../discovery/balancer/service-call.error.js';
import { isWebStream, readWebBody } from '../http/bodies.js';
import { type HttpCall, MAX_REPLY_BYTES, type ServiceHttp } from '../http/service-http.js';
import { addHeaders, buildRequest, encodeBody, type Endpoint, listEntries } from './endpoint.js';
import type { CallInterceptorFunction, CallRequest, CallResponse } from './interceptors.js';
import { decodeBody, mayBeMislabelledJson, mayBeUnquotedText, parseIfText, type ResponseType } from './reply-body.js';
import type { RemoteOptions, ServiceClientOptions } from './service-client.options.js';

/** One call of a declared method. */
export interface Invocation {
  readonly service: string;
  readonly options: ServiceClientOptions;
  readonly endpoint: Endpoint;
  readonly args: readonly unknown[];
  readonly interceptors: readonly CallInterceptorFunction[];
  /** The fallback's method of the same name, bound. */
  readonly fallback?: (...args: unknown[]) => unknown;
}

/** The body of a failed call is read into memory even if the method asked for a stream, so it has a limit. */
const MAX_STREAMED_ERROR_BYTES = 1024 * 1024;
const RECHECK_MS = 20;

/** One call of a method of a `@ServiceClient`, through its interceptors. */
export class EndpointCall {
  /** The reply's body, or what the fallback gave, which may be an observable. */
  readonly result: Promise<unknown>;
  private readonly options: Omit<ServiceClientOptions & RemoteOptions, 'headers'>;
  private readonly startedAt = performance.now();
  private readonly timeoutMs: number;
  private readonly signal?: AbortSignal;
  /** One for each time that the interceptors have sent the request. */
  private readonly calls: HttpCall[] = [];
  private sentStream?: unknown = undefined;
  /** A reply's text that may be JSON. It fails the call only if no interceptor, such as `envelope()`, has read it. */
  private unclearText?: string = undefined;
  /** Set once the caller has its failure, after which nothing is sent. */
  private failed?: { readonly reason: unknown } = undefined;
  private isCancelled = false;

  constructor(
    private readonly http: ServiceHttp,
    private readonly invocation: Invocation,
    private readonly own?: RemoteOptions,
  ) {
    const { endpoint, args, options, interceptors, fallback } = invocation;
    this.options = own ? { ...options, ...withoutUndefined(own) } : options;
    this.timeoutMs = this.options.timeoutMs ?? http.settings.timeoutMs;
    const given = endpoint.bindings.find(({ place }) => place === 'signal');
    this.signal = (given && (args[given.index] as AbortSignal | undefined)) ?? own?.signal;
    const answer =
      interceptors.length > 0 || typeof options.headers === 'function' ? this.withinDeadline() : this.perform();
    this.result = fallback ? answer.catch((error: unknown) => this.fallBack(error)) : answer;
  }

  cancel(): void {
    this.isCancelled = true;
    this.failed ??= { reason: new Error('The call was cancelled.') };
    for (const call of this.calls) call.cancel(this.failed.reason);
  }

  private fallBack(error: unknown): unknown {
    const { fallback, endpoint, args } = this.invocation;
    if (this.isCancelled || !(error instanceof ServiceCallError && error.retryable)) throw error;
    return fallback!(...Array.from({ length: endpoint.arity }, (_, index) => args[index]), error);
  }

  /** Holds the user's own code to the deadline and the signal too. */
  private withinDeadline(): Promise<unknown> {
    const { signal, timeoutMs } = this;
    return new Promise((resolve, reject) => {
      const stopWatching = (): void => {
        clearTimeout(timer);
        signal?.removeEventListener('abort', abort);
      };
      const fail = (reason: unknown): void => {
        stopWatching();
        this.failed = { reason };
        for (const call of this.calls) call.stop(reason as Error);
        reject(reason);
      };
      const abort = (): void => fail(signal!.reason);
      // A request that is under way ends by its own timer, which also judges the instance.
      const expire = (): void => {
        if (this.calls.some(({ isOver }) => !isOver)) timer = setTimeout(expire, RECHECK_MS);
        else fail(this.createError('CALL_TIMEOUT', `failed: timeout of ${timeoutMs}ms exceeded`));
      };
      let timer = timeoutMs > 0 ? setTimeout(expire, timeoutMs) : undefined;
      if (signal?.aborted) return abort();
      signal?.addEventListener('abort', abort);
      this.perform().then((value) => (stopWatching(), resolve(value)), fail);
    });
  }

  private async perform(): Promise<unknown> {
    const { service, endpoint, args, options } = this.invocation;
    const { responseType, fullResponse, queryArrays } = this.options;
    const common = typeof options.headers === 'function' ? await options.headers() : options.headers;
    const { path, headers, body } = this.refuseIfThrown(() =>
      buildRequest(endpoint, args, common, this.own?.headers, queryArrays),
    );
    const response = await this.pass({ service, method: endpoint.method, path, headers, body, responseType }, 0);
    if (typeof response?.status !== 'number') {
      throw new NacosError('INVALID_ARGUMENT', `An interceptor of ${endpoint.label} must return a response.`);
    }
    if (response.status >= 300) throw this.failure(`answered ${response.status}`, response);
    if (this.unclearText !== undefined && response.body === this.unclearText) {
      throw this.failure("sent JSON or a file. Give remote() the responseType 'json', 'text' or 'buffer'", response);
    }
    return fullResponse ? response : response.body;
  }

  /** Not `async`, which would wrap the promise of each interceptor in another. */
  private pass(request: CallRequest, index: number): Promise<CallResponse> {
    const interceptor = this.invocation.interceptors[index];
    if (!interceptor) return this.send(request);
    try {
      return Promise.resolve(interceptor(request, (next) => this.pass(next, index + 1)));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  private async send(request: CallRequest): Promise<CallResponse> {
    const { http, options, signal, timeoutMs, startedAt } = this;
    const { endpoint, interceptors } = this.invocation;
    const { service, method, path, responseType } = request;
    // Without interceptors, they are still those that `buildRequest` has checked.
    const given = request.headers as Record<string, string>;
    const headers = interceptors.length > 0 ? this.refuseIfThrown(() => addHeaders({}, listEntries(given))) : given;
    const encoded = this.refuseIfThrown(() => this.takeBody(request.body, headers));
    const body = isWebStream(encoded) ? await readWebBody(encoded) : encoded;
    if (this.failed) throw this.failed.reason;
    const { secure = false, maxRedirects, maxReplyBytes: maxBytes = MAX_REPLY_BYTES } = options;
    const stream = responseType === 'stream';
    const message = { method, path, headers, body, stream, idleMs: timeoutMs, maxBytes };
    const routing = signal === options.signal ? options : { ...options, signal };
    let reply: Reply;
    try {
      const route = endpoint.label;
      const call = http.start({ service, secure, message, options: routing, maxRedirects, route, startedAt });
      this.calls.push(call);
      reply = await call.result;
    } catch (error) {
      throw signal?.aborted ? error : this.toCallError(error);
    }
    const { status, body: content } = reply;
    if (Buffer.isBuffer(content)) return this.decode(reply, content, status < 300 ? responseType : undefined);
    if (status >= 300) return this.decode(reply, await this.readStart(content));
    return { status, headers: reply.headers, body: signal ? addAbortSignal(signal, content) : content };
  }

  private takeBody(body: unknown, headers: Record<string, string>): Message['body'] | ReadableStream<Uint8Array> {
    if (body === undefined) return undefined;
    if (body === this.sentStream) throw new Error('its body is a stream, which can be sent only once');
    if (body instanceof Stream || isWebStream(body)) this.sentStream = body;
    return encodeBody(body, headers, this.options.queryArrays);
  }

  private decode({ status, headers }: Reply, bytes: Buffer, as?: ResponseType): CallResponse {
    try {
      const encoding = bytes.length > 0 && headers['content-encoding'];
      if (encoding && /^(?:zstd|dc[bz])$/i.test(encoding)) throw new Error(`its body is compressed with ${encoding}`);
      const body = decodeBody(bytes, headers['content-type'], as);
      if (!as && typeof body === 'number' && mayBeUnquotedText(body, bytes, headers['content-length'])) {
        throw new Error("its body may be text or a number. Give remote() the responseType 'text' or 'json'");
      }
      if (!as && typeof body === 'string' && mayBeMislabelledJson(body, headers)) {
        // An error is never a file.
        if (status >= 300) return { status, headers, body: parseIfText(body) };
        this.unclearText = body;
      }
      return { status, headers, body };
    } catch (error) {
      const response = { status, headers, body: bytes.toString() };
      if (status >= 300) return response;
      throw this.failure(`answered ${status}, but ${messageOf(error)}`, response);
    }
  }

  private async readStart(stream: Readable): Promise<Buffer> {
    const chunks: Buffer[] = [];
    let size = 0;
    try {
      for await (const chunk of stream as AsyncIterable<Buffer>) {
        chunks.push(chunk);
        if ((size += chunk.length) > MAX_STREAMED_ERROR_BYTES || this.calls[0]!.remainingMs <= 0) break;
      }
    } catch {
      // The status says more than the loss of its body.
    }
    return Buffer.concat(chunks);
  }

  private refuseIfThrown<T>(build: () => T): T {
    try {
      return build();
    } catch (error) {
      throw this.createError('INVALID_ARGUMENT', `was not sent: ${messageOf(error)}.`);
    }
  }

  private toCallError(error: unknown): unknown {
    if (error instanceof NacosError) return this.createError(error.code, `failed: ${error.message}`);
    if (failureOfError(error) === 'local') return error;
    return this.failure(`gave no answer: ${messageOf(error) || (error as NodeJS.ErrnoException).code}`);
  }

  private failure(why: string, response?: CallResponse): ServiceCallError {
    return this.createError('CALL_FAILED', `failed: ${quote(this.invocation.service)} ${why}.`, response);
  }

  private createError(code: NacosErrorCode, what: string, response?: CallResponse): ServiceCallError {
    const { endpoint, service } = this.invocation;
    return new ServiceCallError(code, `${endpoint.label} ${what}`, service, response);
  }
}

function withoutUndefined<T extends object>(options: T): Partial<T> {
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)) as Partial<T>;
}
