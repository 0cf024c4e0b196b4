import { addAbortSignal, type Readable, Stream } from 'node:stream';
import type { Message, Reply } from '../../common/http/sender.js';
import { quote } from '../../common/log.js';
import { messageOf, NacosError } from '../../common/nacos.error.js';
import type { Call } from '../../discovery/balancer/call.js';
import { failureOfError } from '../../discovery/balancer/failure.js';
import { ServiceCallError } from '../../discovery/balancer/service-call.error.js';
import { isWebStream, readWebBody } from '../http/bodies.js';
import { MAX_REPLY_BYTES, type ServiceHttp } from '../http/service-http.js';
import { buildRequest, encodeBody, encodeHeaders, type Endpoint } from './endpoint.js';
import type { CallInterceptorFunction, CallRequest, CallResponse } from './interceptors.js';
import { decodeBody, mayBeUnquotedText, type ResponseType } from './reply-body.js';
import type { RemoteOptions, ServiceClientOptions } from './service-client.options.js';

/** What a method sends, and with which settings. */
export interface EndpointSetup {
  readonly http: ServiceHttp;
  readonly service: string;
  readonly endpoint: Endpoint;
  readonly args: readonly unknown[];
  readonly options: Omit<ServiceClientOptions & RemoteOptions, 'headers'>;
  readonly classHeaders: ServiceClientOptions['headers'];
  readonly ownHeaders: RemoteOptions['headers'];
  readonly interceptors: readonly CallInterceptorFunction[];
}

/** The body of a failed call is read into memory even if the method asked for a stream, so it has a limit. */
const MAX_STREAMED_ERROR_BYTES = 1024 * 1024;
const RECHECK_MS = 20;

/** One call of a method of a `@ServiceClient`, through its interceptors. */
export class EndpointCall {
  private readonly startedAt = performance.now();
  private readonly timeoutMs: number;
  private readonly signal?: AbortSignal;
  /** One for each time that the interceptors have sent the request. */
  private readonly calls: Call<Reply>[] = [];
  private sentStream?: unknown = undefined;
  /** Set once the caller has its failure, after which nothing is sent. */
  private failed?: { readonly reason: unknown } = undefined;
  isCancelled = false;

  constructor(private readonly setup: EndpointSetup) {
    const { http, endpoint, args, options } = setup;
    this.timeoutMs = options.timeoutMs ?? http.settings.timeoutMs;
    const given = endpoint.bindings.find(({ place }) => place === 'signal');
    this.signal = (given && (args[given.index] as AbortSignal | undefined)) ?? options.signal;
  }

  run(): Promise<unknown> {
    const { interceptors, classHeaders } = this.setup;
    return interceptors.length > 0 || typeof classHeaders === 'function' ? this.withinDeadline() : this.perform();
  }

  cancel(): void {
    this.isCancelled = true;
    if (!this.failed) this.failed = { reason: new Error('The call was cancelled.') };
    for (const call of this.calls) call.cancel(this.failed.reason);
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
      const expire = (): unknown =>
        this.calls.every(({ isOver }) => isOver) ? fail(this.timeoutError()) : (timer = setTimeout(expire, RECHECK_MS));
      let timer = timeoutMs > 0 ? setTimeout(expire, timeoutMs) : undefined;
      if (signal?.aborted) return abort();
      signal?.addEventListener('abort', abort);
      this.perform().then((value) => (stopWatching(), resolve(value)), fail);
    });
  }

  private async perform(): Promise<unknown> {
    const { service, endpoint, args, options, classHeaders, ownHeaders } = this.setup;
    const common = typeof classHeaders === 'function' ? await classHeaders() : classHeaders;
    const { path, headers, body } = this.refuseIfThrown(() =>
      buildRequest(endpoint, args, common, ownHeaders, options.queryArrays),
    );
    const { responseType, fullResponse } = options;
    const response = await this.pass({ service, method: endpoint.method, path, headers, body, responseType }, 0);
    if (typeof response?.status !== 'number') {
      throw new NacosError('INVALID_ARGUMENT', `An interceptor of ${endpoint.label} must return a response.`);
    }
    if (response.status >= 300) throw this.failure(`answered ${response.status}`, response);
    return fullResponse ? response : response.body;
  }

  /** Not `async`, which would wrap the promise of each interceptor in another. */
  private pass(request: CallRequest, index: number): Promise<CallResponse> {
    const interceptor = this.setup.interceptors[index];
    if (!interceptor) return this.send(request);
    try {
      return Promise.resolve(interceptor(request, (next) => this.pass(next, index + 1)));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  private async send(request: CallRequest): Promise<CallResponse> {
    const { signal, timeoutMs, startedAt } = this;
    const { http, endpoint, options, interceptors } = this.setup;
    const { service, method, path, responseType } = request;
    // Without interceptors, they are still those that `buildRequest` has checked.
    const given = request.headers as Record<string, string>;
    const headers = interceptors.length > 0 ? this.refuseIfThrown(() => encodeHeaders(given)) : given;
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
      const { call } = http.start({ service, secure, message, options: routing, maxRedirects, route, startedAt });
      this.calls.push(call);
      reply = await call.result;
    } catch (error) {
      throw signal?.aborted ? error : this.toCallError(error);
    }
    const { status, body: content } = reply;
    if (Buffer.isBuffer(content)) return this.decode(reply, content, responseType);
    if (status >= 300) return this.decode(reply, await this.readStart(content));
    return { status, headers: reply.headers, body: signal ? addAbortSignal(signal, content) : content };
  }

  private takeBody(body: unknown, headers: Record<string, string>): Message['body'] | ReadableStream<Uint8Array> {
    if (body === undefined) return undefined;
    if (body === this.sentStream) throw new Error('its body is a stream, which can be sent only once');
    if (body instanceof Stream || isWebStream(body)) this.sentStream = body;
    return encodeBody(body, headers, this.setup.options.queryArrays);
  }

  private decode({ status, headers }: Reply, bytes: Buffer, as?: ResponseType): CallResponse {
    try {
      const encoding = bytes.length > 0 && headers['content-encoding'];
      if (encoding && /^(?:zstd|dc[bz])$/i.test(encoding)) throw new Error(`its body is compressed with ${encoding}`);
      const body = decodeBody(bytes, headers['content-type'], status < 300 ? as : undefined);
      if (!as && typeof body === 'number' && mayBeUnquotedText(body, bytes, headers['content-length'])) {
        throw new Error("its body may be text or a number. Give remote() the responseType 'text' or 'json'");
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
      const { endpoint, service } = this.setup;
      throw new ServiceCallError('INVALID_ARGUMENT', `${endpoint.label} was not sent: ${messageOf(error)}.`, service);
    }
  }

  private timeoutError(): unknown {
    return this.toCallError(new NacosError('CALL_TIMEOUT', `timeout of ${this.timeoutMs}ms exceeded`));
  }

  private toCallError(error: unknown): unknown {
    const { endpoint, service } = this.setup;
    if (error instanceof NacosError) {
      return new ServiceCallError(error.code, `${endpoint.label} failed: ${error.message}`, service);
    }
    if (failureOfError(error) === 'local') return error;
    return this.failure(`gave no answer: ${messageOf(error) || (error as NodeJS.ErrnoException).code}`);
  }

  private failure(why: string, response?: CallResponse): ServiceCallError {
    const { endpoint, service } = this.setup;
    return new ServiceCallError(
      'CALL_FAILED',
      `${endpoint.label} failed: ${quote(service)} ${why}.`,
      service,
      response,
    );
  }
}
