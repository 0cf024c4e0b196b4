import { Subject, Subscription } from 'rxjs';
import { Backoff, type PauseRange, REJECTION_PAUSES } from './backoff.js';
import type { Connection, ConnectionState } from './connection.js';
import { detached } from './detached.js';
import { closedError, NacosError, toNacosError } from './nacos.error.js';
import type { ProblemKind, ProblemRegistry, ProblemReport } from './problems.js';
import { type Deferred, deferred } from './waiting.js';

/** One kind of state that the app wants the server to have, such as its subscriptions. */
export interface DesiredState<K> {
  /**
   * Reads what is wanted for the key now, and tells the server. If nothing is wanted any more, it just returns.
   * For what must be repeated, such as a heartbeat, it gives the milliseconds until the next run.
   */
  apply(key: K): Promise<number | void>;
  /** What to enter in the problem registry while a key is failing, if anything. */
  problemOf?(key: K, error: NacosError): ProblemReport | undefined;
  /** What to log when a key whose failure was logged succeeds. */
  recoveryOf?(key: K): string;
  /** While it is down, failed keys wait for its next session and not for a timer. */
  readonly connection?: Connection;
  /** The keys that the server forgets with a session. They count as failed from its loss, and run on the next one. */
  sessionKeys?(): Iterable<K>;
  /** For a server that should be asked less often than Nacos is. */
  readonly outagePauses?: PauseRange;
  /** Such a key never waits for its turn. */
  isUrgent?(key: K): boolean;
}

type TaskState =
  /** A run is due, and waits for its turn. */
  | 'queued'
  | 'running'
  /** Running, and another run must follow, to see the latest desired state. */
  | 'outdated'
  /** A timer starts the next run: a retry after a failure, or a repeat after a success. */
  | 'paused'
  /** It failed with the connection down. The next session starts the next run. */
  | 'offline'
  /** Nothing is left to do, so the reconciler does not hold the task. */
  | 'done';

interface Task<K> {
  readonly key: K;
  /** Only `moveTo` changes these two. */
  state: TaskState;
  timer?: NodeJS.Timeout;
  /** For the callers that wait for the next run. */
  outcome?: Deferred<void>;
  /** The run began with no session, so its request goes out on the next one. */
  awaitsSession?: boolean;
  /** These last from a failure until the next success. */
  failure?: NacosError;
  failureCount?: number;
  backoff?: Backoff;
  problemKind?: ProblemKind;
}

/** More at once would only wait inside the server, until all of them time out together. */
const MAX_IN_FLIGHT = 32;
const QUIET_MS = 60_000;
/** After this many tries the connection knows whether it is lost, and has logged that once for all keys. */
const UNANSWERED_BEFORE_LOGGING = 3;

/**
 * The one retry rule. It brings the server in line with a desired state, key by key. A key has one run at a time, repeated
 * until one succeeds: soon after an outage, and more slowly after a rejection. A key that is in line costs no memory.
 */
export class Reconciler<K> {
  private readonly tasks = new Map<K, Task<K>>();
  private readonly queue = new Set<Task<K>>();
  /** A set's iterator also visits what is added later. A new one would step over each deleted entry again. */
  private readonly queueHead = this.queue.values();
  private readonly subscription = new Subscription();
  private inFlight = 0;
  private isClosed = false;

  /** Gives a key after each of its runs, and when it fails with the connection. */
  readonly settled$ = new Subject<K>();

  constructor(
    private readonly problems: ProblemRegistry,
    private readonly desired: DesiredState<K>,
  ) {
    this.subscription.add(desired.connection?.opened$.subscribe(() => this.onSessionOpened()));
    this.subscription.add(desired.connection?.state$.subscribe((next) => this.onConnectionState(next)));
  }

  /** Whether the server has yet to confirm the key. */
  isPending(key: K): boolean {
    const task = this.tasks.get(key);
    return task !== undefined && (task.state !== 'paused' || task.failure !== undefined);
  }

