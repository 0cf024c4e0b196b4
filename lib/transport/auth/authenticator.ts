import { Backoff } from '../../common/backoff.js';
import { parseObject } from '../../common/json.js';
import { quote } from '../../common/log.js';
import { hasCode, messageOf, NacosError } from '../../common/nacos.error.js';
import { MAX_TIMER_MS } from '../../common/option-schemas.js';
import { pause } from '../../common/waiting.js';
import {
  askHook,
  buildBaseUrl,
  type Credentials,
  explainExpiry,
  HOOK_TIMEOUT_MS,
  type ServerNode,
} from '../connection.settings.js';
import { firstToAnswer, orderServers } from '../link/dialing.js';
import type { Network, Session } from '../link/session.js';
import type { HttpReply } from '../open-api/http-client.js';
import { NO_SUCH_PATH, NodeClient, type NodeRequest } from '../open-api/node-client.js';
import { addressOf, type Server } from '../server-list/server.js';
import { isKind, kindOf, TransportError } from '../transport.error.js';
import type { AccessCredentials } from './signing.js';

const RENEW_AT_SHARE = 2 / 3;
/** When a token has used this share of its lifetime, its renewal is late, and requests wait for it. */
const OVERDUE_AT_SHARE = 0.9;
const HOOK_KEYS_TTL_MS = 90_000;
/** Nacos loads its accounts 5 s after it starts to answer. Until then, 1.x permits nothing, and later ones know no user. */
const ACCOUNTS_LOADED_WITHIN_MS = 7000;
const ASK_AGAIN_MS = 500;

/** Holds the token and renews it before it expires. When the server rejects it, all requests share one new login. */
export class Authenticator {
  private readonly login: Login;
  private readonly backoff = new Backoff();
  private credentials: AccessCredentials = {};
  private renewAt = Infinity;
  private overdueAt = 0;
  private nextLoginAt = 0;
  private failure?: NacosError;
  /** Since when every login has been answered with "unknown user". */
  private unknownUserSince?: number;
  private waitingForAccounts?: Promise<void>;
  private refreshing?: Promise<void>;
  private renewal?: NodeJS.Timeout;

  constructor(
    private readonly network: Network,
    /** Aborts when the transport closes. */
    private readonly signal: AbortSignal,
  ) {
    this.login = new Login(network);
    signal.addEventListener('abort', () => clearTimeout(this.renewal));
  }

  async run<S extends Session, T>(session: S, request: NodeRequest<S, T>): Promise<T> {
    // After a failed login we still send the request: a server with auth off checks passwords, but needs no token.
    if (!this.failure && performance.now() >= this.overdueAt) await this.refresh();
    for (let mayLogIn = true; ; mayLogIn = false) {
      const { credentials } = this;
      try {
        const result = await request(new NodeClient(session, credentials));
        this.backoff.reset();
        this.nextLoginAt = 0;
        this.network.context.problems.resolve(this, 'login');
        return result;
      } catch (error) {
        if (!hasCode(error, 'FORBIDDEN')) throw error;
        if (mayLogIn && (await this.replace(credentials, error))) continue;
        if (!(await mayBeLoadingRoles(error, session))) throw explain(error, this.credentials);
        await pause(ASK_AGAIN_MS, session.ended);
      }
    }
  }

  /** Logs in again after a rejection, and tells whether there are new credentials to try. */
  private async replace(rejected: AccessCredentials, rejection: NacosError): Promise<boolean> {
    if (rejected.accessToken && kindOf(rejection) === 'no-permission') return false;
    if (this.credentials === rejected && performance.now() >= this.nextLoginAt) await this.refresh();
    else await this.refreshing;
    if (this.credentials === rejected && this.mayBeLoadingAccounts()) {
      await (this.waitingForAccounts ??= this.waitForAccounts().finally(() => (this.waitingForAccounts = undefined)));
    }
    if (this.credentials === rejected && this.failure) {
      // Only now is it a problem: the server has shown that it wants a login. The failure itself was logged.
      this.network.context.problems.report(this, { kind: 'login', reason: this.failure.message, level: 'debug' });
      throw new TransportError(this.failure.code, this.failure.message, kindOf(this.failure));
    }
    return this.credentials !== rejected && (this.credentials.accessToken ?? this.credentials.keys) !== undefined;
  }

  private mayBeLoadingAccounts(): boolean {
    return performance.now() - (this.unknownUserSince ?? -Infinity) < ACCOUNTS_LOADED_WITHIN_MS;
  }

  /** A server that has just started gives the same answer as for a wrong user name, so we ask again. */
  private async waitForAccounts(): Promise<void> {
    const { signal } = this;
    while (this.mayBeLoadingAccounts() && !signal.aborted) {
      await pause(ASK_AGAIN_MS, signal);
      if (!signal.aborted) await this.refresh();
    }
  }

  private refresh(): Promise<void> {
    const settle = (failure?: NacosError | void): void => this.settle(failure ?? undefined);
    return (this.refreshing ??= this.obtain().then(settle, settle));
  }

  private settle(failure: NacosError | undefined): void {
    this.refreshing = undefined;
    if (hasCode(failure, 'LOGIN_FAILED')) this.network.context.problems.warnOnce(failure.message);
    this.failure = failure;
    this.unknownUserSince =
      kindOf(failure) === 'unknown-user' ? (this.unknownUserSince ?? performance.now()) : undefined;
    if (!failure) this.network.context.problems.resolve(this, 'login');
    // The connection has its own back-off for an outage, and the first login after it must not wait.
    if (!failure?.retryable) this.nextLoginAt = performance.now() + this.backoff.nextPauseMs();
    this.planRenewal();
  }

