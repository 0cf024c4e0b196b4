import { messageOf } from '../../common/nacos.error.js';
import type { ProblemRegistry } from '../../common/problems.js';
import { redact } from '../redact.js';
import type { ConfigValues } from '../values/config-values.js';

/** Users' code that runs for longer shows in the status, and holds up neither the start nor the shutdown. */
export const SLOW_CALL_MS = 10_000;

/** Calls users' code that later edits have to wait for. While it takes too long, that is a problem. */
export async function callUserCode<T>(name: string, problems: ProblemRegistry, call: () => T): Promise<Awaited<T>> {
  const reason = `${name} has not finished with an earlier config change, and gets no other until it does.`;
  const timer = setTimeout(() => problems.report(timer, { kind: 'handler', reason }), SLOW_CALL_MS).unref();
  try {
    return await call();
  } finally {
    clearTimeout(timer);
    problems.resolve(timer, 'handler');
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
