import { NacosError } from '../../common/nacos.error.js';
import { checkInput } from '../../common/option-schemas.js';
import { type Instance, parseServiceId } from '../../transport/protocol/instance.js';
import type { CarriedHeaders } from './call-context.js';
import { Call } from './call.js';
import { type BalancerCallOptions, balancerCallSchema } from './call.options.js';
import { NO_LANE } from './candidates.js';
import { type Failure, failureOfError, type Outcome, outcomeOfStatus } from './failure.js';
import type { Selection } from './selection.js';
import type { CallOutcome, ServicePool } from './service-pool.js';

/** Chooses among the current instances of one service. Get it from `NamingService.balancer`. */
export class Balancer {
  private selection?: Selection;
  /** @internal */
  readonly pool: ServicePool;

  /** @internal */
  constructor(selection: Selection) {
    this.selection = selection;
    this.pool = selection.pool;
    selection.registry.hold(selection);
  }

  /** Throws `NO_INSTANCE` if none matches. `key` is for `consistent-hash`, or a strategy of your own. */
  pick(key?: string): Instance {
    return this.open().pick(key, this.lane);
  }

  /** For a retry: an instance at none of these addresses, if there is one. */
  pickAnother(tried: readonly Instance[], key?: string): Instance | undefined {
    return this.open().pickAnother(tried, key, this.lane);
  }

  /** Runs `attempt` on an instance, with the deadline, retries, ejection, breaker and lane of every call by name. */
  async call<T>(attempt: Attempt<T>, options?: BalancerCallOptions): Promise<T> {
    const checked = options ? checkInput(balancerCallSchema, options, "The call's option") : {};
    return new AttemptCall(this.open(), attempt, checked).start().result;
  }

  /** Counts a call as in flight until you give its outcome. This feeds `least-in-flight` and ejection. */
  track(instance: Instance): (outcome: CallOutcome) => void {
    return this.pool.track(instance);
  }

  /** Lets the service go. Needed only where names or filters keep changing: equal balancers share their state. */
  close(): void {
    this.selection?.registry.release(this.selection);
    this.selection = undefined;
  }

  private get lane(): string {
    return this.selection?.registry.context.lane ?? NO_LANE;
  }

  private open(): Selection {
    if (!this.selection) throw new NacosError('CLOSED', 'The balancer is closed.');
    return this.selection;
  }
}

/** One try of a call. `signal` aborts when the call times out or is cancelled. Send `headers` along if you can. */
export type Attempt<T> = (instance: Instance, signal: AbortSignal, headers: CarriedHeaders) => T | PromiseLike<T>;

/** A call whose tries are made by a function of the user's. */
class AttemptCall<T> extends Call<T> {
  readonly route = '';

  constructor(
    selection: Selection,
    private readonly userAttempt: Attempt<T>,
    private readonly options: BalancerCallOptions,
  ) {
    const service = parseServiceId(selection.pool.id).name;
    super([selection], { service, operation: 'call', options, isIdempotent: options.idempotent ?? false });
  }

  protected async attempt(instance: Instance): Promise<T> {
    const controller = new AbortController();
    this.onAbort = controller.abort.bind(controller);
    return this.userAttempt(instance, controller.signal, this.headers);
  }

  protected outcomeOf(value: T): Outcome {
    return isResponse(value) ? outcomeOfStatus(value.status) : 'ok';
  }

  protected failureOf(error: unknown): Failure {
    return this.options.classify?.(error) ?? failureOfError(error) ?? 'unavailable';
  }

  protected discard(value: T): void {
    if (isResponse(value)) value.body?.cancel().catch(() => undefined);
  }
}

/** Not `instanceof`: naming the global `Response` makes Node load its whole `fetch`. */
function isResponse(value: unknown): value is Response {
  return Object.prototype.toString.call(value) === '[object Response]';
}
