import { type Observable, Subject } from 'rxjs';
import { Backoff } from '../common/backoff.js';
import { closedError, messageOf } from '../common/nacos.error.js';
import type { Trouble } from '../common/trouble.js';

interface Lane {
  /** Settles when the latest run has. It never rejects. */
  tail: Promise<unknown>;
  /** A run that has not started, and so will see the latest wishes. */
  queued?: Promise<void>;
  retry?: NodeJS.Timeout;
  failure?: string;
  readonly backoff: Backoff;
}

/** Brings the server in line with what we want, key by key: one run at a time, repeated until one succeeds. */
export class Reconciler {
  private readonly lanes = new Map<string, Lane>();
  private readonly settled = new Subject<void>();
  private closed = false;

  /** Fires when a key has no further run waiting. */
  readonly settled$: Observable<void> = this.settled.asObservable();

  constructor(
    /** Reads what is wanted for the key now, and tells the server. */
    private readonly apply: (id: string) => Promise<void>,
    private readonly trouble: Trouble,
  ) {}

  /** Whether a run is under way or due. */
  isBusy(id: string): boolean {
    return this.lanes.has(id);
  }

  /** Why the last run failed, until one succeeds. */
  failureOf(id: string): string | undefined {
    return this.lanes.get(id)?.failure;
  }

  busyIds(): string[] {
    return [...this.lanes.keys()];
  }

  /** Gives the outcome of the next run. */
  sync(id: string): Promise<void> {
    if (this.closed) return Promise.reject(closedError());
    const lane = this.lanes.get(id) ?? { tail: Promise.resolve(), backoff: new Backoff() };
    this.lanes.set(id, lane);
    clearTimeout(lane.retry);
    if (!lane.queued) {
      lane.queued = lane.tail.then(() => {
        lane.queued = undefined;
        return this.apply(id);
      });
      lane.tail = lane.queued.then(
        () => this.afterRun(id, lane, undefined),
        (error: unknown) => this.afterRun(id, lane, messageOf(error)),
      );
    }
    return lane.queued;
  }

  syncInBackground(id: string): Promise<void> {
    return this.sync(id).catch((error: unknown) => this.trouble.report(error));
  }

  close(): void {
    this.closed = true;
    for (const { retry } of this.lanes.values()) clearTimeout(retry);
    this.settled.complete();
  }

  private afterRun(id: string, lane: Lane, failure: string | undefined): void {
    lane.failure = failure;
    if (lane.queued || this.closed) return;
    if (failure === undefined) this.lanes.delete(id);
    else lane.retry = setTimeout(() => void this.syncInBackground(id), lane.backoff.nextPauseMs());
    this.settled.next();
  }
}