  /** Why the last run failed, until one succeeds. */
  failureOf(key: K): NacosError | undefined {
    return this.tasks.get(key)?.failure;
  }

  /** Asks for a run in the background. After a rejection, or with the connection down, the planned retry is that run. */
  schedule(key: K): void {
    if (this.isClosed) return;
    const task = this.findOrCreate(key);
    const waits = task.state === 'offline' || (task.state === 'paused' && task.failure?.retryable === false);
    if (!waits) this.requestRun(task);
  }

  /** Asks for a run without any pause, and gives its outcome. After a failure the retries go on. */
  run(key: K): Promise<void> {
    if (this.isClosed) return Promise.reject(closedError());
    const task = this.findOrCreate(key);
    this.requestRun(task);
    return (task.outcome ??= deferred()).promise;
  }

  /** Forgets a key, with its retries and its problem. If a run is under way or awaited, `apply` is called once more. */
  cancel(key: K): void {
    const task = this.tasks.get(key);
    if (!task) return;
    if (isRunning(task) || task.outcome) this.requestRun(task);
    else this.forget(task);
  }

  close(): void {
    this.isClosed = true;
    this.subscription.unsubscribe();
    for (const task of this.tasks.values()) this.forget(task);
    this.settled$.complete();
  }

  /** The only place where a task's state changes, and with it its timer and its place in the queue. */
  private moveTo(task: Task<K>, state: TaskState, pauseMs?: number): void {
    clearTimeout(task.timer);
    task.timer = state === 'paused' ? setTimeout(() => this.moveTo(task, 'queued'), pauseMs) : undefined;
    task.state = state;
    if (state === 'done') this.tasks.delete(task.key);
    else this.tasks.set(task.key, task);
    if (state === 'queued') this.planStart(task);
    else this.queue.delete(task);
  }

  private findOrCreate(key: K): Task<K> {
    return this.tasks.get(key) ?? { key, state: 'done' };
  }

  private requestRun(task: Task<K>): void {
    this.moveTo(task, isRunning(task) ? 'outdated' : 'queued');
  }

  private forget(task: Task<K>): void {
    task.outcome?.reject(closedError());
    this.moveTo(task, 'done');
    if (task.problemKind) this.problems.resolve(task, task.problemKind);
  }

  /** A run starts a moment later, so that changes made in one go become one run. */
  private planStart(task: Task<K>): void {
    if (this.desired.isUrgent?.(task.key)) return void Promise.resolve().then(() => detached(() => this.start(task)));
    // Behind other tasks, it starts with them, or when a run ends.
    if (this.queue.size === 0) void Promise.resolve().then(() => this.startQueued());
    this.queue.add(task);
  }

  private startQueued(): void {
    while (this.inFlight < MAX_IN_FLIGHT && this.queue.size > 0) {
      // A run serves all who asked for it, and starts when some other key's run ends.
      void detached(() => this.start(this.queueHead.next().value!));
    }
  }

  private async start(task: Task<K>): Promise<void> {
    if (task.state !== 'queued') return;
    const outcome = takeOutcome(task);
    this.moveTo(task, 'running');
    task.awaitsSession = !this.isConnected();
    this.inFlight++;
    let repeatAfterMs: number | void = undefined;
    let failure: NacosError | undefined;
    try {
      repeatAfterMs = await this.desired.apply(task.key);
    } catch (error) {
      failure = toNacosError(error);
    }
    this.inFlight--;
    if (failure) this.fail(task, failure, outcome);
    else this.succeed(task, repeatAfterMs, outcome);
    // Each of the others would wait out its own timeout, only to learn the same.
    if (failure?.retryable && this.desired.connection?.state.state === 'disconnected') {
      for (const next of Array.from(this.queue)) if (this.queue.has(next)) this.fail(next, failure, takeOutcome(next));
    }
    this.startQueued();
  }

