import { messageOf } from '../../common/nacos.error.js';
import type { ProblemRegistry, ProblemReport } from '../../common/problems.js';
import { Reconciler } from '../../common/reconciler.js';
import { withTimeout } from '../../common/waiting.js';
import { redact } from '../redact.js';
import type { ConfigValues } from '../values/config-values.js';

/** Users' code that runs for longer shows in the status, and holds up neither the start nor the shutdown. */
export const SLOW_CALL_MS = 10_000;

/** Brings users' code up to date with the config, one run at a time. A failed run is a problem, and is repeated. */
export abstract class UserTask {
  private readonly reconciler: Reconciler<this>;
  /** Users' code that is under way, which the shutdown waits for. */
  private readonly pending = new Set<Promise<unknown>>();
  private loggedFailure?: string;

  constructor(
    /** Such as `PoolService.resize`. */
    protected readonly name: string,
    protected readonly problems: ProblemRegistry,
  ) {
    this.reconciler = new Reconciler(problems, {
      apply: () => this.track(this.apply()),
      problemOf: (_, { message }) => this.describeProblem(message),
      recoveryOf: () => `${name} works again.`,
    });
  }

  async close(): Promise<void> {
    this.reconciler.close();
    await withTimeout<unknown>(Promise.allSettled(this.pending), SLOW_CALL_MS, () =>
      this.problems.warnOnce(`${this.name} has not finished. The shutdown goes on without it.`),
    );
  }

  /** It throws an error whose message is safe to log. */
  protected abstract catchUp(): Promise<void>;
  protected abstract describeFailure(): string;

  /** It never rejects. */
  protected run(): Promise<void> {
    return this.reconciler.run(this).catch(() => undefined);
  }

  protected track(work: Promise<void>): Promise<void> {
    this.pending.add(work);
    return work.finally(() => this.pending.delete(work));
  }

  private async apply(): Promise<void> {
    const reason = `${this.name} has not finished with a config change.`;
    const timer = setTimeout(() => this.problems.report(timer, { kind: 'handler', reason }), SLOW_CALL_MS).unref();
    try {
      await this.catchUp();
      this.loggedFailure = undefined;
    } finally {
      clearTimeout(timer);
      this.problems.resolve(timer, 'handler');
    }
  }

  /** Retries that fail in the same way are logged once. */
  private describeProblem(note: string): ProblemReport {
    const logAgain = note !== this.loggedFailure;
    this.loggedFailure = note;
    return { kind: 'handler', reason: this.describeFailure(), note, level: 'error', quietMs: 0, logAgain };
  }
}

/** The message of an error from users' code. That code can read any key, so the words of every value are masked. */
export function safeMessageOf(error: unknown, versions: readonly ConfigValues[]): string {
  const texts = new Set<string>();
  for (const { root, placeholders } of new Set(versions)) {
    root.forEachScalar((scalar) => texts.add((placeholders.tryResolve(scalar) ?? scalar).text));
  }
  return redact(messageOf(error), [...texts]);
}
