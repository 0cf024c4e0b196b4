import { type Observable, Subject, Subscription } from 'rxjs';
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
  problemOf(key: K, error: NacosError): ProblemReport | undefined;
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

interface Task<K> {
  readonly key: K;
  /** Another run is wanted, which will see the latest desired state. */
  isDue: boolean;
  isRunning: boolean;
  /** The run began with no session, so its request goes out on the next one. */
  awaitsSession: boolean;
  /** For the callers that wait for the next run. */
  outcome?: Deferred<void>;
  timer?: NodeJS.Timeout;
  failure?: NacosError;
  failuresInARow: number;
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
  private readonly settled = new Subject<K>();
  private readonly subscription = new Subscription();
  private inFlight = 0;
  private isStartPlanned = false;
  private isClosed = false;

  /** Gives a key after each of its runs, and when it fails with the connection. */
  readonly settled$: Observable<K> = this.settled.asObservable();

  constructor(
    private readonly problems: ProblemRegistry,
    private readonly state: DesiredState<K>,
  ) {
    this.subscription.add(state.connection?.opened$.subscribe(() => this.onSessionOpened()));
    this.subscription.add(state.connection?.state$.subscribe((next) => this.onConnectionState(next)));
  }

  /** Whether the server has yet to confirm the key. */
  isPending(key: K): boolean {
    const task = this.tasks.get(key);
    return task !== undefined && (task.isDue || task.isRunning || task.failure !== undefined);
  }

  /** Why the last run failed, until one succeeds. */
  failureOf(key: K): NacosError | undefined {
    return this.tasks.get(key)?.failure;
  }

  pendingKeys(): K[] {
    return [...this.tasks.keys()].filter((key) => this.isPending(key));
  }

  /** Asks for a run in the background. After a rejection, or with the connection down, the planned retry is that run. */
  schedule(key: K): void {
    if (this.isClosed) return;
    const task = this.taskOf(key);
    const waits = task.failure && !task.isRunning && (!task.failure.retryable || !task.timer);
    if (!waits) this.enqueue(task);
  }

  /** Asks for a run without any pause, and gives its outcome. After a failure the retries go on. */
  run(key: K): Promise<void> {
    if (this.isClosed) return Promise.reject(closedError());
    const task = this.taskOf(key);
    this.enqueue(task);
    return (task.outcome ??= deferred()).promise;
  }

  /** Forgets a key, with its retries and its problem. If a run is under way or awaited, `apply` is called once more. */
  cancel(key: K): void {
    const task = this.tasks.get(key);
    if (!task) return;
    if (task.isRunning || task.outcome) return this.enqueue(task);
    clearTimeout(task.timer);
    this.queue.delete(task);
    this.tasks.delete(key);
    this.setProblem(task, undefined);
  }

  close(): void {
    this.isClosed = true;
    this.subscription.unsubscribe();
    for (const task of this.tasks.values()) {
      clearTimeout(task.timer);
      task.outcome?.reject(closedError());
      this.setProblem(task, undefined);
    }
    this.tasks.clear();
    this.queue.clear();
    this.settled.complete();
  }

  private taskOf(key: K): Task<K> {
    let task = this.tasks.get(key);
    if (!task)
      this.tasks.set(key, (task = { key, isDue: false, isRunning: false, awaitsSession: false, failuresInARow: 0 }));
    return task;
  }

  private enqueue(task: Task<K>): void {
    clearTimeout(task.timer);
    task.timer = undefined;
    task.isDue = true;
    if (task.isRunning) return;
    // Both ways start a moment later, so that changes made in one go become one run.
    if (this.state.isUrgent?.(task.key)) return void Promise.resolve().then(() => detached(() => this.start(task)));
    this.queue.add(task);
    if (this.isStartPlanned) return;
    this.isStartPlanned = true;
    void Promise.resolve().then(() => {
      this.isStartPlanned = false;
      this.startQueued();
    });
  }

  private startQueued(): void {
    while (this.inFlight < MAX_IN_FLIGHT && this.queue.size > 0) {
      const task = this.queueHead.next().value!;
      this.queue.delete(task);
      // A run serves all who asked for it, and starts when some other key's run ends.
      void detached(() => this.start(task));
    }
  }

