import { messageOf, type NacosError } from '../../common/nacos.error.js';
import type { ProblemRegistry, ProblemReport } from '../../common/problems.js';
import { Reconciler } from '../../common/reconciler.js';
import { redact } from '../redact.js';
import type { ConfigValues } from '../values/config-values.js';

/** Users' code that runs for longer shows in the status, and holds up neither the start nor the shutdown. */
export const SLOW_CALL_MS = 10_000;

interface UserWork {
  /** Such as `PoolService.resize`. */
  readonly name: string;
  /** It throws an error whose message is safe to log. */
  readonly catchUp: () => Promise<void>;
  readonly describeFailure: () => string;
}

/** Brings users' code up to date with the config, one run at a time. A failed run is a problem, and is repeated. */
export class UserTask {
  private readonly reconciler: Reconciler<this>;
  private loggedFailure?: string;

  constructor(
    private readonly work: UserWork,
    private readonly problems: ProblemRegistry,
  ) {
    this.reconciler = new Reconciler(problems, {
      apply: () => this.apply(),
      problemOf: (_, error) => this.describeProblem(error),
      recoveryOf: () => `${work.name} works again.`,
    });
  }

  /** It never rejects. */
  run(): Promise<void> {
    return this.reconciler.run(this).catch(() => undefined);
  }

  close(): void {
    this.reconciler.close();
  }

  private async apply(): Promise<void> {
    const { work, problems } = this;
    const reason = `${work.name} has not finished with a config change.`;
    const timer = setTimeout(() => problems.report(timer, { kind: 'handler', reason }), SLOW_CALL_MS).unref();
    try {
      await work.catchUp();
      this.loggedFailure = undefined;
    } finally {
      clearTimeout(timer);
      problems.resolve(timer, 'handler');
    }
  }

  /** Retries that fail in the same way are logged once. */
  private describeProblem({ message }: NacosError): ProblemReport {
    const logAgain = message !== this.loggedFailure;
    this.loggedFailure = message;
    return {
      kind: 'handler',
      reason: this.work.describeFailure(),
      note: message,
      level: 'error',
      quietMs: 0,
      logAgain,
    };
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
