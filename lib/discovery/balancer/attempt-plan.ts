import type { Instance } from '../../transport/protocol/instance.js';
import type { CarriedHeaders } from './call-context.js';
import type { CallPlan, RunningCall } from './call-plan.js';
import type { BalancerCallOptions } from './call.options.js';
import { type Failure, failureOfError, type Outcome, outcomeOfStatus } from './failure.js';

/** One try of a call. `signal` aborts when the call times out or is cancelled. Send `headers` along if you can. */
export type Attempt<T> = (instance: Instance, signal: AbortSignal, headers: CarriedHeaders) => T | PromiseLike<T>;

/** A call whose tries are made by a function of the user's. */
export class AttemptPlan<T> implements CallPlan<T> {
  readonly operation = 'call';
  readonly isIdempotent: boolean;

  constructor(
    readonly service: string,
    private readonly userAttempt: Attempt<T>,
    readonly options: BalancerCallOptions,
    private readonly route = '',
  ) {
    this.isIdempotent = options.idempotent ?? false;
  }

  async attempt(instance: Instance, call: RunningCall): Promise<T> {
    const controller = new AbortController();
    call.onAbort = (reason) => controller.abort(reason);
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

  routeOf(): string {
    return this.route;
  }
}

/** Not `instanceof`: naming the global `Response` makes Node load its whole `fetch`. */
function isResponse(value: unknown): value is Response {
  return Object.prototype.toString.call(value) === '[object Response]';
}
