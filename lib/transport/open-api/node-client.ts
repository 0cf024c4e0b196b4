import { parseObject } from '../../common/json.js';
import { NacosError } from '../../common/nacos.error.js';
import type { AccessCredentials } from '../auth/signing.js';
import { buildBaseUrl, CLIENT_VERSION, type ConnectionSettings } from '../connection.settings.js';
import type { Session } from '../link/session.js';
import { NO_PERMISSION, translateRefusal } from '../transport.error.js';
import { ServerTraits } from '../server-versions.js';
import type { HttpReply, HttpRequest } from './http-client.js';

export interface ApiRequest extends Omit<HttpRequest, 'url' | 'ip' | 'timeoutMs'> {
  /** Below the context path. */
  readonly path: string;
  readonly timeoutMs?: number;
  /** Which replies other than 200 are no failure. */
  readonly accept?: (reply: HttpReply) => boolean;
}

export type NodeRequest<S extends Session, T> = (node: NodeClient<S>) => Promise<T>;

/** How the versions of Nacos answer a route that they lack, or have switched off. */
export const NO_SUCH_PATH: ReadonlySet<number> = new Set([404, 405, 410, 501]);
export const V3_NOT_FOUND = 20_004;

/** All that one request needs of its node: the session, the credentials, the HTTP port, and what the node can do. */
export class NodeClient<S extends Session = Session> {
  readonly settings: ConnectionSettings;
  readonly traits: ServerTraits;

  constructor(
    readonly session: S,
    readonly credentials: AccessCredentials = {},
  ) {
    this.settings = session.network.settings;
    // A gateway's 502 fails the request. It must not look like a server with no version, and so no compare-and-set.
    this.traits = new ServerTraits(session.facts, session.server, (path) =>
      this.send({ method: 'GET', path, accept: ({ status }) => status < 502 }),
    );
  }

  async send(request: ApiRequest): Promise<HttpReply> {
    const { path, timeoutMs = this.settings.requestTimeoutMs, signals = [], accept, ...rest } = request;
    const { server, ended, network } = this.session;
    const { accessToken, keys } = this.credentials;
    const url = buildBaseUrl(server, this.settings) + path;
    const headers = {
      // Nacos fails on some routes without one.
      'User-Agent': CLIENT_VERSION,
      // Not in the query, where access logs and proxies would keep it.
      Authorization: accessToken && formatAuthorization(accessToken),
      ...rest.headers,
    };
    const target = { url, ip: server.ip, signals: [ended, ...signals] };
    const reply = await network.http.send({ ...rest, ...target, headers, timeoutMs, allowSlowTransfer: true });
    if (reply.status === 200 || accept?.(reply)) return reply;
    throw translateRefusal({
      address: url,
      status: reply.status,
      message: readWords(reply.text),
      secrets: [accessToken, keys?.securityToken, keys?.accessKey],
      isPublish: rest.form?.content !== undefined,
    });
  }
}

/** r-nacos, whose tokens are 64 hex digits, takes the whole header for the token. */
function formatAuthorization(token: string): string {
  return /^[\da-f]{64}$/.test(token) ? token : `Bearer ${token}`;
}

/** Spring wraps the words in JSON or in a page; a proxy's page says no more than its status. */
function readWords(text: string): string {
  const { message, data } = parseObject(text) ?? {
    message: text.startsWith('<') ? NO_PERMISSION.exec(text)?.[0] : text,
  };
  return [message, data].filter((part) => typeof part === 'string').join(' ');
}

/** `{ code, message, data }` can report a failure with the status 200. This gives `undefined` for the code `absent`. */
export function openEnvelope({ text }: HttpReply, absent?: number): unknown {
  const { code, data } = parseObject(text) ?? {};
  // The v3 API reports success as 0. The few v1 routes that have an envelope report it as 200.
  if (code === 0 || code === 200) return data ?? null;
  if (typeof code !== 'number') throw new NacosError('SERVER_ERROR', 'The reply has no code, so it is not from Nacos.');
  if (code === absent) return undefined;
  throw new NacosError('SERVER_ERROR', `Nacos answered with the code ${code}. Its log has the cause.`);
}
