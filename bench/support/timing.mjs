import { cpuMs } from './usage.mjs';

const SAMPLE_MS = 40;
const CONCURRENT_CALLS = 16;

/** Nanoseconds of CPU for one turn of `loop(turns)`, which gives a sum of at least `turns`, so that none can be dropped. */
export async function nanosecondsEach(loop) {
  const before = cpuMs();
  let turns = 0;
  for (let batch = 1; cpuMs() - before < SAMPLE_MS; batch = Math.min(4 * batch, 100_000)) {
    if (!((await loop(batch)) >= batch)) throw new Error('A result is wrong.');
    turns += batch;
  }
  return ((cpuMs() - before) * 1e6) / turns;
}

/** Microseconds of CPU for one `call`, which gives whether its reply is right. */
export async function microsecondsEach(call, calls) {
  const before = cpuMs();
  let left = calls;
  const caller = async () => {
    while (left-- > 0) if (!(await call())) throw new Error('The reply is wrong.');
  };
  await Promise.all(Array.from({ length: CONCURRENT_CALLS }, caller));
  return (1000 * (cpuMs() - before)) / calls;
}
