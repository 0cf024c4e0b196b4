import { Backoff } from '../../common/backoff.js';
import { hasCode, NacosError } from '../../common/nacos.error.js';
import { MAX_TIMER_MS } from '../../common/option-schemas.js';
import type { ProblemRegistry } from '../../common/problems.js';
import { withTimeout } from '../../common/waiting.js';
import type { ConnectionSettings, Credentials } from '../connection.settings.js';
import type { Login } from './login.js';
import type { SigningKeys } from './signing.js';

/** What a request shows to prove who we are. */
export interface AccessCredentials {
  readonly accessToken?: string;
  readonly keys?: SigningKeys;
}

const RENEW_AT_SHARE = 2 / 3;
/** Past this share of its life, a request waits for a new token: the renewal is late. */
const OVERDUE_AT_SHARE = 0.9;
const HOOK_KEYS_TTL_MS = 90_000;
const HOOK_TIMEOUT_MS = 10_000;
const NO_PERMISSION = /authorization failed/i;

/** Holds the credentials, renews it before it expires, and replaces it once for all the requests that it failed. */
export class Authenticator {
  private readonly closing = new AbortController();
  private readonly backoff = new Backoff();
  private credentials: AccessCredentials = {};
  private renewAt = Infinity;
  private overdueAt = 0;
  private nextLoginAt = 0;
  private failure?: NacosError;
  private refreshing?: Promise<void>;
  private renewal?: NodeJS.Timeout;

  constructor(
    private readonly settings: ConnectionSettings,
    private readonly login: Login,
    private readonly problems: ProblemRegistry,
  ) {}

  async run<T>(request: (credentials: AccessCredentials) => Promise<T>): Promise<T> {
    // A failed login stops nothing by itself: a server with auth off checks passwords, yet wants no token.
    if (!this.failure && performance.now() >= this.overdueAt) await this.refresh();
    for (let tries = 1; ; tries++) {
      const { credentials } = this;
      try {
        const result = await request(credentials);
        this.backoff.reset();
        this.nextLoginAt = 0;
        this.problems.resolve(this, 'login');
        return result;
      } catch (error) {
        if (!hasCode(error, 'FORBIDDEN')) throw error;
        if (tries > 1 || !(await this.replace(credentials, error))) throw explain(error, this.credentials);
      }
    }
  }

  close(): void {
    this.closing.abort();
    clearTimeout(this.renewal);
  }

  /** Whether there is now another credentials to try. */
  private async replace(refused: AccessCredentials, refusal: NacosError): Promise<boolean> {
    if (refused.accessToken && NO_PERMISSION.test(refusal.message)) return false;
    if (this.credentials === refused && performance.now() >= this.nextLoginAt) await this.refresh();
    else await this.refreshing;
    if (this.credentials === refused && this.failure) {
      // Only now is it a problem: the server has shown that it wants a login. The failure itself was logged.
      this.problems.report(this, { kind: 'login', reason: this.failure.message, level: 'debug' });
      throw new NacosError(this.failure.code, this.failure.message);
    }
    return this.credentials !== refused && (this.credentials.accessToken ?? this.credentials.keys) !== undefined;
  }

  private refresh(): Promise<void> {
    return (this.refreshing ??= this.obtain()
      .then(
        () => this.settle(undefined),
        (error: NacosError) => this.settle(error),
      )
      .finally(() => (this.refreshing = undefined)));
  }

  private settle(failure: NacosError | undefined): void {
    if (hasCode(failure, 'LOGIN_FAILED')) this.problems.warnOnce(failure.message);
    this.failure = failure;
    if (!failure) this.problems.resolve(this, 'login');
    // An outage is paced by the connection, and must not delay the login that follows it.
    if (!failure?.retryable) this.nextLoginAt = performance.now() + this.backoff.nextPauseMs();
    this.planRenewal();
  }

  private planRenewal(): void {
    clearTimeout(this.renewal);
    if (this.renewAt === Infinity || this.closing.signal.aborted) return;
    const dueInMs = Math.max(this.renewAt, this.failure ? this.nextLoginAt : 0) - performance.now();
    const pauseMs = Math.min(MAX_TIMER_MS, Math.max(dueInMs, this.failure ? this.settings.intervals.loginMs : 0));
    this.renewal = setTimeout(() => void this.refresh(), pauseMs).unref();
  }

  private async obtain(): Promise<void> {
    const askedAt = performance.now();
    const { username, password = '', accessKey, secretKey = '', securityToken } = await this.readCredentials();
    const token = username ? await this.login.request(username, password, this.closing.signal) : undefined;
    const regionId = this.settings.signatureRegionId;
    const keys = accessKey ? { accessKey, secretKey, securityToken, regionId } : undefined;
    const keysRotate = keys && typeof this.settings.credentials === 'function';
    const ttlMs = Math.min(token?.ttlMs ?? Infinity, keysRotate ? HOOK_KEYS_TTL_MS : Infinity);
    this.credentials = { accessToken: token?.accessToken, keys };
    this.renewAt = askedAt + ttlMs * RENEW_AT_SHARE;
    this.overdueAt = askedAt + ttlMs * OVERDUE_AT_SHARE;
  }

  private async readCredentials(): Promise<Credentials> {
    const { credentials: source } = this.settings;
    if (typeof source !== 'function') return source;
    // What the hook throws is not shown: errors of secret stores quote secrets.
    const asked = (async () => source())().catch(() => undefined);
    const given = await withTimeout(asked, HOOK_TIMEOUT_MS, () => undefined);
    if (given) return given;
    throw new NacosError('LOGIN_FAILED', `The credentials hook threw, or gave nothing within ${HOOK_TIMEOUT_MS} ms.`);
  }
}

export function secretsOf({ accessToken, keys }: AccessCredentials): (string | undefined)[] {
  return [accessToken, keys?.securityToken, keys?.accessKey];
}

function explain(refusal: NacosError, { accessToken, keys }: AccessCredentials): NacosError {
  const advice =
    (accessToken ?? keys)
      ? "The account lacks the permission: check its role's rights on this namespace and group."
      : 'The server wants a login: set username and password, or NACOS_USERNAME and NACOS_PASSWORD.';
  return new NacosError('FORBIDDEN', `${refusal.message} ${advice}`);
}