  private async start(task: Task<K>): Promise<void> {
    if (!task.isDue || task.isRunning || this.tasks.get(task.key) !== task) return;
    const { outcome } = task;
    task.outcome = undefined;
    task.isDue = false;
    task.isRunning = true;
    task.awaitsSession = !this.isConnected();
    this.inFlight++;
    let repeatAfterMs: number | void = undefined;
    let failure: NacosError | undefined;
    try {
      repeatAfterMs = await this.state.apply(task.key);
    } catch (error) {
      failure = toNacosError(error);
    }
    this.inFlight--;
    task.isRunning = false;
    if (failure) this.fail(task, failure, outcome);
    else this.succeed(task, repeatAfterMs, outcome);
    // Each of the others would wait out its own timeout, only to learn the same.
    if (failure?.retryable && this.state.connection?.state.state === 'disconnected') {
      for (const queued of Array.from(this.queue)) this.failWithoutRun(queued, failure);
    }
    this.startQueued();
  }

  private succeed(task: Task<K>, repeatAfterMs: number | void, outcome?: Deferred<void>): void {
    outcome?.resolve();
    if (this.isClosed) return;
    task.failure = task.backoff = undefined;
    task.failuresInARow = 0;
    if (task.isDue) this.enqueue(task);
    else if (repeatAfterMs === undefined) this.tasks.delete(task.key);
    else task.timer = setTimeout(() => this.enqueue(task), repeatAfterMs);
    if (task.problemKind) this.setProblem(task, undefined, this.state.recoveryOf?.(task.key));
    this.settled.next(task.key);
  }

  private fail(task: Task<K>, failure: NacosError, outcome?: Deferred<void>): void {
    outcome?.reject(failure);
    if (this.isClosed) return;
    if (failure.code === 'CLOSED') return this.cancel(task.key);
    const isOutage = failure.retryable && !this.isConnected();
    const isFirst = ++task.failuresInARow === 1;
    const isLoggedElsewhere =
      isOutage ||
      failure.code === 'LOGIN_FAILED' ||
      (failure.code === 'UNAVAILABLE' && task.failuresInARow < UNANSWERED_BEFORE_LOGGING) ||
      // The caller gets this rejection.
      (isFirst && outcome !== undefined && !failure.retryable);
    if (failure.retryable !== task.failure?.retryable) task.backoff = undefined;
    if (task.isDue) this.enqueue(task);
    else if (!isOutage) {
      task.backoff ??= new Backoff(failure.retryable ? this.state.outagePauses : REJECTION_PAUSES);
      task.timer = setTimeout(() => this.enqueue(task), task.backoff.nextPauseMs());
    }
    this.setFailure(task, failure, !isLoggedElsewhere);
  }

  private setFailure(task: Task<K>, failure: NacosError, isWorthLogging: boolean): void {
    task.failure = failure;
    const problem = this.state.problemOf(task.key, failure);
    this.setProblem(task, problem && { quietMs: QUIET_MS, ...(!isWorthLogging && { level: 'debug' }), ...problem });
    this.settled.next(task.key);
  }

  private failWithoutRun(task: Task<K>, failure: NacosError): void {
    const { outcome } = task;
    clearTimeout(task.timer);
    task.timer = task.outcome = undefined;
    task.isDue = false;
    this.queue.delete(task);
    this.fail(task, failure, outcome);
  }

  private onConnectionState({ state, reason }: ConnectionState): void {
    const isLoss = state === 'connecting' && reason !== undefined;
    if (!isLoss) return;
    const failure = new NacosError('UNAVAILABLE', reason);
    for (const key of this.state.sessionKeys?.() ?? []) {
      const task = this.taskOf(key);
      if (!this.isPending(key)) this.failWithoutRun(task, failure);
      else if (!task.failure) this.setFailure(task, failure, false);
    }
  }

  private onSessionOpened(): void {
    const failedKeys = [...this.tasks.values()].filter((task) => task.failure).map((task) => task.key);
    for (const key of new Set([...(this.state.sessionKeys?.() ?? []), ...failedKeys])) {
      const task = this.taskOf(key);
      if (!(task.isRunning && task.awaitsSession)) this.enqueue(task);
    }
    for (const task of this.tasks.values()) task.awaitsSession = false;
  }

  private isConnected(): boolean {
    return this.state.connection === undefined || this.state.connection.state.state === 'connected';
  }

  private setProblem(task: Task<K>, problem: ProblemReport | undefined, recovery?: string): void {
    if (task.problemKind && task.problemKind !== problem?.kind) this.problems.resolve(task, task.problemKind, recovery);
    task.problemKind = problem?.kind;
    if (problem) this.problems.report(task, problem);
  }
}