  private succeed(task: Task<K>, repeatAfterMs: number | void, outcome?: Deferred<void>): void {
    outcome?.resolve();
    if (this.isClosed) return;
    const { problemKind } = task;
    task.failure = task.failureCount = task.backoff = task.problemKind = undefined;
    if (task.state === 'outdated') this.moveTo(task, 'queued');
    else if (repeatAfterMs === undefined) this.moveTo(task, 'done');
    else this.moveTo(task, 'paused', repeatAfterMs);
    if (problemKind) this.problems.resolve(task, problemKind, this.desired.recoveryOf?.(task.key));
    this.settled$.next(task.key);
  }

  private fail(task: Task<K>, failure: NacosError, outcome?: Deferred<void>): void {
    outcome?.reject(failure);
    if (this.isClosed) return;
    if (failure.code === 'CLOSED') return this.forget(task);
    const isOutage = failure.retryable && !this.isConnected();
    if (!task.backoff || failure.retryable !== task.failure?.retryable) {
      task.backoff = new Backoff(failure.retryable ? this.desired.outagePauses : REJECTION_PAUSES);
    }
    if (task.state === 'outdated') this.moveTo(task, 'queued');
    else if (isOutage) this.moveTo(task, 'offline');
    else this.moveTo(task, 'paused', task.backoff.nextPauseMs());
    this.setFailure(task, failure, isOutage ? 'connection' : outcome && 'caller');
  }

  /** `witness` is who else knows of the failure: the connection that is down, or a caller that waited for the run. */
  private setFailure(task: Task<K>, failure: NacosError, witness?: 'connection' | 'caller'): void {
    task.failure = failure;
    task.failureCount = (task.failureCount ?? 0) + 1;
    const isToldElsewhere =
      witness === 'connection' ||
      (witness === 'caller' && task.failureCount === 1 && !failure.retryable) ||
      failure.code === 'LOGIN_FAILED' ||
      (failure.code === 'UNAVAILABLE' && task.failureCount < UNANSWERED_BEFORE_LOGGING);
    const problem = this.desired.problemOf?.(task.key, failure);
    if (task.problemKind && task.problemKind !== problem?.kind) this.problems.resolve(task, task.problemKind);
    task.problemKind = problem?.kind;
    const level = isToldElsewhere ? 'debug' : 'warn';
    if (problem) this.problems.report(task, { quietMs: QUIET_MS, level, ...problem });
    this.settled$.next(task.key);
  }

  private onConnectionState({ state, reason }: ConnectionState): void {
    const isLoss = state === 'connecting' && reason !== undefined;
    if (!isLoss) return;
    const failure = new NacosError('UNAVAILABLE', reason);
    for (const key of this.desired.sessionKeys?.() ?? []) {
      const task = this.findOrCreate(key);
      if (!this.isPending(key)) this.fail(task, failure);
      else if (!task.failure) this.setFailure(task, failure, 'connection');
    }
  }

  private onSessionOpened(): void {
    const failedKeys = [...this.tasks.values()].filter((task) => task.failure).map((task) => task.key);
    for (const key of new Set([...(this.desired.sessionKeys?.() ?? []), ...failedKeys])) {
      const task = this.findOrCreate(key);
      if (!(isRunning(task) && task.awaitsSession)) this.requestRun(task);
    }
    for (const task of this.tasks.values()) task.awaitsSession = false;
  }

  private isConnected(): boolean {
    return this.desired.connection === undefined || this.desired.connection.state.state === 'connected';
  }
}

function isRunning({ state }: Task<unknown>): boolean {
  return state === 'running' || state === 'outdated';
}

/** Whoever asks after this waits for a later run. */
function takeOutcome(task: Task<unknown>): Deferred<void> | undefined {
  const { outcome } = task;
  task.outcome = undefined;
  return outcome;
}