  private planRenewal(): void {
    clearTimeout(this.renewal);
    if (this.renewAt === Infinity || this.signal.aborted) return;
    const dueInMs = Math.max(this.renewAt, this.failure ? this.nextLoginAt : 0) - performance.now();
    const pauseMs = Math.min(
      MAX_TIMER_MS,
      Math.max(dueInMs, this.failure ? this.network.settings.intervals.loginMs : 0),
    );
    this.renewal = setTimeout(() => void this.refresh(), pauseMs).unref();
  }

  private async obtain(): Promise<void> {
    const askedAt = performance.now();
    const { username, password = '', accessKey, secretKey = '', securityToken } = await this.readCredentials();
    const token = username ? await this.login.request(username, password, this.signal) : undefined;
    const regionId = this.network.settings.signatureRegionId;
    const keys = accessKey ? { accessKey, secretKey, securityToken, regionId } : undefined;
    const keysRotate = keys && typeof this.network.settings.credentials === 'function';
    const ttlMs = Math.min(token?.ttlMs ?? Infinity, keysRotate ? HOOK_KEYS_TTL_MS : Infinity);
    this.credentials = { accessToken: token?.accessToken, keys, username };
    this.renewAt = askedAt + ttlMs * RENEW_AT_SHARE;
    this.overdueAt = askedAt + ttlMs * OVERDUE_AT_SHARE;
  }

  private async readCredentials(): Promise<Credentials> {
    const { credentials: source } = this.network.settings;
    if (typeof source !== 'function') return source;
    const given = await askHook(source);
    if (given) return given;
    throw new NacosError('LOGIN_FAILED', `The credentials hook threw, or gave nothing within ${HOOK_TIMEOUT_MS} ms.`);
  }
}

/** Nothing tells for how long a node has run, so it may be as young as our session. */
async function mayBeLoadingRoles(rejection: NacosError, session: Session): Promise<boolean> {
  const isYoung = performance.now() - session.createdAt < ACCOUNTS_LOADED_WITHIN_MS;
  return isYoung && kindOf(rejection) === 'no-permission' && new NodeClient(session).traits.hasQuirk('lateRoles');
}

function explain(rejection: NacosError, { accessToken, keys }: AccessCredentials): NacosError {
  const advice =
    (accessToken ?? keys)
      ? "The account lacks the permission: check its role's rights on this namespace and group."
      : 'The server wants a login: set username and password, or NACOS_USERNAME and NACOS_PASSWORD.';
  return new TransportError('FORBIDDEN', `${rejection.message} ${advice}`, kindOf(rejection));
}

interface Token {
  readonly accessToken: string;
  readonly ttlMs: number;
}

const LOGIN_PATHS = ['/v3/auth/user/login', '/v1/auth/users/login'];
const DEFAULT_TTL_SECONDS = 18_000;
const MAX_TIMEOUT_FACTOR = 4;

/** Trades a user name and password for a token, at whichever node answers. This is HTTP under both transports. */
export class Login {
  private timeoutFactor = 1;

  constructor(private readonly network: Network) {}

  async request(username: string, password: string, signal: AbortSignal): Promise<Token> {
    const { http, servers, settings } = this.network;
    const askNode = (node: ServerNode, own: AbortSignal): Promise<Token> => this.ask(node, username, password, own);
    const askServer = (server: Server, own: AbortSignal): Promise<Token> =>
      http.hosts.firstNodeToAnswer(server, askNode, own, settings.requestTimeoutMs);
    try {
      const { result: token } = await firstToAnswer(orderServers(servers), askServer, signal);
      this.timeoutFactor = 1;
      return token;
    } catch (error) {
      if (!(error instanceof AggregateError)) throw error;
      // The server goes on hashing a password after we give up. If it is busy, quick retries would only add to its load.
      const timedOut = error.errors.some(isKind('timeout'));
      this.timeoutFactor = timedOut ? Math.min(2 * this.timeoutFactor, MAX_TIMEOUT_FACTOR) : 1;
      const rejections = error.errors.filter((each) => hasCode(each, 'LOGIN_FAILED'));
      const rejection = rejections.find(isKind('wrong-credentials')) ?? rejections[0];
      const reasons = [...error.errors.map(messageOf), explainExpiry(settings.tls) ?? ''].join(' ').trim();
      throw rejection ?? new NacosError('UNAVAILABLE', `The login failed. ${reasons}`);
    }
  }

  private async ask(node: ServerNode, username: string, password: string, signal: AbortSignal): Promise<Token> {
    const baseUrl = buildBaseUrl(node, this.network.settings);
    const failures: HttpReply[] = [];
    for (const path of LOGIN_PATHS) {
      const reply = await this.network.http.send({
        method: 'POST',
        url: baseUrl + path,
        ip: node.ip,
        form: { username, password },
        timeoutMs: this.timeoutFactor * this.network.settings.requestTimeoutMs,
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

/** Nacos 2.5 answers with 500 "User NAME not found", 2.2 with 500 and only the name, and 3.0 with Spring's own 403. */
function isUnknownUser({ status, text }: HttpReply, username: string): boolean {
  if (status === 403) return parseObject(text)?.message === 'Access Denied';
  return status === 500 && (text === `caused: ${username};` || /user\b.{0,130}\bnot (?:found|exist)/i.test(text));
}

/** Nacos 3.0 answers a wrong password with a bare 500. */
function isWrongPassword({ status, text }: HttpReply): boolean {
  return status === 401 || status === 403 || (status === 500 && text.includes('No message available'));
}

/** It shows no text of a reply, which may quote the password. */
function explainRefusal(replies: HttpReply[], server: Server, baseUrl: string, username: string): NacosError {
  const refused = `Nacos at ${addressOf(server)} refused the login of ${quote(username)}.`;
  if (replies.some((reply) => isUnknownUser(reply, username))) {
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
