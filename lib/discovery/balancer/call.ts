import type * as Api from '@opentelemetry/api';
import { detached } from '../../common/detached.js';
import type { Abortable } from '../../common/http/sender.js';
import { quote } from '../../common/log.js';
import { hasCode } from '../../common/nacos.error.js';
import { hostTelemetry } from '../../common/telemetry.js';
import { afterSocketPoll, deferred, onAbort } from '../../common/waiting.js';
import type { Instance } from '../../transport/protocol/instance.js';
import type { CarriedHeaders } from './call-context.js';
import type { DeadlineOptions, RetryOptions } from './call.options.js';
import { NO_LANE } from './candidates.js';
import type { CallResult, Failure, Outcome } from './failure.js';
import type { Selection } from './selection.js';
import { ServiceCallError } from './service-call.error.js';
import type { Try } from './service-pool.js';

/** What one protocol says about one call. */
export interface CallPlan {
  /** As the caller named it. */
  readonly service: string;
  /** The first word of the span's name, such as `GET`. */
  readonly operation: string;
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
}

/** A timer that fires this late shows that the event loop was blocked. */
const STALL_MS = 100;
/** So does an event loop that hardly waited for anything during the whole call. */
const MIN_IDLE_SHARE = 0.1;

/** One call by service name, through all its tries. Each protocol has a subclass that makes a try. */
export abstract class Call<T> implements Abortable {
  private readonly ending = deferred<T>();
  readonly result = this.ending.promise;
  /** Set by each try, to stop its request. */
  onAbort?: (reason: Error) => void = undefined;
  request?: Abortable['request'] = undefined;
  isOver = false;
  /** The lane header and the propagated headers, for each try to send. */
  protected headers: CarriedHeaders;

  private readonly startedAt: number;
  private readonly idleAtStart = performance.nodeTiming.idleTime;
  private readonly timeoutMs: number;
  private readonly lane: string;
  private readonly tries: Try[] = [];
  private selection: Selection;
  private triedAt = performance.now();
  private timer?: NodeJS.Timeout = undefined;
  private permit?: number = undefined;
  private span?: Api.Span = undefined;
  private stopWatchingSignal?: () => void = undefined;

  /** Of the selections, the first that has instances is called. */
  constructor(
    private readonly selections: readonly Selection[],
    private readonly plan: CallPlan,
  ) {
    this.selection = selections[0]!;
    const { context, settings } = this.selection.registry;
    const { timeoutMs = settings.calls.timeoutMs } = plan.options;
    this.startedAt = plan.startedAt ?? this.triedAt;
    this.headers = context.headers;
    this.lane = settings.lanes ? context.readLane({ ...this.headers, ...plan.ownHeaders }) : NO_LANE;
    this.timeoutMs = timeoutMs || Infinity;
  }

  /** The same text for calls that ask for the same kind of thing, to tell a bad route from a bad instance. */
  abstract readonly route: string;
  protected abstract attempt(instance: Instance): Promise<T>;
  protected abstract outcomeOf(value: T): Outcome;
  protected abstract failureOf(error: unknown): Failure;
  /** Frees a value that the caller will not get. */
  protected abstract discard(value: T): void;

  get remainingMs(): number {
    return this.startedAt + this.timeoutMs - performance.now();
  }

  start(): this {
    const { remainingMs, plan } = this;
    const { signal } = plan.options;
    for (const selection of this.selections) selection.registry.hold(selection);
    if (remainingMs < Infinity) this.timer = setTimeout(() => void this.expire(), Math.ceil(Math.max(remainingMs, 1)));
    if (signal?.aborted) this.cancel(signal.reason);
    else if (signal) this.stopWatchingSignal = onAbort(signal, () => this.cancel(signal.reason));
    if (remainingMs <= 0) this.abort('timeout', 'local', this.timeoutError());
    if (!this.isOver) traceCall(plan.service, plan.operation, (span) => void this.run(span));
    return this;
  }

