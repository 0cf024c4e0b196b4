import type { IncomingMessage } from 'node:http';
import { unescape } from 'node:querystring';
import type { DocumentKey } from '../../../lib/transport/protocol/document.js';
import { type GrayIdentity, TAG_NAME } from '../../../lib/transport/protocol/gray.js';
import { parseServiceId } from '../../../lib/transport/protocol/instance.js';
import { DEFAULT_GROUP, normalizeNamespace } from '../../../lib/transport/protocol/names.js';
import { toDocumentKey } from '../../memory/documents.js';
import { badRequest } from '../../memory/refusal.js';
import type { ServiceRef } from '../../memory/registry.js';
import type { ClientInfo } from '../../memory/watchers.js';
import type { Access, RequestCredentials } from '../accounts.js';
import type { ServerState } from '../server-state.js';
import { knownAppName, plainAddress } from '../wire.js';
import type { Form } from './form.js';

export interface RouteReply {
  readonly status?: number;
  readonly headers?: Record<string, string>;
  /** An object is sent as JSON. */
  readonly body: string | object;
}

/** By `METHOD /path`, below the context path. */
export type Routes = Record<string, (request: RouteRequest) => RouteReply | Promise<RouteReply>>;

const V3_NAMES = new Map([
  ['group', 'groupName'],
  ['tenant', 'namespaceId'],
  ['customNamespaceId', 'namespaceId'],
]);

export class RouteRequest {
  constructor(
    readonly message: IncomingMessage,
    private readonly params: readonly [query: Form, body: Form],
    /** Calls back when the reply has gone, or the client has. */
    readonly onEnd: (listener: () => void) => void,
    private readonly isV3 = false,
  ) {}

  get credentials(): RequestCredentials {
    const bearer = /^Bearer (.+)/.exec(this.header('authorization') ?? '')?.[1];
    return {
      accessToken: bearer ?? this.header('accesstoken') ?? this.optional('accessToken'),
      username: this.optional('username'),
      password: this.raw('password'),
    };
  }

  get client(): ClientInfo {
    const { remoteAddress, remotePort = 0 } = this.message.socket;
    // As Nacos does, it believes these headers. So the address describes a client, and must never grant a right.
    const stated = this.header('x-forwarded-for')?.split(',')[0]?.trim() || this.header('x-real-ip');
    const appName = knownAppName(unescape(this.header('client-appname') ?? ''));
    return { ip: stated || plainAddress(remoteAddress), port: remotePort, appName };
  }

  get identity(): GrayIdentity {
    return { clientIp: this.client.ip, tag: this.header(TAG_NAME.toLowerCase()) };
  }

  header(name: string): string | undefined {
    return this.message.headersDistinct[name]?.[0];
  }

  /** `v1Name` also finds the parameter that the v3 API has in its place. */
  raw(v1Name: string): string | undefined {
    const name = (this.isV3 && V3_NAMES.get(v1Name)) || v1Name;
    return this.params[0].get(name) ?? this.params[1].get(name);
  }

  /** Trimmed; blank counts as absent. */
  optional(name: string): string | undefined {
    return this.raw(name)?.trim() || undefined;
  }

  required(name: string): string {
    const value = this.optional(name);
    if (value === undefined) throw badRequest(`Param '${name}' is required.`);
    return value;
  }

  number(name: string, fallback?: number): number {
    const value = Number(fallback === undefined ? this.required(name) : (this.optional(name) ?? fallback));
    if (!Number.isFinite(value)) throw badRequest(`Param '${name}' must be a number.`);
    return value;
  }

  flag(name: string, fallback: boolean): boolean {
    const value = this.optional(name);
    return value === undefined ? fallback : /^(true|t|yes|y|on)$/i.test(value);
  }
}

/** The document that a request names, once its permission and its names are checked. */
export function authorizeDocument(state: ServerState, request: RouteRequest, action: Access['action']): DocumentKey {
  const [dataId = '', group = '', tenant] = ['dataId', 'group', 'tenant'].map((name) => request.raw(name));
  const key = toDocumentKey({ dataId, group, tenant });
  state.accounts.authorize(request.credentials, { action, ...key });
  return state.checkDocument(key);
}

/** The service that a request names, once its permission and its names are checked. */
export function authorizeService(
  state: ServerState,
  request: RouteRequest,
  action: Access['action'],
  name = request.required('serviceName'),
): ServiceRef {
  const namespace = normalizeNamespace(request.optional('namespaceId'));
  const service = parseServiceId(name, request.optional('groupName') ?? DEFAULT_GROUP);
  state.accounts.authorize(request.credentials, { action, namespace, group: service.group });
  const ref = state.checkService({ namespace, ...service });
  if (name && !(service.group && service.name)) {
    throw badRequest("Param 'serviceName' is illegal, it should be format as 'groupName@@serviceName'");
  }
  return ref;
}
