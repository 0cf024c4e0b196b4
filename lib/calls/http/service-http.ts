import { type Message, type Origin, type Reply, type Send, Sender } from '../../common/http/sender.js';
import type { CallPlan, RunningCall } from '../../discovery/balancer/call-plan.js';
import type { Call } from '../../discovery/balancer/call.js';
import type { CallSettings, DeadlineOptions } from '../../discovery/balancer/call.options.js';
import { type Failure, failureOfError, type Outcome, outcomeOfStatus } from '../../discovery/balancer/failure.js';
import type { NamingService } from '../../discovery/naming.service.js';
import { hostOf, type Instance, isSecure } from '../../transport/protocol/instance.js';
import type { RoutingOptions } from '../routing.options.js';
import { type Hop, isRedirect, isSameOrigin, nextHop, redirectError } from './redirects.js';
import { type ServiceUrl, withoutPort } from './service-url.js';

/** Gives what carries the requests to a service. With nothing, they go over the network. */
export type CallTransport = (serviceId: string) => Send | undefined;

export interface HttpCall {
  readonly call: Call<Reply>;
  readonly plan: HttpPlan;
}

/** An HTTP call by service name. */
export interface ServiceRequest extends Omit<ServiceUrl, 'path'> {
  readonly message: Message;
  readonly options: RoutingOptions & DeadlineOptions;
  /** 0 gives a redirect to the caller. Default: 21, as in axios. */
  readonly maxRedirects?: number;
  /** May change the next request of a redirect, or throw. */
  readonly beforeRedirect?: (next: Hop, from: Hop, reply: Reply) => Hop;
  /** Names the endpoint, where the caller knows it better than the path tells. */
  readonly route?: string;
  /** When the deadline began, if that was earlier. */
  readonly startedAt?: number;
}

/** For a reply that is read into memory, unless the call sets another limit. */
export const MAX_REPLY_BYTES = 64 * 1024 * 1024;

const SAFE_METHODS = new Set(['GET', 'HEAD', 'OPTIONS', 'QUERY']);
const DEFAULT_MAX_REDIRECTS = 21;
/** The codes for what the caller asked for, and for a body that is past the caller's limit. */
const LOCAL_CODE = /^(?:ERR_(?:CANCELED|BAD_|FR_|NOT_SUPPORT)|LIMIT_EXCEEDED)/;

/** HTTP calls by service name. `NacosHttpService`, its `fetch` and `@ServiceClient` are thin layers over it. */
export class ServiceHttp {
  private ownSender?: Sender;

  constructor(
    private readonly naming: NamingService,
    readonly settings: CallSettings,
    private readonly transport?: CallTransport,
  ) {}

  get sender(): Sender {
    return (this.ownSender ??= new Sender(this.settings));
  }

  /** Throws if the name cannot be a service's, or the app has closed. */
  start(request: ServiceRequest): HttpCall {
    const { service, options } = request;
    // A URL that was written for DNS has a port. A service may have a colon in its name, though.
    const shortName = withoutPort(service);
    const names = shortName === service ? [service] : [service, shortName];
    const selections = names.map((name) => this.naming.select(name, options, true));
    const send = this.transport && selections.map(({ pool }) => this.transport!(pool.id)).find(Boolean);
    const plan = new HttpPlan(request, send ?? this.sender.send);
    return { call: this.naming.startCall(selections, plan), plan };
  }

  close(): void {
    this.ownSender?.close();
  }
}

/** Makes the tries of an HTTP call, each with its redirects. */
class HttpPlan implements CallPlan<Reply> {
  readonly service: string;
  readonly operation: string;
  readonly options: ServiceRequest['options'];
  readonly ownHeaders: Message['headers'];
  readonly isIdempotent: boolean;
  readonly isSingleUse: boolean;
  readonly startedAt?: number;
  /** The latest request that was sent. */
  hop?: Hop = undefined;
  /** Where the latest try has been redirected to. */
  redirectedTo?: 'same-instance' | 'other-host' = undefined;

  constructor(
    private readonly request: ServiceRequest,
    private readonly send: Send,
  ) {
    const { method, headers, body } = request.message;
    this.service = request.service;
    this.operation = method;
    this.options = request.options;
    this.ownHeaders = headers;
    this.startedAt = request.startedAt;
    this.isIdempotent = request.options.idempotent ?? SAFE_METHODS.has(method);
    this.isSingleUse = body !== undefined && !Buffer.isBuffer(body);
  }

  get route(): string {
    return this.request.route ?? nameRoute(this.request.message);
  }

  async attempt(instance: Instance, call: RunningCall): Promise<Reply> {
    const secure = this.request.secure || isSecure(instance);
    const origin = { secure, host: hostOf(instance), port: instance.port };
    const message = withHeaders(this.request.message, call.headers);
    this.hop = { origin, message };
    this.redirectedTo = undefined;
    const reply = await this.send(origin, message, call);
    return isRedirect(reply) ? this.follow(reply, origin, call) : reply;
  }

  outcomeOf({ status }: Reply): Outcome {
    const outcome = outcomeOfStatus(status);
    return outcome === 'unavailable' && this.redirectedTo === 'other-host' ? 'error' : outcome;
  }

  failureOf(error: unknown): Failure {
    const isLocal = LOCAL_CODE.test(String((error as NodeJS.ErrnoException | undefined)?.code));
    const failure = isLocal ? 'local' : (failureOfError(error) ?? 'broken');
    if (failure === 'local' || !this.redirectedTo) return failure;
    // After a redirect, even a refused connection comes after the request was delivered.
    return this.redirectedTo === 'other-host' ? 'error' : 'broken';
  }

  discard({ body }: Reply): void {
    if (!Buffer.isBuffer(body)) body.destroy();
  }

  private async follow(first: Reply, instance: Origin, call: RunningCall): Promise<Reply> {
    const { maxRedirects = DEFAULT_MAX_REDIRECTS, beforeRedirect } = this.request;
    let reply = first;
    for (let count = 1; isRedirect(reply) && maxRedirects > 0 && !call.isOver; count++) {
      const from = this.hop!;
      try {
        const next = nextHop(from, reply, this.service, instance);
        if (!next) break;
        if (count > maxRedirects) {
          throw redirectError('ERR_FR_TOO_MANY_REDIRECTS', 'Maximum number of redirects exceeded');
        }
        this.hop = beforeRedirect?.(next, from, reply) ?? next;
      } catch (error) {
        this.discard(reply);
        throw error;
      }
      this.discard(reply);
      this.redirectedTo = isSameOrigin(this.hop.origin, instance) ? 'same-instance' : 'other-host';
      reply = await this.send(this.hop.origin, this.hop.message, call);
    }
    return reply;
  }
}

/** Path segments with a digit are taken for ids. */
function nameRoute({ method, path }: Message): string {
  return `${method} ${path.split('?', 1)[0]!.replace(/\/[^/\d]*\d[^/]*/g, '/*')}`;
}

/** A header of the call's own wins, in any letter case: Node keeps the last value that is set. */
function withHeaders(message: Message, carried: RunningCall['headers']): Message {
  return Object.keys(carried).length === 0 ? message : { ...message, headers: { ...carried, ...message.headers } };
}
