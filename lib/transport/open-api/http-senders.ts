// The two ways to send on one pool of kept connections. Neither follows a redirect or uses a proxy.
import type { AxiosInstance } from 'axios';
import { addAbortSignal, type Readable } from 'node:stream';
import { firstValueFrom } from 'rxjs';
import { type Abortable, type Message, parseOrigin, type Sender } from '../../common/http/sender.js';

export interface WireResponse {
  readonly status: number;
  readonly headers: Readonly<Record<string, string | undefined>>;
  readonly body: Readable;
}

/** Resolves when the headers arrive. The signal ends the request, and also the body. */
export type WireSender = (url: URL, message: Message, signal: AbortSignal) => Promise<WireResponse>;

export function createDirectSender(pool: Sender): WireSender {
  return async (url, message, signal) => {
    const owner: Abortable = {};
    signal.addEventListener('abort', () => owner.onAbort?.(new Error('aborted')));
    return (await pool.send(parseOrigin(url), message, owner)) as WireResponse;
  };
}

export async function loadAxiosSender({ httpAgent, httpsAgent }: Sender): Promise<WireSender> {
  // One after the other: Jest fails to link two ES modules at once when one imports the other.
  const { Axios } = await import('axios');
  const { HttpService } = await import('@nestjs/axios');
  // Not `axios.create()`, which copies the host's defaults. A redirect would carry the token elsewhere.
  const axios = new Axios({ adapter: 'http', proxy: false, maxRedirects: 0, httpAgent, httpsAgent });
  const service = new HttpService({ request: axios.request.bind(axios) } as AxiosInstance);
  return async ({ href: url }, { method, body: data, ...message }, signal) => {
    const headers = message.headers as WireResponse['headers'];
    const config = { method, url, headers, data, responseType: 'stream', signal } as const;
    const reply = await firstValueFrom(service.request<Readable>(config));
    const body = addAbortSignal(signal, reply.data);
    return { status: reply.status, headers: reply.headers as WireResponse['headers'], body };
  };
}

/** The direct sender puts `reusedSocket` on the error, and axios puts the request there. */
export function metStaleSocket(error: NodeJS.ErrnoException & { request?: object }): boolean {
  const { reusedSocket } = (error.request ?? error) as { reusedSocket?: boolean };
  return reusedSocket === true && (error.code === 'ECONNRESET' || error.code === 'EPIPE');
}
