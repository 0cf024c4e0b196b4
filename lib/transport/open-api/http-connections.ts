import type { AxiosInstance } from 'axios';
import type { Agent as HttpsAgent } from 'node:https';
import { addAbortSignal, type Readable } from 'node:stream';
import { firstValueFrom } from 'rxjs';
import { MAX_TIMER_MS } from '../../common/option-schemas.js';
import { nodeTlsOptions, type TlsOptions } from '../connection.settings.js';
import { type Abortable, type Message, parseOrigin, Sender } from '../../common/http/sender.js';

interface WireResponse {
  readonly status: number;
  readonly headers: Readonly<Record<string, string | undefined>>;
  readonly body: Readable;
}

/** Resolves when the headers arrive. The signal ends the request, and also the body. */
type WireSender = (url: URL, message: Message, signal: AbortSignal) => Promise<WireResponse>;

/** The sender puts `reusedSocket` on the error, and axios puts the request there. */
export interface SendError {
  readonly code?: string;
  readonly reusedSocket?: boolean;
  readonly request?: { readonly reusedSocket?: boolean };
}

const IDLE_SOCKET_MS = 15_000;

/** One pool of kept connections, and the two ways to send on it. Neither follows a redirect or uses a proxy. */
export class HttpConnections {
  // Each request's own timeout covers the time to connect.
  readonly sender = new Sender({ connectTimeoutMs: MAX_TIMER_MS, idleSocketMs: IDLE_SOCKET_MS });
  private axios?: Promise<WireSender>;

  readonly sendDirectly: WireSender = async (url, message, signal) => {
    const owner: Abortable = {};
    signal.addEventListener('abort', () => owner.onAbort?.(new Error('aborted')));
    return (await this.sender.send(parseOrigin(url), message, owner)) as WireResponse;
  };

  /** An agent reads its options for each request, and keeps the connections of different certificates apart. */
  useTls(tls: TlsOptions | undefined): void {
    Object.assign((this.sender.httpsAgent as HttpsAgent).options, { servername: undefined }, nodeTlsOptions(tls));
  }

  loadAxios(): Promise<WireSender> {
    return (this.axios ??= this.createAxios());
  }

  private async createAxios(): Promise<WireSender> {
    // One after the other: Jest fails to link two ES modules at once when one imports the other.
    const { Axios } = await import('axios');
    const { HttpService } = await import('@nestjs/axios');
    const { httpAgent, httpsAgent } = this.sender;
    // Not `axios.create()`, which copies the host's defaults. A redirect would carry the token elsewhere.
    const axios = new Axios({ adapter: 'http', proxy: false, maxRedirects: 0, httpAgent, httpsAgent });
    const service = new HttpService({ request: axios.request.bind(axios) } as AxiosInstance);
    return async (url, { method, headers, body: data }, signal) => {
      const config = {
        method,
        url: url.href,
        headers: headers as WireResponse['headers'],
        data,
        responseType: 'stream',
        signal,
      } as const;
      const reply = await firstValueFrom(service.request<Readable>(config));
      const body = addAbortSignal(signal, reply.data);
      return { status: reply.status, headers: reply.headers as WireResponse['headers'], body };
    };
  }
}

export function metStaleSocket({ code, request, reusedSocket = request?.reusedSocket }: SendError): boolean {
  return reusedSocket === true && (code === 'ECONNRESET' || code === 'EPIPE');
}