  /** Stops the call, which fails with `reason`. Once it has ended, this does nothing. */
  cancel(reason: unknown): void {
    this.abort('cancelled', 'local', reason);
  }

  /** Cancels the call, or if it has ended, the stream that it gave. */
  stop(reason: Error): void {
    if (this.isOver) this.onAbort?.(reason);
    else this.cancel(reason);
  }

  timeoutError(): ServiceCallError {
    const { service } = this.plan;
    const isAsking = this.tries.length === 0 && !this.selections.every(({ pool }) => pool.isLoaded);
    const during = isAsking ? `while asking Nacos for ${quote(service)}` : `in a call to ${quote(service)}`;
    return new ServiceCallError('CALL_TIMEOUT', `timeout of ${this.timeoutMs}ms exceeded ${during}`, service);
  }

  private async run(span?: Api.Span): Promise<void> {
    try {
      this.span = span;
      if (span) this.headers = withTraceHeaders(this.headers);
      if (!this.selection.pool.isLoaded || this.selections.length > 1) {
        await this.findInstances();
        this.triedAt = performance.now();
      }
      // A request written to a socket that the server has already closed could not be told from a lost reply.
      if (!this.plan.isIdempotent) await afterSocketPoll();
      if (this.isOver) return;
      for (let instance = this.admit(); ;) {
        const attempt = this.selection.pool.begin(instance);
        this.tries.push(attempt);
        let outcome: Outcome;
        let result: { value: T } | { error: unknown };
        try {
          const value = await this.attempt(instance);
          result = { value };
          outcome = this.outcomeOf(value);
        } catch (error) {
          result = { error };
          outcome = this.failureOf(error);
        }
        this.selection.pool.end(attempt, outcome);
        const next = this.isOver || outcome === 'ok' ? undefined : this.nextAfter(instance, outcome);
        if (!next && this.finish(outcome === 'local' ? 'cancelled' : outcome, outcome)) {
          return 'value' in result ? this.ending.resolve(result.value) : this.ending.reject(result.error);
        }
        if ('value' in result) this.discard(result.value);
        if (!next) return;
        instance = next;
        this.triedAt = performance.now();
      }
    } catch (error) {
      // A pick knows only the service's id, and not how this caller wrote it.
      if (hasCode(error, 'NO_INSTANCE')) Object.assign(error, { service: this.plan.service });
      this.abort(hasCode(error, 'CIRCUIT_OPEN') ? 'circuit-open' : 'no-instance', 'local', error);
    }
  }

  private async findInstances(): Promise<void> {
    const [exact, other] = this.selections as [Selection, Selection?];
    const load = ({ pool }: Selection): Promise<void> => detached(() => pool.load());
    if (!other) return load(exact);
    if (!exact.skipsFirstLoad) await load(exact).catch(() => (exact.skipsFirstLoad = true));
    if (exact.pool.instances.length > 0) return;
    await load(other);
    if (other.pool.instances.length > 0 || !exact.pool.isLoaded) this.selection = other;
  }

  /** Gives the instance for the first try, or throws. */
  private admit(): Instance {
    const { breaker } = this.selection.pool;
    const { service, options } = this.plan;
    this.permit = breaker?.admit();
    if (breaker && this.permit === undefined) {
      const message = `The circuit breaker of ${quote(service)} is open, because most recent calls failed.`;
      throw new ServiceCallError('CIRCUIT_OPEN', message, service);
    }
    this.selection.pool.earnRetry();
    return this.selection.pick(options.key, this.lane);
  }

