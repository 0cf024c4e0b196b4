import { once } from 'node:events';
import { detached } from '../common/detached.js';
import type { Log } from '../common/log.js';
import { messageOf } from '../common/nacos.error.js';
import { pause } from '../common/waiting.js';
import type { ReadinessCheck } from './registration.options.js';

const CHECK_EVERY_MS = 200;

/** Resolves when every check passes in one round. It also resolves when the signal aborts, even if a check hangs. */
export async function untilReady(checks: readonly ReadinessCheck[], signal: AbortSignal, log: Log): Promise<void> {
  if (checks.length === 0 || signal.aborted) return;
  const poll = async (): Promise<void> => {
    for (let round = 1; !signal.aborted; round++) {
      const reason = await findReasonToWait(checks).catch((error: unknown) => `threw: ${messageOf(error)}`);
      if (!reason) return;
      if (round === 1) log.log(`Registration waits for the readiness check, which ${reason}.`);
      await pause(CHECK_EVERY_MS, signal);
    }
  };
  await Promise.race([poll(), once(signal, 'abort')]);
}

/** Completes "the readiness check, which …". Gives `undefined` if all checks pass. */
async function findReasonToWait(checks: readonly ReadinessCheck[]): Promise<string | undefined> {
  for (const check of checks) {
    const answer: unknown = await detached(check);
    if (!answer) return answer === undefined ? 'gave no answer: it must return true' : 'said no';
  }
  return undefined;
}
