import { createHash, createHmac, randomUUID, timingSafeEqual } from 'node:crypto';
import { parseObject } from '../../lib/common/json.js';
import { WireError } from '../../lib/transport/protocol/messages.js';
import { normalizeNamespace } from '../../lib/transport/protocol/names.js';
import { FilterRefusal, Refusal } from '../memory/refusal.js';
import type { EmbeddedUser, Settings } from './embedded.options.js';

/** Nacos takes a token or, failing that, a user name and password with each request. */
export interface RequestCredentials {
  accessToken?: string;
  username?: string;
  password?: string;
}

export interface Access {
  action: 'r' | 'w';
  namespace?: string | null;
  /** Without it, the request concerns every group. */
  group?: string | null;
}

export interface LoginReply {
  accessToken: string;
  tokenTtl: number;
  globalAdmin: boolean;
  username: string;
}

const TOKEN_HEADER = Buffer.from('{"alg":"HS256"}').toString('base64url');
/** A token's JSON is parsed before its signature is checked, so its size needs a limit. */
const MAX_TOKEN_LENGTH = 16 * 1024;

function forbidden(message: string): FilterRefusal {
  return new FilterRefusal(WireError.forbidden, message);
}

function isSameSecret(given: string, expected: string): boolean {
  return timingSafeEqual(createHash('sha256').update(given).digest(), createHash('sha256').update(expected).digest());
}

/** Logins, tokens and permissions. Tokens are signed, not stored, so they outlive a restart as those of Nacos do. */
export class Accounts {
  private readonly users: readonly EmbeddedUser[];
  private keySalt = '';

  constructor(private readonly auth: Settings['auth']) {
    this.users = auth ? [{ ...auth, permissions: [{ namespace: '*', group: '*', access: 'rw' }] }, ...auth.users] : [];
  }

  get enabled(): boolean {
    return this.auth !== undefined;
  }

  login(credentials: RequestCredentials): LoginReply {
    if (!this.auth) {
      return {
        accessToken: 'AUTH_DISABLED',
        tokenTtl: 18_000,
        globalAdmin: true,
        username: credentials.username ?? '',
      };
    }
    const user = this.authenticate(credentials);
    const tokenTtl = this.auth.tokenTtlSeconds;
    const claims = { sub: user.username, exp: Date.now() / 1000 + tokenTtl };
    const signed = `${TOKEN_HEADER}.${Buffer.from(JSON.stringify(claims)).toString('base64url')}`;
    const accessToken = `${signed}.${this.sign(signed, user)}`;
    return { accessToken, tokenTtl, globalAdmin: user === this.users[0], username: user.username };
  }

  /** Without `access`, any account will do. */
  authorize(credentials: RequestCredentials, access?: Access): void {
    if (!this.auth) return;
    const { permissions } = this.authenticate(credentials);
    if (!access) return;
    const isAllowed = permissions.some(
      ({ namespace, group, access: actions }) =>
        actions.includes(access.action) &&
        (namespace === '*' || namespace === normalizeNamespace(access.namespace)) &&
        (group === '*' || group === access.group),
    );
    if (!isAllowed) throw forbidden('authorization failed!');
  }

  /** Fails as `authorize` does. `undefined` while there are no accounts. */
  findUsername(credentials: RequestCredentials): string | undefined {
    return this.auth && this.authenticate(credentials).username;
  }

  /** The namespaces in which the account may read some group. `*` stands for all. */
  readableNamespaces(credentials: RequestCredentials): string[] {
    if (!this.auth) return ['*'];
    const { permissions } = this.authenticate(credentials);
    return permissions
      .filter(({ access }) => access.includes('r'))
      .map(({ namespace }) => normalizeNamespace(namespace));
  }

  revokeTokens(): void {
    this.keySalt = randomUUID();
  }

  private authenticate({ accessToken, username, password = '' }: RequestCredentials): EmbeddedUser {
    if (accessToken) return this.verifyToken(accessToken);
    const user = this.users.find((candidate) => candidate.username === username);
    // Nacos 2.5 reports an unknown name as a failure of its own, which a client must not take for an outage.
    if (!user && username && password) throw new Refusal(WireError.failed, `User ${username} not found`);
    if (!user || !isSameSecret(password, user.password)) throw forbidden('user not found!');
    return user;
  }

  private verifyToken(token: string): EmbeddedUser {
    const [header, body = '', signature, ...rest] = token.split('.', 4);
    if (signature === undefined || rest.length > 0 || token.length > MAX_TOKEN_LENGTH)
      throw forbidden('token invalid!');
    const claims = parseObject(Buffer.from(body, 'base64url').toString());
    const user = this.users.find((candidate) => candidate.username === claims?.sub);
    if (!user || !isSameSecret(signature, this.sign(`${header}.${body}`, user))) {
      throw forbidden('Invalid signature');
    }
    if (Number(claims?.exp) * 1000 <= Date.now()) throw forbidden('token expired!');
    return user;
  }

  private sign(text: string, user: EmbeddedUser): string {
    return createHmac('sha256', this.keySalt + user.password)
      .update(text)
      .digest('base64url');
  }
}
