import { filter, type Observable } from 'rxjs';
import { parseObject } from '../../common/json.js';
import type { NacosError } from '../../common/nacos.error.js';
import { type AccessCredentials, secretsOf } from '../auth/authenticator.js';
import { baseUrlOf, CLIENT_VERSION, type ConnectionSettings } from '../connection.settings.js';
import type { HttpClient, HttpReply, HttpRequest } from './http-client.js';
import { errorOf, NO_PERMISSION } from '../server-errors.js';
import type { Session } from '../link/session.js';

export interface ApiRequest extends Omit<HttpRequest, 'url' | 'ip' | 'timeoutMs' | 'signals'> {
  /** Below the context path. */
  readonly path: string;
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
  /** Which replies other than 200 are no failure. */
  readonly accept?: (reply: HttpReply) => boolean;
}

/** How the versions of Nacos answer a route that they lack, or have switched off. */
export const NO_SUCH_PATH: ReadonlySet<number> = new Set([404, 405, 410, 501]);

/** Requests to the HTTP API of a session's node. */
export class OpenApi {
  constructor(
    private readonly http: HttpClient,
    readonly settings: ConnectionSettings,
  ) {}

  /** Fires when a request to the node of the present session gets no answer in time. */
  timeoutsOf(link: { readonly session?: Session }): Observable<unknown> {
    const isOurs = (url: string): boolean =>
      link.session !== undefined && url.startsWith(`${baseUrlOf(link.session.server, this.settings)}/`);
    return this.http.timeouts$.pipe(filter(isOurs));
  }

  async send(session: Session, credentials: AccessCredentials, request: ApiRequest): Promise<HttpReply> {
    const { path, timeoutMs = this.settings.requestTimeoutMs, signal, accept, ...rest } = request;
    const url = baseUrlOf(session.server, this.settings) + path;
    const headers = {
      // Nacos fails on some routes without one.
      'User-Agent': CLIENT_VERSION,
      // Not in the query, where access logs and proxies would keep it.
      Authorization: credentials.accessToken && authorizationOf(credentials.accessToken),
      ...rest.headers,
    };
    const target = { url, ip: session.server.ip, signals: [session.ended, signal] };
    const reply = await this.http.send({ ...rest, ...target, headers, timeoutMs, allowSlowTransfer: true });
    if (reply.status === 200 || accept?.(reply)) return reply;
    throw errorOfReply(url, reply, credentials, rest.form?.content);
  }
}

/** r-nacos, whose tokens are 64 hex digits, takes the whole header for the token. */
export function authorizationOf(token: string): string {
  return /^[\da-f]{64}$/.test(token) ? token : `Bearer ${token}`;
}

function errorOfReply(
  address: string,
  { status, text }: HttpReply,
  credentials: AccessCredentials,
  content: unknown,
): NacosError {
  // Spring wraps the words in JSON or in a page; a proxy's page says no more than its status.
  const { message, data } = parseObject(text) ?? { message: text.startsWith('<') ? wordsOfPage(text) : text };
  return errorOf({
    address,
    status,
    message: [message, data].filter((part) => typeof part === 'string').join(' '),
    secrets: secretsOf(credentials),
    content: typeof content === 'string' ? content : undefined,
  });
}

function wordsOfPage(page: string): string {
  return NO_PERMISSION.exec(page)?.[0] ?? '';
}
