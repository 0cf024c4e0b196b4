import { NacosError } from '../../common/nacos.error.js';
import { checkInput } from '../../common/option-schemas.js';
import { type Instance, parseServiceId } from '../../transport/protocol/instance.js';
import type { CarriedHeaders } from './call-context.js';
import type { CallHost, CallPlan, RunningCall } from './call-plan.js';
import { Call } from './call.js';
import { type BalancerCallOptions, balancerCallSchema } from './call.options.js';
import { NO_LANE } from './candidates.js';
import { type Failure, failureOfError, type Outcome, outcomeOfStatus } from './failure.js';
import type { Selection } from './selection.js';
import type { CallOutcome, ServicePool } from './service-pool.js';

/** Chooses among the current instances of one service. Get it from `NamingService.balancer`. */
export class Balancer {
  private selection?: Selection;
  private readonly hasLanes: boolean;
  /** @internal */
  readonly pool: ServicePool;

  /** @internal */
  constructor(
    selection: Selection,
    private readonly host: CallHost,
  ) {
    this.selection = selection;
    this.pool = selection.pool;
    this.hasLanes = host.settings.lanes !== undefined;
    host.hold(selection);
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
    const plan = new AttemptPlan(parseServiceId(this.pool.id).name, attempt, checked);
    return new Call(this.host, [this.open()], plan).result;
  }

  /** Counts a call as in flight until you give its outcome. This feeds `least-in-flight` and ejection. */
  track(instance: Instance): (outcome: CallOutcome) => void {
    return this.pool.track(instance);
  }

  /** Lets the service go. Needed only where names or filters keep changing: equal balancers share their state. */
  close(): void {
    if (this.selection) this.host.release(this.selection);
    this.selection = undefined;
  }

  private get lane(): string {
    return this.hasLanes ? (this.host.context.lane ?? NO_LANE) : NO_LANE;
  }

  private open(): Selection {
    if (!this.selection) throw new NacosError('CLOSED', 'The balancer is closed.');
    return this.selection;
  }
}

/** One try of a call. `signal` aborts when the call times out or is cancelled. Send `headers` along if you can. */
export type Attempt<T> = (instance: Instance, signal: AbortSignal, headers: CarriedHeaders) => T | PromiseLike<T>;

/** A call whose tries are made by a function of the user's. */
class AttemptPlan<T> implements CallPlan<T> {
  readonly operation = 'call';
  readonly route = '';
  readonly isIdempotent: boolean;

  constructor(
    readonly service: string,
    private readonly userAttempt: Attempt<T>,
    readonly options: BalancerCallOptions,
  ) {
    this.isIdempotent = options.idempotent ?? false;
  }

  async attempt(instance: Instance, call: RunningCall): Promise<T> {
    const controller = new AbortController();
    call.onAbort = controller.abort.bind(controller);
    return this.userAttempt(instance, controller.signal, call.headers);
  }

  outcomeOf(value: T): Outcome {
    return isResponse(value) ? outcomeOfStatus(value.status) : 'ok';
  }

  failureOf(error: unknown): Failure {
    return this.options.classify?.(error) ?? failureOfError(error) ?? 'unavailable';
  }

  discard(value: T): void {
    if (isResponse(value)) value.body?.cancel().catch(() => undefined);
  }
}

/** Not `instanceof`: naming the global `Response` makes Node load its whole `fetch`. */
function isResponse(value: unknown): value is Response {
  return Object.prototype.toString.call(value) === '[object Response]';
}
