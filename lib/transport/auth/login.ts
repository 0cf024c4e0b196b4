import { parseObject } from '../../common/json.js';
import { quote } from '../../common/log.js';
import { hasCode, messageOf, NacosError } from '../../common/nacos.error.js';
import type { ServerListManager } from '../../server-list/server-list.manager.js';
import { addressOf, type Server } from '../../server-list/server.js';
import { baseUrlOf, type ConnectionSettings } from '../connection.settings.js';
import { candidatesOf, firstToAnswer } from '../link/first-to-answer.js';
import type { HttpClient, HttpReply } from '../open-api/http-client.js';

export interface Token {
  readonly accessToken: string;
  readonly ttlMs: number;
}

const LOGIN_PATHS = ['/v3/auth/user/login', '/v1/auth/users/login'];
const NO_SUCH_PATH = new Set([404, 405, 410, 501]);
const DEFAULT_TTL_SECONDS = 18_000;

/** Trades a user name and password for a token, at whichever node answers. This is HTTP under both transports. */
export class Login {
  constructor(
    private readonly http: HttpClient,
    private readonly servers: ServerListManager,
    private readonly settings: ConnectionSettings,
  ) {}

  async request(username: string, password: string, signal: AbortSignal): Promise<Token> {
    const attempt = (server: Server, own: AbortSignal): Promise<Token> => this.ask(server, username, password, own);
    try {
      return await firstToAnswer(candidatesOf(this.servers), attempt, signal);
    } catch (error) {
      if (!(error instanceof AggregateError)) throw error;
      const refusal = error.errors.find((each) => hasCode(each, 'LOGIN_FAILED'));
      throw refusal ?? new NacosError('UNAVAILABLE', `The login failed. ${error.errors.map(messageOf).join(' ')}`);
    }
  }

  private async ask(server: Server, username: string, password: string, signal: AbortSignal): Promise<Token> {
    const baseUrl = baseUrlOf(server, this.settings);
    const statuses: number[] = [];
    for (const path of LOGIN_PATHS) {
      const reply = await this.http.send({
        method: 'POST',
        url: baseUrl + path,
        form: { username, password },
        timeoutMs: this.settings.requestTimeoutMs,
        signals: [signal],
      });
      const token = tokenOf(reply);
      if (token) return token;
      // Any failure tries the older path: Nacos 1.x answers unknown paths in several ways. The text may quote us.
      if (!NO_SUCH_PATH.has(reply.status)) statuses.push(statusOf(reply));
    }
    throw failureOf(statuses, server, baseUrl, username);
  }
}

function tokenOf({ status, text }: HttpReply): Token | undefined {
  const { accessToken, tokenTtl } = (status === 200 && parseObject(text)) || {};
  if (typeof accessToken !== 'string' || accessToken === '') return undefined;
  return { accessToken, ttlMs: 1000 * (Number(tokenTtl) > 0 ? Number(tokenTtl) : DEFAULT_TTL_SECONDS) };
}

/** With 500, Nacos 2.x answers an unknown user name, and 3.0 a wrong password. */
function statusOf({ status, text }: HttpReply): number {
  return status === 500 && /user\b.{0,130}\bnot (?:found|exist)|No message available/i.test(text) ? 403 : status;
}

function failureOf(statuses: number[], server: Server, baseUrl: string, username: string): NacosError {
  if (statuses.includes(401) || statuses.includes(403)) {
    const message = `Nacos at ${addressOf(server)} refused the login of ${quote(username)}. Check username and password.`;
    return new NacosError('LOGIN_FAILED', message);
  }
  if (statuses.some((status) => status >= 500 || status === 429)) {
    return new NacosError('SERVER_ERROR', `${baseUrl} answered ${statuses.join(' and ')}.`);
  }
  return new NacosError('LOGIN_FAILED', `${baseUrl} has no Nacos login. Check the port, the scheme and contextPath.`);
}
