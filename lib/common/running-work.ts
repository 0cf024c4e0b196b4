import { AsyncLocalStorage } from 'node:async_hooks';
import { finalize, isObservable, Observable } from 'rxjs';
import { deferred } from './waiting.js';

/** One call of users' code. */
interface Run {
  readonly subject: object;
  readonly ended: Promise<void>;
  readonly end: () => void;
}

// One storage for all clients, because each enabled one slows every `await` of the process.
const enclosingRuns = new AsyncLocalStorage<readonly Run[]>();
const allRuns = new Set<Run>();

function listEnclosingRuns(): Run[] {
  return (enclosingRuns.getStore() ?? []).filter((run) => allRuns.has(run));
}

/** Whether the current code is a part of running work for this subject. */
export function isInsideWorkFor(subject: object): boolean {
  return listEnclosingRuns().some((run) => run.subject === subject);
}

/** Users' code that is under way, and that a close waits for. That code may itself await the close. */
export class RunningWork {
  private readonly runs = new Set<Run>();

  /** `subject` is what the work is done for, such as a lease. */
  constructor(private readonly subject: object) {}

  /** The work counts as running until its promise has settled, or during each subscription to its observable. */
  run<T>(work: () => T): T {
    const run = this.begin();
    let result: T | undefined;
    try {
      result = enter(run, work);
    } finally {
      if (!isThenable(result)) run.end();
    }
    // The caller gets the new promise, so that a rejection that it ignores is still an unhandled one.
    if (isThenable(result)) return Promise.resolve(result).finally(run.end) as T;
    return isObservable(result) ? (this.follow(result) as T) : result;
  }

  /** Resolves when no work runs. A close leaves out the work that has called it, which would wait for itself. */
  async finish({ exceptCaller = false } = {}): Promise<void> {
    const excepted = exceptCaller ? listEnclosingRuns() : [];
    // The loop also visits the runs that begin meanwhile.
    for (const run of this.runs) if (!excepted.includes(run)) await run.ended;
  }

  private follow(source: Observable<unknown>): Observable<unknown> {
    return new Observable((observer) => {
      const run = this.begin();
      return enter(run, () => source.pipe(finalize(run.end)).subscribe(observer));
    });
  }

  private begin(): Run {
    const { promise: ended, resolve } = deferred();
    const end = (): void => {
      this.runs.delete(run);
      allRuns.delete(run);
      if (allRuns.size === 0) enclosingRuns.disable();
      resolve();
    };
    const run = { subject: this.subject, ended, end };
    this.runs.add(run);
    allRuns.add(run);
    return run;
  }
}

function enter<T>(run: Run, work: () => T): T {
  return enclosingRuns.run([...listEnclosingRuns(), run], work);
}

/** The queries of Prisma, Knex and Mongoose can be awaited, but are no `Promise`. */
function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as Partial<PromiseLike<unknown>> | undefined)?.then === 'function';
}
