import { once } from 'node:events';
import type { Log } from '../common/log.js';
import { messageOf } from '../common/nacos.error.js';
import { pause } from '../common/waiting.js';
import type { ReadinessCheck } from './registration.options.js';

const ASK_EVERY_MS = 200;

/** Resolves when every check has said yes in one round, or when the signal aborts, even if a check hangs. */
export async function untilReady(checks: readonly ReadinessCheck[], signal: AbortSignal, log: Log): Promise<void> {
  if (checks.length === 0 || signal.aborted) return;
  const ask = async (): Promise<void> => {
    for (let round = 1; !signal.aborted; round++) {
      const objection = await objectionOf(checks);
      if (!objection) return;
      if (round === 1) log.log(`Registration waits for the readiness check, which ${objection}.`);
      await pause(ASK_EVERY_MS, signal);
    }
  };
  await Promise.race([ask(), once(signal, 'abort')]);
}

async function objectionOf(checks: readonly ReadinessCheck[]): Promise<string | undefined> {
  try {
    for (const check of checks) {
      const answer: unknown = await check();
      if (!answer) return answer === undefined ? 'gave no answer: it must return true' : 'said no';
    }
    return undefined;
  } catch (error) {
    return `threw: ${messageOf(error)}`;
  }
}
