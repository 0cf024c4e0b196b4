import { parseObject } from '../../common/json.js';
import { quote } from '../../common/log.js';
import { hasCode, messageOf, NacosError } from '../../common/nacos.error.js';
import type { ServerListManager } from '../server-list/server-list.manager.js';
import { addressOf, type Server } from '../server-list/server.js';
import { buildBaseUrl, type ConnectionSettings, explainExpiry, type ServerNode } from '../connection.settings.js';
import { orderServers, firstToAnswer } from '../link/first-to-answer.js';
import type { HttpClient, HttpReply } from '../open-api/http-client.js';
import { NO_SUCH_PATH } from '../open-api/node-client.js';
import { kindOf, TransportError } from '../transport.error.js';

export interface Token {
  readonly accessToken: string;
  readonly ttlMs: number;
}

const LOGIN_PATHS = ['/v3/auth/user/login', '/v1/auth/users/login'];
const DEFAULT_TTL_SECONDS = 18_000;
const MAX_TIMEOUT_FACTOR = 4;

/** Trades a user name and password for a token, at whichever node answers. This is HTTP under both transports. */
export class Login {
  private timeoutFactor = 1;

  constructor(
    private readonly http: HttpClient,
    private readonly servers: ServerListManager,
    private readonly settings: ConnectionSettings,
  ) {}

  async request(username: string, password: string, signal: AbortSignal): Promise<Token> {
    const askNode = (node: ServerNode, attemptSignal: AbortSignal): Promise<Token> =>
      this.ask(node, username, password, attemptSignal);
    const askServer = (server: Server, attemptSignal: AbortSignal): Promise<Token> =>
      this.http.hosts.firstNodeToAnswer(server, askNode, {
        signal: attemptSignal,
        timeoutMs: this.settings.requestTimeoutMs,
      });
    try {
      const token = await firstToAnswer(orderServers(this.servers), askServer, signal);
      this.timeoutFactor = 1;
      return token;
    } catch (error) {
      if (!(error instanceof AggregateError)) throw error;
      // The server goes on hashing a password after we give up. If it is busy, quick retries would only add to its load.
      const timedOut = error.errors.some((each) => kindOf(each) === 'timeout');
      this.timeoutFactor = timedOut ? Math.min(2 * this.timeoutFactor, MAX_TIMEOUT_FACTOR) : 1;
      const rejections = error.errors.filter((each) => hasCode(each, 'LOGIN_FAILED'));
      const rejection = rejections.find((each) => kindOf(each) === 'wrong-credentials') ?? rejections[0];
      const reasons = [...error.errors.map(messageOf), explainExpiry(this.settings.tls) ?? ''].join(' ').trim();
      throw rejection ?? new NacosError('UNAVAILABLE', `The login failed. ${reasons}`);
    }
  }

  private async ask(node: ServerNode, username: string, password: string, signal: AbortSignal): Promise<Token> {
    const baseUrl = buildBaseUrl(node, this.settings);
    const failures: HttpReply[] = [];
    for (const path of LOGIN_PATHS) {
      const reply = await this.http.send({
        method: 'POST',
        url: baseUrl + path,
        ip: node.ip,
        form: { username, password },
        timeoutMs: this.timeoutFactor * this.settings.requestTimeoutMs,
        signals: [signal],
        direct: true,
      });
      const token = parseToken(reply);
      if (token) return token;
      // After any failure we try the older path, because Nacos 1.x answers unknown paths in several ways.
      if (!NO_SUCH_PATH.has(reply.status)) failures.push(reply);
    }
    throw explainRefusal(failures, node, baseUrl, username);
  }
}

function parseToken({ status, text }: HttpReply): Token | undefined {
  const { accessToken, tokenTtl } = (status === 200 && parseObject(text)) || {};
  if (typeof accessToken !== 'string' || accessToken === '') return undefined;
  const seconds = typeof tokenTtl === 'number' || typeof tokenTtl === 'string' ? Number(tokenTtl) : 0;
  return { accessToken, ttlMs: 1000 * (seconds > 0 ? seconds : DEFAULT_TTL_SECONDS) };
}

/** Nacos 2 answers an unknown user with 500 "User NAME not found", and Nacos 3.0 with Spring's own 403. */
function isUnknownUser({ status, text }: HttpReply): boolean {
  if (status === 403) return parseObject(text)?.message === 'Access Denied';
  return status === 500 && /user\b.{0,130}\bnot (?:found|exist)/i.test(text);
}

/** Nacos 3.0 answers a wrong password with a bare 500. */
function isWrongPassword({ status, text }: HttpReply): boolean {
  return status === 401 || status === 403 || (status === 500 && text.includes('No message available'));
}

/** It shows no text of a reply, which may quote the password. */
function explainRefusal(replies: HttpReply[], server: Server, baseUrl: string, username: string): NacosError {
  const refused = `Nacos at ${addressOf(server)} refused the login of ${quote(username)}.`;
  if (replies.some(isUnknownUser)) {
    const cause = 'It knows no such user: check username. A server that has just started says so for a few seconds.';
    return new TransportError('LOGIN_FAILED', `${refused} ${cause}`, 'unknown-user');
  }
  if (replies.some(isWrongPassword)) {
    return new TransportError('LOGIN_FAILED', `${refused} Check username and password.`, 'wrong-credentials');
  }
  const statuses = replies.map(({ status }) => status);
  if (statuses.some((status) => status >= 500 || status === 429)) {
    return new NacosError('SERVER_ERROR', `${baseUrl} answered ${statuses.join(' and ')}.`);
  }
  return new NacosError('LOGIN_FAILED', `${baseUrl} has no Nacos login. Check the port, the scheme and contextPath.`);
}
