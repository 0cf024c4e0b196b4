import type { HttpService } from '@nestjs/axios';
import type { AxiosError, AxiosInstance, AxiosRequestConfig } from 'axios';
import { setMaxListeners } from 'node:events';
import type { Agent } from 'node:http';
import { firstValueFrom, type Observable, Subject } from 'rxjs';
import { closedError, messageOf, NacosError } from '../../common/nacos.error.js';
import { nodeTlsOptions, type TlsOptions } from '../connection.settings.js';
import { unreachable } from '../transport.error.js';

export type Params = Readonly<Record<string, string | number | boolean | undefined>>;

export interface HttpRequest {
  readonly method: 'GET' | 'POST' | 'PUT' | 'DELETE';
  /** It appears in errors, so nothing secret belongs in it. */
  readonly url: string;
  readonly query?: Params;
  readonly form?: Params;
  readonly headers?: Readonly<Record<string, string | undefined>>;
  readonly timeoutMs: number;
  readonly maxReplyBytes?: number;
  /** Any of them ends the request, with `UNAVAILABLE`. */
  readonly signals?: readonly (AbortSignal | undefined)[];
  /** `false` if the request must not be sent twice. */
  readonly repeatable?: boolean;
}

export interface HttpReply {
  readonly status: number;
  readonly text: string;
  /** With lower-case names. */
  readonly headers: Readonly<Record<string, string | undefined>>;
}

/** Room for the largest document in any script, and for a service of 100,000 instances. */
const MAX_REPLY_BYTES = 64 * 1024 * 1024;
const IDLE_SOCKET_MS = 15_000;

/** Our own HTTP traffic, apart from the host's axios defaults, interceptors and proxy. Any status is a reply. */
export class HttpClient {
  private readonly closing = new AbortController();
  private readonly agents: Agent[] = [];
  private readonly timeouts = new Subject<string>();
  private service?: Promise<HttpService>;

  /** The URL of each request that got no answer in time. */
  readonly timeouts$: Observable<string> = this.timeouts.asObservable();

  constructor(private readonly tls?: TlsOptions) {
    setMaxListeners(0, this.closing.signal);
  }

  async send(request: HttpRequest): Promise<HttpReply> {
    const service = await (this.service ??= this.createService());
    const controller = new AbortController();
    const cancel = (): void => controller.abort('the request was cancelled');
    const signals = [this.closing.signal, ...(request.signals ?? [])].filter((signal) => signal !== undefined);
    const timer = setTimeout(() => {
      controller.abort(`no answer within ${request.timeoutMs} ms`);
      this.distrustSockets(request.url);
    }, request.timeoutMs);
    for (const signal of signals) signal.addEventListener('abort', cancel);
    if (signals.some((signal) => signal.aborted)) cancel();
    try {
      return await exchange(service, request, controller.signal);
    } catch (error) {
      // An axios error holds the password and the token, so only its message leaves here.
      if (this.closing.signal.aborted) throw closedError();
      if (messageOf(error).startsWith('maxContentLength')) {
        const limit = `${(request.maxReplyBytes ?? MAX_REPLY_BYTES) / 1024 / 1024} MiB`;
        throw new NacosError('LIMIT_EXCEEDED', `The reply from ${request.url} is larger than the limit of ${limit}.`);
      }
      const why = controller.signal.aborted ? String(controller.signal.reason) : describe(error as AxiosError);
      throw unreachable(request.url, { why });
    } finally {
      clearTimeout(timer);
      for (const signal of signals) signal.removeEventListener('abort', cancel);
    }
  }

  close(): void {
    this.closing.abort();
    for (const agent of this.agents) agent.destroy();
  }

  /** A firewall that has forgotten one connection has forgotten the idle ones too, and each would cost a timeout. */
  private distrustSockets(url: string): void {
    for (const { freeSockets } of this.agents) {
      for (const socket of Object.values(freeSockets).flat()) socket?.destroy();
    }
    this.timeouts.next(url);
  }

  /** Loaded on first use: an app on gRPC with no login never pays for axios. */
  private async createService(): Promise<HttpService> {
    // One after the other: Jest fails to link two ES modules at once when one imports the other.
    const { Axios } = await import('axios');
    const { HttpService } = await import('@nestjs/axios');
    const [http, https] = [await import('node:http'), await import('node:https')];
    const pooling = { keepAlive: true, timeout: IDLE_SOCKET_MS };
    const httpAgent = new http.Agent(pooling);
    const httpsAgent = new https.Agent({ ...pooling, ...nodeTlsOptions(this.tls) });
    this.agents.push(httpAgent, httpsAgent);
    // Not `axios.create()`, which copies the host's defaults. No redirects: they would carry the login elsewhere.
    const axios = new Axios({ adapter: 'http', proxy: false, maxRedirects: 0, httpAgent, httpsAgent });
    return new HttpService({ request: axios.request.bind(axios) } as AxiosInstance);
  }
}

async function exchange(service: HttpService, request: HttpRequest, signal: AbortSignal): Promise<HttpReply> {
  const { method, url, query, form, headers, maxReplyBytes = MAX_REPLY_BYTES, repeatable = true } = request;
  const config: AxiosRequestConfig = {
    method,
    url: query ? `${url}?${encode(query)}` : url,
    data: form && encode(form),
    headers: { ...headers, ...(form && { 'Content-Type': 'application/x-www-form-urlencoded;charset=UTF-8' }) },
    // Axios's own decoding drops a BOM, and the document's MD5 would no longer match.
    responseType: 'arraybuffer',
    maxContentLength: maxReplyBytes,
    signal,
  };
  for (;;) {
    try {
      const reply = await firstValueFrom(service.request<Buffer>(config));
      return { status: reply.status, text: reply.data.toString(), headers: reply.headers as HttpReply['headers'] };
    } catch (error) {
      if (!repeatable || !metClosedSocket(error as AxiosError)) throw error;
    }
  }
}

/** A server may close a kept-alive socket just as we reuse it. Each such failure uses one up. */
function metClosedSocket({ code, request }: AxiosError): boolean {
  const reused = (request as { reusedSocket?: boolean } | undefined)?.reusedSocket === true;
  return reused && (code === 'ECONNRESET' || code === 'EPIPE');
}

function encode(params: Params): string {
  const given = Object.entries(params).filter(([, value]) => value !== undefined);
  return new URLSearchParams(given.map(([name, value]): [string, string] => [name, String(value)])).toString();
}

/** A name with several addresses fails with a code and no message. */
function describe({ message, code }: AxiosError): string {
  return message.trim() || (code ?? 'the connection failed');
}
