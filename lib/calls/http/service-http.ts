import { type Message, type Origin, type Reply, type Send, Sender } from '../../common/http/sender.js';
import { Call } from '../../discovery/balancer/call.js';
import type { CallSettings, DeadlineOptions } from '../../discovery/balancer/call.options.js';
import { type Failure, failureOfError, type Outcome, outcomeOfStatus } from '../../discovery/balancer/failure.js';
import type { Selection } from '../../discovery/balancer/selection.js';
import type { NamingService } from '../../discovery/naming.service.js';
import { hostOf, type Instance, isSecure } from '../../transport/protocol/instance.js';
import type { RoutingOptions } from '../routing.options.js';
import { type Hop, isRedirect, isSameOrigin, needsUsedStream, nextHop, redirectError } from './redirects.js';
import { type ServiceUrl, withoutPort } from './service-url.js';

/** Gives what carries the requests to a service. With nothing, they go over the network. */
export type CallTransport = (serviceId: string) => Send | undefined;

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
  /** In place of our own sender. */
  readonly send?: Send;
}

/** For a reply that is read into memory, unless the call sets another limit. */
export const MAX_REPLY_BYTES = 64 * 1024 * 1024;

const SAFE_METHODS = new Set(['GET', 'HEAD', 'OPTIONS', 'QUERY']);
const DEFAULT_MAX_REDIRECTS = 21;
/** The codes for what the caller asked for, and for a body that is past the caller's limit. */
const LOCAL_CODE = /^(?:ERR_(?:CANCELED|BAD_|FR_|NOT_SUPPORT)|LIMIT_EXCEEDED)/;

/** HTTP calls by service name. `NacosHttpService`, its `fetch` and `@ServiceClient` are thin layers over it. */
export class ServiceHttp {
  readonly sender: Sender;

  constructor(
    private readonly naming: NamingService,
    readonly settings: CallSettings,
    private readonly transport?: CallTransport,
  ) {
    this.sender = new Sender(settings);
  }

  /** Throws if the name cannot be a service's, or the app has closed. */
  start(request: ServiceRequest): HttpCall {
    const { service, options } = request;
    // A URL that was written for DNS has a port. A service may have a colon in its name, though.
    const shortName = withoutPort(service);
    const names = shortName === service ? [service] : [service, shortName];
    const selections = names.map((name) => this.naming.select(name, options, true));
    const send = this.transport && selections.map(({ pool }) => this.transport!(pool.id)).find(Boolean);
    return new HttpCall(selections, request, send ?? request.send ?? this.sender.send).start();
  }
}

/** An HTTP call by service name. Each of its tries follows its redirects. */
export class HttpCall extends Call<Reply> {
  /** The latest request that was sent. */
  hop?: Hop = undefined;
  /** Where the latest try has been redirected to. */
  redirectedTo?: 'same-instance' | 'other-host' = undefined;

  constructor(
    selections: readonly Selection[],
    private readonly asked: ServiceRequest,
    private readonly send: Send,
  ) {
    const { service, options, startedAt } = asked;
    const { method, headers: ownHeaders, body } = asked.message;
    const isIdempotent = options.idempotent ?? SAFE_METHODS.has(method);
    const isSingleUse = body !== undefined && !Buffer.isBuffer(body);
    super(selections, { service, operation: method, options, isIdempotent, isSingleUse, startedAt, ownHeaders });
  }

  /** Path segments with a digit are taken for ids. */
  get route(): string {
    const { method, path } = this.asked.message;
    return this.asked.route ?? `${method} ${path.split('?', 1)[0]!.replace(/\/[^/\d]*\d[^/]*/g, '/*')}`;
  }

  protected async attempt(instance: Instance): Promise<Reply> {
    const origin = { secure: this.asked.secure || isSecure(instance), host: hostOf(instance), port: instance.port };
    const own = this.asked.message;
    // A header of the call's own wins, in any letter case: Node keeps the last value that is set.
    const message =
      Object.keys(this.headers).length === 0 ? own : { ...own, headers: { ...this.headers, ...own.headers } };
    this.hop = { origin, message };
    this.redirectedTo = undefined;
    let reply = await this.send(origin, message, this);
    for (let count = 1; isRedirect(reply) && !this.isOver && this.follow(reply, origin, count); count++) {
      reply = await this.send(this.hop.origin, this.hop.message, this);
    }
    return reply;
  }

  protected outcomeOf({ status }: Reply): Outcome {
    const outcome = outcomeOfStatus(status);
    return outcome === 'unavailable' && this.redirectedTo === 'other-host' ? 'error' : outcome;
  }

  protected failureOf(error: unknown): Failure {
    const isLocal = LOCAL_CODE.test(String((error as NodeJS.ErrnoException | undefined)?.code));
    const failure = isLocal ? 'local' : (failureOfError(error) ?? 'broken');
    if (failure === 'local' || !this.redirectedTo) return failure;
    // After a redirect, even a refused connection comes after the request was delivered.
    return this.redirectedTo === 'other-host' ? 'error' : 'broken';
  }

  protected discard({ body }: Reply): void {
    if (!Buffer.isBuffer(body)) body.destroy();
  }

  /** Moves `hop` to where a redirect leads. Gives `false` if the reply is the caller's. */
  private follow(reply: Reply, instance: Origin, count: number): boolean {
    const { service, maxRedirects = DEFAULT_MAX_REDIRECTS, beforeRedirect } = this.asked;
    if (maxRedirects <= 0 || needsUsedStream(this.hop!, reply)) return false;
    this.discard(reply);
    const next = nextHop(this.hop!, reply, service, instance);
    if (count > maxRedirects) throw redirectError('ERR_FR_TOO_MANY_REDIRECTS', 'Maximum number of redirects exceeded');
    this.hop = beforeRedirect?.(next, this.hop!, reply) ?? next;
    this.redirectedTo = isSameOrigin(this.hop.origin, instance) ? 'same-instance' : 'other-host';
    return true;
  }
}
