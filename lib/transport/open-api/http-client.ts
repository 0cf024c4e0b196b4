import { setMaxListeners } from 'node:events';
import type { Agent } from 'node:https';
import { isIP } from 'node:net';
import { Readable } from 'node:stream';
import { Subject } from 'rxjs';
import { type Message, Sender } from '../../common/http/sender.js';
import { closedError, NacosError } from '../../common/nacos.error.js';
import { MAX_TIMER_MS } from '../../common/option-schemas.js';
import { untraced } from '../../common/telemetry.js';
import { onAbort } from '../../common/waiting.js';
import { addressOf } from '../server-list/server.js';
import { nodeTlsOptions, type RenewableTls } from '../connection.settings.js';
import { IdleTimeout } from '../idle-timeout.js';
import { HostResolver } from '../link/dialing.js';
import { type DialFailure, noAnswerWithin, socketFailure, unreachable } from '../transport.error.js';
import {
  createDirectSender,
  loadAxiosSender,
  metStaleSocket,
  type WireResponse,
  type WireSender,
} from './http-senders.js';

export type Params = Readonly<Record<string, string | number | boolean | undefined>>;

export interface HttpRequest {
  readonly method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** It appears in errors, so nothing secret belongs in it. */
  readonly url: string;
  /** Which address of the URL's host name to dial. Without it, a GET goes to the first address that answers. */
  readonly ip?: string;
  readonly query?: Params;
  readonly form?: Params;
  readonly headers?: Readonly<Record<string, string | undefined>>;
  readonly timeoutMs: number;
  /** The timeout starts again whenever a part of the request leaves or a part of the reply arrives. */
  readonly allowSlowTransfer?: boolean;
  readonly maxReplyBytes?: number;
  /** Any of them ends the request, with `UNAVAILABLE`. */
  readonly signals?: readonly AbortSignal[];
  /** `false` if the request must not be sent twice. */
  readonly repeatable?: boolean;
  /** Sends it without axios, so that an app which needs HTTP only for the login never loads that. */
  readonly direct?: boolean;
}

export interface HttpReply {
  readonly status: number;
  readonly text: string;
  /** With lower-case names. */
  readonly headers: Readonly<Record<string, string | undefined>>;
}

/** Room for the largest document in any script, and for a service of 100,000 instances. */
const MAX_REPLY_BYTES = 64 * 1024 * 1024;
/** The largest form that Nacos's web server takes by default. */
export const TOMCAT_FORM_BYTES = 2 * 1024 * 1024;
const UPLOAD_CHUNK_BYTES = 64 * 1024;
const IDLE_SOCKET_MS = 15_000;
const TLS_MAX_AGE_MS = 60_000;
const FORM_TYPE = 'application/x-www-form-urlencoded;charset=UTF-8';

/** Our own HTTP traffic, apart from the host's axios defaults, interceptors and proxy. Any status is a reply. */
export class HttpClient {
  /** Shared by all that dials Nacos, so that each connection starts with an address that is known to answer. */
  readonly hosts = new HostResolver();
  private readonly closing = new AbortController();
  /** The URL of each request that got no answer in time. */
  readonly timeouts$ = new Subject<string>();
  // Each request's own timeout covers the time to connect.
  private readonly pool = new Sender({ connectTimeoutMs: MAX_TIMER_MS, idleSocketMs: IDLE_SOCKET_MS });
  private axios?: Promise<WireSender>;

  constructor(private readonly tls?: RenewableTls) {
    setMaxListeners(0, this.closing.signal);
  }

  async send(request: HttpRequest): Promise<HttpReply> {
    const { hostname: host, port, protocol } = new URL(request.url);
    const isPinned = request.ip !== undefined || isIP(host.replace(/^\[|\]$/g, '')) !== 0;
    if (isPinned || request.method !== 'GET') return this.sendToOneAddress(request);
    return this.hosts.firstNodeToAnswer(
      { host, port: Number(port) || (protocol === 'https:' ? 443 : 80) },
      ({ ip }, signal) => this.sendToOneAddress({ ...request, ip, signals: [signal, ...(request.signals ?? [])] }),
      this.closing.signal,
      request.timeoutMs,
    );
  }

  close(): void {
    this.closing.abort();
    this.pool.close();
  }

