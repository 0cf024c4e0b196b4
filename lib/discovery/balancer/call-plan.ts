import type { Instance } from '../../transport/protocol/instance.js';
import type { Abortable } from '../../common/http/sender.js';
import type { CallContext, CarriedHeaders } from './call-context.js';
import type { DeadlineOptions, RetryOptions } from './call.options.js';
import type { Failure, Outcome } from './failure.js';
import type { Selection, SelectionSettings } from './selection.js';
import type { PoolSettings } from './service-pool.js';

/** What a try needs of its call. */
export interface RunningCall extends Abortable {
  readonly headers: CarriedHeaders;
  readonly isOver: boolean;
}

/** What one protocol tells the engine about one call. */
export interface CallPlan<T> {
  /** As the caller named it. */
  readonly service: string;
  /** The first word of the span's name, such as `GET`. */
  readonly operation: string;
  /** The same text for calls that ask for the same kind of thing, to tell a bad route from a bad instance. */
  readonly route: string;
  readonly options: RetryOptions & DeadlineOptions;
  readonly isIdempotent: boolean;
  /** The first try uses the request up, as it does a streamed body. */
  readonly isSingleUse?: boolean;
  /** It succeeds once it is written, with no reply, as an event does. */
  readonly isOneWay?: boolean;
  /** When the deadline began, by `performance.now()`. Default: now. */
  readonly startedAt?: number;
  /** A lane header among these wins over that of the request being served. */
  readonly ownHeaders?: Readonly<Record<string, unknown>>;

  attempt(instance: Instance, call: RunningCall): Promise<T>;
  outcomeOf(value: T): Outcome;
  failureOf(error: unknown): Failure;
  /** Frees a value that the caller will not get. */
  discard(value: T): void;
}

/** How a call ended, as metrics and spans name it. */
export type CallResult = Exclude<Outcome, 'local'> | 'cancelled' | 'no-instance' | 'circuit-open';

export type BalancerSettings = PoolSettings & SelectionSettings;

/** What all calls of one client share. */
export interface CallHost {
  readonly settings: BalancerSettings;
  readonly context: CallContext;
  /** `serviceId` is missing for a name that has never had an instance. */
  readonly onCallEnd?: (serviceId: string | undefined, result: CallResult, durationMs: number, tries: number) => void;
  hold(selection: Selection): void;
  release(selection: Selection): void;
}
