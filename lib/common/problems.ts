import { type Observable, Subject } from 'rxjs';
import { BoundedMap } from './bounded-map.js';
import type { Log } from './log.js';

/** In the order that the status lists them: causes before their effects. */
export const PROBLEM_KINDS = [
  'connection',
  'login',
  'server-list',
  'stale-config',
  'rejected-edit',
  'restart-needed',
  'override',
  'polling',
  'stale-instances',
  'failover',
  'calls',
  'registration',
  'acknowledgement',
  'replicas',
  'election',
  'storage',
  'handler',
  'job',
] as const;

export type ProblemKind = (typeof PROBLEM_KINDS)[number];

export interface NacosProblem {
  readonly kind: ProblemKind;
  readonly reason: string;
  /** Missing only in the entry that counts the rest of a kind. */
  readonly since?: Date;
}

export interface ProblemReport {
  readonly kind: ProblemKind;
  /** Whole sentences, for the log and the status alike. No secret and no config value. */
  readonly reason: string;
  /** `debug` is for an effect whose cause has been logged already. Default: `warn`. */
  readonly level?: 'error' | 'warn' | 'debug';
  /** If the same reason was logged within this time, it is not logged again. For problems that come and go. */
  readonly quietMs?: number;
  /** Logs it even if the problem has been logged, because it has become worse. */
  readonly logAgain?: boolean;
  /** Added to the log line only. */
  readonly note?: string;
}

interface OpenProblem {
  reason: string;
  readonly since: Date;
  isLogged: boolean;
}

interface EntriesOfKind {
  readonly bySubject: Map<unknown, OpenProblem>;
  loggedCount: number;
}

const MAX_LISTED_OF_A_KIND = 5;
const MAX_LOGGED_OF_A_KIND = 20;
const MAX_REMEMBERED_LINES = 1000;

/**
 * Everything that is wrong with one client just now. The log, the status, the health result and the metric all come from
 * here, so they cannot disagree. A problem is known by its kind and its subject, which is any value that the caller picks.
 */
export class ProblemRegistry {
  private readonly kinds = new Map<ProblemKind, EntriesOfKind>(
    PROBLEM_KINDS.map((kind) => [kind, { bySubject: new Map(), loggedCount: 0 }]),
  );
  private readonly loggedAt = new BoundedMap<string, number>(MAX_REMEMBERED_LINES);
  private readonly changes = new Subject<void>();

  readonly changed$: Observable<void> = this.changes.asObservable();

  constructor(private readonly log: Log) {}

  /** Enters a problem, or updates its reason. It is logged once, however often it is reported before it is resolved. */
  report(subject: unknown, report: ProblemReport): void {
    const { kind, reason, level = 'warn', quietMs = 0, logAgain = false, note } = report;
    const entries = this.kinds.get(kind)!;
    const known = entries.bySubject.get(subject);
    const isChange = known?.reason !== reason;
    const entry = known ?? { reason, since: new Date(), isLogged: false };
    entry.reason = reason;
    entries.bySubject.set(subject, entry);
    const mayLog = entry.isLogged ? logAgain : entries.loggedCount < MAX_LOGGED_OF_A_KIND;
    if (mayLog && level !== 'debug' && this.isDue(reason, quietMs)) {
      const isLast = !entry.isLogged && ++entries.loggedCount === MAX_LOGGED_OF_A_KIND;
      entry.isLogged = true;
      this.log[level]([reason, note, isLast && 'More of this kind show only in the status.'].filter(Boolean).join(' '));
    }
    if (isChange) this.changes.next();
  }

  /** Removes a problem, if it is there. `recovery` is logged if the problem was. */
  resolve(subject: unknown, kind: ProblemKind, recovery?: string): void {
    const entries = this.kinds.get(kind)!;
    const entry = entries.bySubject.get(subject);
    if (!entry) return;
    entries.bySubject.delete(subject);
    if (entry.isLogged) entries.loggedCount--;
    if (entry.isLogged && recovery) this.log.log(recovery);
    this.changes.next();
  }

  /** For something worth one warning that needs no action, and so does not make the client `degraded`. */
  warnOnce(message: string, topic = message): void {
    if (this.isDue(topic, Infinity)) this.log.warn(message);
  }

  has(subject: unknown, kind: ProblemKind): boolean {
    return this.kinds.get(kind)!.bySubject.has(subject);
  }

  count(kind: ProblemKind): number {
    return this.kinds.get(kind)!.bySubject.size;
  }

  /** The oldest five of each kind, then one entry that counts the rest. Equal reasons are listed once. */
  list(): NacosProblem[] {
    return [...this.kinds].flatMap(([kind, { bySubject }]) => {
      const listed: NacosProblem[] = [];
      let rest = bySubject.size;
      for (const { reason, since } of bySubject.values()) {
        if (bySubject.size - rest === MAX_LISTED_OF_A_KIND) break;
        rest--;
        if (!listed.some((problem) => problem.reason === reason)) listed.push({ kind, reason, since });
      }
      return rest > 0 ? [...listed, { kind, reason: `And ${rest} more of this kind.` }] : listed;
    });
  }

  private isDue(topic: string, quietMs: number): boolean {
    if (quietMs === 0) return true;
    const now = performance.now();
    if (now - (this.loggedAt.get(topic) ?? -Infinity) < quietMs) return false;
    this.loggedAt.set(topic, now);
    return true;
  }
}
