import { addAbortSignal, type Readable } from 'node:stream';
import { quote } from '../../common/log.js';
import { messageOf, NacosError } from '../../common/nacos.error.js';
import type { Call } from '../../discovery/balancer/call.js';
import { failureOfError } from '../../discovery/balancer/failure.js';
import { ServiceCallError } from '../../discovery/balancer/service-call.error.js';
import type { Reply } from '../../common/http/sender.js';
import type { ServiceHttp } from '../http/service-http.js';
import { readWebBody } from '../http/web-body.js';
import { buildRequest, type BuiltRequest, type Endpoint } from './endpoint.js';
import { decodeBody } from './reply-body.js';
import type { RemoteOptions, ServiceClientOptions } from './service-client.options.js';

/** The body of a failed call is read into memory even if the method asked for a stream, so it has a limit. */
const MAX_STREAMED_ERROR_BYTES = 1024 * 1024;

/** One call of a method of a `@ServiceClient`. */
export class EndpointCall {
  private call?: Call<Reply> = undefined;
  isCancelled = false;

  constructor(
    private readonly http: ServiceHttp,
    private readonly service: string,
    private readonly endpoint: Endpoint,
    private readonly options: ServiceClientOptions & RemoteOptions,
  ) {}

  async run(args: readonly unknown[]): Promise<unknown> {
    const { http, service, endpoint, options } = this;
    const common = typeof options.headers === 'function' ? await options.headers() : options.headers;
    const { path, headers, body: given, signal = options.signal } = this.build(args, common);
    const body = given && 'getReader' in given ? await readWebBody(given) : given;
    if (this.isCancelled) return undefined;
    const stream = options.responseType === 'stream';
    const idleMs = options.timeoutMs ?? http.settings.timeoutMs;
    let reply: Reply;
    try {
      this.call = http.start({
        service,
        secure: options.secure ?? false,
        message: { method: endpoint.method, path, headers, body, stream, idleMs },
        options: signal === options.signal ? options : { ...options, signal },
        maxRedirects: options.maxRedirects,
        route: endpoint.label,
      }).call;
      reply = await this.call.result;
    } catch (error) {
      throw signal?.aborted ? error : this.toCallError(error);
    }
    if (reply.status >= 300) throw await this.readStatusError(reply);
    if (!Buffer.isBuffer(reply.body)) return signal ? addAbortSignal(signal, reply.body) : reply.body;
    try {
      return decodeBody(reply.body, reply.headers['content-type'], options.responseType);
    } catch (error) {
      throw this.failure(`answered ${reply.status}, but ${messageOf(error)}`, reply, reply.body.toString());
    }
  }

  cancel(): void {
    this.isCancelled = true;
    if (this.call?.isOver === false) this.call.cancel(new Error('The call was cancelled.'));
  }

  private build(args: readonly unknown[], commonHeaders?: object): BuiltRequest {
    try {
      return buildRequest(this.endpoint, args, commonHeaders);
    } catch (error) {
      const message = `${this.endpoint.label} was not sent: ${messageOf(error)}.`;
      throw new ServiceCallError('INVALID_ARGUMENT', message, this.service);
    }
  }

  private toCallError(error: unknown): unknown {
    if (error instanceof NacosError) {
      return new ServiceCallError(error.code, `${this.endpoint.label} failed: ${error.message}`, this.service);
    }
    if (failureOfError(error) === 'local') return error;
    return this.failure(`gave no answer: ${messageOf(error) || (error as NodeJS.ErrnoException).code}`);
  }

  private async readStatusError(reply: Reply): Promise<ServiceCallError> {
    const bytes = Buffer.isBuffer(reply.body) ? reply.body : await this.readStart(reply.body);
    const why = `answered ${reply.status}`;
    try {
      return this.failure(why, reply, decodeBody(bytes, reply.headers['content-type']));
    } catch {
      return this.failure(why, reply, bytes.toString());
    }
  }

  private async readStart(stream: Readable): Promise<Buffer> {
    const chunks: Buffer[] = [];
    let size = 0;
    try {
      for await (const chunk of stream as AsyncIterable<Buffer>) {
        chunks.push(chunk);
        if ((size += chunk.length) > MAX_STREAMED_ERROR_BYTES || this.call!.remainingMs <= 0) break;
      }
    } catch {
      // The status says more than the loss of its body.
    }
    return Buffer.concat(chunks);
  }

  private failure(why: string, reply?: Reply, body?: unknown): ServiceCallError {
    const message = `${this.endpoint.label} failed: ${quote(this.service)} ${why}.`;
    const answer = reply && { status: reply.status, headers: reply.headers, body };
    return new ServiceCallError('CALL_FAILED', message, this.service, answer);
  }
}
