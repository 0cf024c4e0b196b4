import * as v from 'valibot';
import { parseObject } from '../../common/json.js';
import { hasCode, NacosError } from '../../common/nacos.error.js';
import { tenantOf } from '../../protocol/names.js';
import type { AccessCredentials } from '../auth/authenticator.js';
import { signConfig, signNaming } from '../auth/signing.js';
import type { RequestRunner } from '../link/request-runner.js';
import type { Session } from '../link/session.js';
import type { HttpReply, Params } from '../open-api/http-client.js';
import type { ApiRequest, OpenApi } from '../open-api/open-api.js';
import { kindOf, TransportError } from '../transport.error.js';
import type { ListScope, Page } from './admin-transport.js';

type Route = Pick<ApiRequest, 'path' | 'query'> & Partial<Pick<ApiRequest, 'method'>>;

export interface AdminRequest {
  /** For metrics, such as `admin.listDocuments`. */
  readonly operation: string;
  /** Completes "The account may not …". */
  readonly purpose: string;
  readonly module: 'config' | 'naming';
  /** Without it, the request is for administrators only. */
  readonly scope?: ListScope & { readonly name?: string };
  /** Nacos 1 and 2. The path is below `/v1`. */
  readonly v1: Route;
  /** Nacos 3. The path is below `/v3/admin`. */
  readonly v3: Route;
  /** Which replies other than 200 say that the thing does not exist. */
  readonly saysAbsent?: (reply: HttpReply) => boolean;
}

export interface AdminReply {
  /** Without the envelope of Nacos 3. `undefined` if the thing does not exist. */
  readonly body: unknown;
  readonly headers: HttpReply['headers'];
}

/** A page of Nacos 1 and 2 carries the content of each of its documents. */
const MAX_REPLY_BYTES = 500 * 1024 * 1024;

/** Text that the server may leave out, or send as null or empty. */
export const optionalText = v.pipe(
  v.nullish(v.string(), ''),
  v.transform((text) => text || undefined),
);

export function pageSchema<T>(item: v.GenericSchema<unknown, T>): v.GenericSchema<unknown, Page<T>> {
  return v.pipe(
    v.object({ totalCount: v.number(), pageItems: v.array(item) }),
    v.transform(({ totalCount, pageItems }) => ({ total: totalCount, items: pageItems })),
  );
}

/** The error leaves out the reply, which may hold config. */
export function parseReply<T>(schema: v.GenericSchema<unknown, T>, { body }: AdminReply): T {
  const result = v.safeParse(schema, body, { abortEarly: true });
  if (result.success) return result.output;
  throw new NacosError('NOT_SUPPORTED', "The server's reply is not that of the admin API of Nacos 1, 2 or 3.");
}

/** Sends an operator's request by the API that the connected node has. */
export class AdminApi {
  private readonly hasV3BySession = new WeakMap<Session, boolean>();

  constructor(
    private readonly runner: Pick<RequestRunner<Session>, 'call'>,
    private readonly api: OpenApi,
  ) {}

  async send(request: AdminRequest): Promise<AdminReply> {
    try {
      const repeatable = request.v1.method !== 'POST';
      return await this.runner.call(request.operation, (...via) => this.sendTo(...via, request), { repeatable });
    } catch (error) {
      if (hasCode(error, 'FORBIDDEN')) throw missingPermission(error, request);
      if (!hasCode(error, 'NOT_SUPPORTED')) throw error;
      throw new NacosError(error.code, `This server has no API to ${request.purpose}. ${error.message}`);
    }
  }

  private async sendTo(session: Session, credentials: AccessCredentials, request: AdminRequest): Promise<AdminReply> {
    const isV3 = await this.hasV3(session, credentials);
    const { method = 'GET', path, query } = isV3 ? request.v3 : request.v1;
    const signature = signatureOf(credentials, request);
    const reply = await this.api.send(session, credentials, {
      method,
      path: (isV3 ? '/v3/admin' : '/v1') + path,
      query: { ...query, ...signature.query },
      headers: signature.headers,
      direct: true,
      maxReplyBytes: MAX_REPLY_BYTES,
      accept: request.saysAbsent,
    });
    const { status, text, headers } = reply;
    if (status !== 200 || text === '') return { body: undefined, headers };
    const json = parseObject(text);
    if (!isV3) return { body: json ?? text, headers };
    // Nacos 3 can report a failure with the status 200.
    if (json?.code === 0) return { body: json.data ?? undefined, headers };
    if (request.saysAbsent?.(reply)) return { body: undefined, headers };
    throw new NacosError('SERVER_ERROR', `Nacos did not ${request.purpose}: it answered code ${Number(json?.code)}.`);
  }

  private async hasV3(session: Session, credentials: AccessCredentials): Promise<boolean> {
    const known = this.hasV3BySession.get(session);
    if (known !== undefined) return known;
    // A gateway's 502 says nothing of the version, so it fails the request and is not remembered.
    const accept = ({ status }: HttpReply): boolean => status < 502;
    const request = { method: 'GET', path: '/v3/admin/core/state', direct: true, accept } as const;
    const hasV3 = parseObject((await this.api.send(session, credentials, request)).text)?.code === 0;
    this.hasV3BySession.set(session, hasV3);
    return hasV3;
  }
}

function signatureOf(
  { keys }: AccessCredentials,
  { module, scope }: AdminRequest,
): { query?: Params; headers?: ApiRequest['headers'] } {
  if (!keys) return {};
  const { namespace = '', group = '', name } = scope ?? {};
  if (module === 'config') return { headers: signConfig(keys, tenantOf(namespace), group) };
  const { 'Spas-SecurityToken': token, ...query } = signNaming(keys, name === undefined ? undefined : { group, name });
  return { query, headers: { 'Spas-SecurityToken': token } };
}

function missingPermission(error: NacosError, { purpose, scope, v1 }: AdminRequest): NacosError {
  const groups = scope?.group === undefined ? 'all groups' : `the group ${scope.group}`;
  const needed = scope
    ? `${v1.method ? 'write' : 'read'} permission on ${groups} of the namespace ${scope.namespace}`
    : 'the role of an administrator';
  return new TransportError(error.code, `To ${purpose}, the account needs ${needed}. ${error.message}`, kindOf(error));
}