  private nextAfter(instance: Instance, failure: Failure): Instance | undefined {
    const { options, isIdempotent, isSingleUse } = this.plan;
    const { retries = this.selection.registry.settings.calls.retries, key } = options;
    const isSafe = failure === 'unsent' || (isIdempotent && (failure === 'broken' || failure === 'unavailable'));
    if (!isSafe || isSingleUse || this.tries.length > retries || this.remainingMs <= 0) return undefined;
    const tried = this.tries.map((attempt) => attempt.instance);
    const another = this.selection.pickAnother(tried, key, this.lane, tried.length === retries);
    // With no other instance, a broken connection is worth a new one: it may only have been idle too long.
    const next = another ?? (failure === 'broken' ? instance : undefined);
    // An unsent request has put no load on the service.
    return next && (failure === 'unsent' || this.selection.pool.spendRetry()) ? next : undefined;
  }

  private async expire(): Promise<void> {
    const idleMs = performance.nodeTiming.idleTime - this.idleAtStart;
    const wasStalled = this.remainingMs < -STALL_MS || idleMs < MIN_IDLE_SHARE * this.timeoutMs;
    // The reply may be waiting in its socket.
    await afterSocketPoll();
    // Not the instance's fault: our own stall, an upload that may be slow itself, or a try with little time left.
    const isExcused = wasStalled || this.plan.isSingleUse || this.triedAt - this.startedAt > this.timeoutMs / 2;
    this.abort('timeout', isExcused || this.tries.length === 0 ? 'local' : 'timeout', this.timeoutError());
  }

  private abort(result: CallResult, outcome: Failure, reason: unknown): void {
    if (!this.finish(result, outcome)) return;
    this.ending.reject(reason);
    this.onAbort?.(reason as Error);
  }

  /** Gives `false` if the call had ended before. */
  private finish(result: CallResult, outcome: Outcome): boolean {
    if (this.isOver) return false;
    this.isOver = true;
    const { plan, tries } = this;
    const { pool, registry } = this.selection;
    clearTimeout(this.timer);
    this.stopWatchingSignal?.();
    if (tries.length > 0) pool.end(tries.at(-1)!, outcome);
    // The socket of a frozen process still takes events, so an event is no sign that it has recovered.
    const provesNothing = outcome === 'ok' && plan.isOneWay && tries.at(-1)!.health.isSilent;
    if (!provesNothing) pool.recordCall(tries, this);
    if (this.permit !== undefined) pool.breaker!.record(this.permit, provesNothing ? 'local' : outcome);
    if (this.span) endSpan(this.span, result, tries.length);
    registry.onCallEnd?.(pool.isKnown ? pool.id : undefined, result, performance.now() - this.startedAt, tries.length);
    for (const selection of this.selections) registry.release(selection);
    return true;
  }
}

/** Runs a call inside a span that names the service. The host's HTTP instrumentation adds a child for each try. */
function traceCall(service: string, operation: string, run: (span?: Api.Span) => void): void {
  const otel = hostTelemetry();
  if (!otel || !isTracing(otel)) return run();
  const options = { kind: otel.SpanKind.CLIENT, attributes: { 'peer.service': service } };
  otel.trace.getTracer('nacos-nest').startActiveSpan(`${operation} ${service}`, options, run);
}

/** Many apps have the API installed and never set it up. Its spans would then do nothing, and still cost. */
function isTracing({ trace, propagation, ProxyTracerProvider }: typeof Api): boolean {
  const provider = trace.getTracerProvider();
  return (
    !(provider instanceof ProxyTracerProvider) || !!provider.getDelegateTracer('') || propagation.fields().length > 0
  );
}

/** Adds the headers that let the service continue the active trace. */
function withTraceHeaders(headers: CarriedHeaders): CarriedHeaders {
  const { propagation, context } = hostTelemetry()!;
  const traced = { ...headers };
  propagation.inject(context.active(), traced);
  return traced;
}

/** Records no error message, since one from the user's own attempt could hold anything. */
function endSpan(span: Api.Span, outcome: string, tries: number): void {
  span.setAttributes({ 'nacos.outcome': outcome, 'nacos.tries': tries });
  if (outcome !== 'ok' && outcome !== 'cancelled') {
    span.setAttribute('error.type', outcome).setStatus({ code: hostTelemetry()!.SpanStatusCode.ERROR });
  }
  span.end();
}
