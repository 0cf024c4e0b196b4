import { setup } from '../support/setup.mjs';

const SAMPLE_MS = 200;

const { openNaming } = await import(`../clients/${setup.client}.mjs`);
const pick = await (await openNaming())(setup.service);
const first = pick();
await first;

function sumPorts(count) {
  let sum = 0;
  for (let n = 0; n < count; n++) sum += pick().port;
  return sum;
}

async function sumPromisedPorts(count) {
  let sum = 0;
  for (let n = 0; n < count; n++) sum += (await pick()).port;
  return sum;
}

/** Nanoseconds for one pick. The ports are summed and checked, so that no pick can be dropped. */
export async function sample() {
  const loop = first instanceof Promise ? sumPromisedPorts : sumPorts;
  const startedAt = performance.now();
  let picks = 0;
  for (let batch = 1; performance.now() - startedAt < SAMPLE_MS; batch = Math.min(2 * batch, 100_000)) {
    if (!((await loop(batch)) >= batch)) throw new Error('A pick gave no instance.');
    picks += batch;
  }
  return [((performance.now() - startedAt) * 1e6) / picks];
}