  private async sendToOneAddress(request: HttpRequest): Promise<HttpReply> {
    await this.tls?.renew?.(TLS_MAX_AGE_MS);
    // An agent reads its options for each request, and keeps the connections of different certificates apart.
    Object.assign((this.pool.httpsAgent as Agent).options, { servername: undefined }, nodeTlsOptions(this.tls));
    const send = request.direct ? createDirectSender(this.pool) : await (this.axios ??= loadAxiosSender(this.pool));
    const controller = new AbortController();
    const abort = (failure: DialFailure): void => controller.abort(failure);
    const cancel = (): void => abort({ why: 'the request was cancelled' });
    let chunks = 0;
    const onChunk = (): void => {
      if (request.allowSlowTransfer) chunks++;
    };
    const onTimeout = (): void => {
      abort(noAnswerWithin(request.timeoutMs));
      // A firewall that has forgotten one connection has forgotten the idle ones too, and each would cost a timeout.
      this.pool.dropIdleSockets();
      this.timeouts$.next(request.url);
    };
    const timeout = new IdleTimeout(request.timeoutMs, onTimeout, () => chunks);
    const listeners = [this.closing.signal, ...(request.signals ?? [])].map((signal) => onAbort(signal, cancel));
    const sendOnce = (): Promise<WireResponse> => {
      controller.signal.throwIfAborted();
      // A server may close a kept connection just as we reuse it. Each such failure uses one up, so the tries end.
      return send(...toMessage(request, onChunk), controller.signal).catch((error: Error) =>
        request.repeatable !== false && metStaleSocket(error) ? sendOnce() : Promise.reject(error),
      );
    };
    try {
      const { status, headers, body } = await untraced(sendOnce);
      onChunk();
      return { status, headers, text: await readText(body, request, onChunk) };
    } catch (error) {
      if (this.closing.signal.aborted) throw closedError();
      if (error instanceof NacosError) throw error;
      const { aborted, reason } = controller.signal;
      throw unreachable(request.url, aborted ? (reason as DialFailure) : socketFailure(error));
    } finally {
      timeout.stop();
      for (const stopListening of listeners) stopListening();
    }
  }
}

function toMessage(request: HttpRequest, onChunk: () => void): [URL, Message] {
  const { method, ip, query, form } = request;
  const url = new URL(query ? `${request.url}?${encodeParams(query)}` : request.url);
  const bytes = form && encodeForm(form);
  const headers = {
    ...Object.fromEntries(toPairs(request.headers ?? {})),
    ...(bytes && { 'Content-Type': FORM_TYPE, 'Content-Length': String(bytes.length) }),
    // Node also takes the name for the TLS check from this header.
    ...(ip && { Host: url.host }),
  };
  if (ip) url.host = addressOf({ host: ip, port: Number(url.port) }).replace(/:0$/, '');
  const isLarge = bytes && bytes.length > UPLOAD_CHUNK_BYTES;
  const body = isLarge ? Readable.from(cutIntoChunks(bytes, onChunk), { objectMode: false }) : bytes;
  return [url, { method, path: url.pathname + url.search, headers, body, stream: true }];
}

function* cutIntoChunks(body: Buffer, onChunk: () => void): Generator<Buffer> {
  for (let start = 0; start < body.length; start += UPLOAD_CHUNK_BYTES) {
    onChunk();
    yield body.subarray(start, start + UPLOAD_CHUNK_BYTES);
  }
}

async function readText(body: Readable, request: HttpRequest, onChunk: () => void): Promise<string> {
  const { url, maxReplyBytes = MAX_REPLY_BYTES } = request;
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of body as AsyncIterable<Buffer>) {
    onChunk();
    chunks.push(chunk);
    if ((length += chunk.length) <= maxReplyBytes) continue;
    const limit = `${maxReplyBytes / 1024 / 1024} MiB`;
    throw new NacosError('LIMIT_EXCEEDED', `The reply from ${url} is larger than the limit of ${limit}.`);
  }
  // Unlike a text decoder, this keeps a BOM, without which a document's MD5 would not match.
  return Buffer.concat(chunks).toString();
}

function encodeParams(params: object): string {
  return new URLSearchParams(toPairs(params)).toString();
}

/**
 * Escaping makes Chinese text three times as large. If that would pass Tomcat's limit, only the characters that have a
 * meaning in a form are escaped, and the rest goes as UTF-8, which Tomcat reads too.
 */
export function encodeForm(form: object): Buffer {
  const escaped = encodeParams(form);
  if (escaped.length <= TOMCAT_FORM_BYTES) return Buffer.from(escaped);
  const pairs = toPairs(form).map(([name, value]) => `${name}=${value.replace(/[%&+]/g, encodeURIComponent)}`);
  return Buffer.from(pairs.join('&'));
}

function toPairs(params: object): [string, string][] {
  return Object.entries(params).flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]]));
}
