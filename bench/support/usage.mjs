import { setTimeout as sleep } from 'node:timers/promises';

/** Of all threads. */
export function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

export const usage = () => ({ cpuMs: cpuMs(), rss: process.memoryUsage.rss(), atMs: performance.now() });

/** Waits for background work, such as snapshot writes, to end. */
export async function untilQuiet() {
  for (let tries = 0; tries < 1000; tries++) {
    const before = cpuMs();
    await sleep(250);
    if (cpuMs() - before < 2.5) return;
  }
  throw new Error('The process does not go quiet.');
}

/** What survives a full collection, on the heap and in buffers. */
export async function retainedBytes() {
  await untilQuiet();
  globalThis.gc();
  await sleep(10);
  globalThis.gc();
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

/** Repeats the work for about this long. Gives the milliseconds for one round: by the clock, and of CPU. */
export async function repeatFor(durationMs, work, afterwardsMs = 0) {
  const [startedAt, usedBefore] = [performance.now(), cpuMs()];
  let rounds = 0;
  for (; performance.now() - startedAt < durationMs; rounds++) await work();
  const elapsedMs = performance.now() - startedAt;
  await sleep(afterwardsMs);
  return [elapsedMs / rounds, (cpuMs() - usedBefore) / rounds];
}
