import type { Observable } from 'rxjs';

/** What the work of a leader or lock holder gets. */
export interface LeaseContext {
  /** Aborts when the work must stop: before anyone else may start, unless this process is paused. */
  readonly signal: AbortSignal;
  /** The fencing token. It is higher for each new holder, and needs a 64-bit column. */
  readonly term: number;
}

/** This process's part in one election. */
export interface Election {
  /** Each read checks the clock, so it is right even just after a pause. */
  readonly isLeader: boolean;
  /** The fencing token, while this process leads. */
  readonly term: number | undefined;
  /** Gives `isLeader` now and at each change, and completes when the election is left. */
  readonly leader$: Observable<boolean>;
  /** Calls `work` on the leader, and gives `undefined` elsewhere. A leader that leaves keeps the lease until it has ended. */
  runIfLeader<T>(work: (context: LeaseContext) => T): T | undefined;
  /** Steps down at once, and waits up to two seconds for the handover. It never rejects. */
  leave(): Promise<void>;
}

/** An election that this process has joined, or a lock that it holds or waits for. */
export interface LeaseStatus {
  readonly kind: 'election' | 'lock';
  readonly name: string;
  /** Whether this process leads the election, or holds the lock. */
  readonly isHolder: boolean;
  /** `HOST:PID:ID` of the holder, as this process last saw it. Missing if it knows of none. */
  readonly holder?: string;
  /** The term of that holder. */
  readonly term?: number;
}
