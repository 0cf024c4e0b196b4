import type { NacosError } from './nacos.error.js';
import type { ProblemKind, ProblemRegistry, ProblemReport } from './problems.js';

export interface RetryWording<K> {
  /** What to enter in the problem registry while a key is failing, if anything. */
  problemOf(key: K, error: NacosError): ProblemReport | undefined;
  /** What to log when a key whose failure was logged succeeds. */
  recoveryOf?(key: K): string;
}

/** Who else knows of a failure: the connection that is down, or a caller that waited for the run. */
export type Witness = 'connection' | 'caller' | undefined;

const QUIET_MS = 60_000;
/** After this many tries the connection knows whether it is lost, and has logged that once for all keys. */
const UNANSWERED_BEFORE_LOGGING = 3;

/** Turns the failures of a reconciler's keys into problems, and decides which of them are worth a line in the log. */
export class RetryProblems<K> {
  private readonly failing = new Map<K, { count: number; kind?: ProblemKind }>();

  constructor(
    private readonly problems: ProblemRegistry,
    private readonly wording: RetryWording<K>,
  ) {}

  report(key: K, failure: NacosError, witness: Witness): void {
    const entry = this.failing.get(key) ?? { count: 0 };
    this.failing.set(key, entry);
    entry.count++;
    const isToldElsewhere =
      witness === 'connection' ||
      (witness === 'caller' && entry.count === 1 && !failure.retryable) ||
      failure.code === 'LOGIN_FAILED' ||
      (failure.code === 'UNAVAILABLE' && entry.count < UNANSWERED_BEFORE_LOGGING);
    const problem = this.wording.problemOf(key, failure);
    if (entry.kind && entry.kind !== problem?.kind) this.problems.resolve(entry, entry.kind);
    entry.kind = problem?.kind;
    const level = isToldElsewhere ? 'debug' : 'warn';
    if (problem) this.problems.report(entry, { quietMs: QUIET_MS, level, ...problem });
  }

  resolve(key: K, cause: 'recovered' | 'forgotten'): void {
    const entry = this.failing.get(key);
    this.failing.delete(key);
    if (!entry?.kind) return;
    this.problems.resolve(entry, entry.kind, cause === 'recovered' ? this.wording.recoveryOf?.(key) : undefined);
  }
}
