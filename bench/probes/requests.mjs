import { setup } from '../support/setup.mjs';
import { repeatFor } from '../support/usage.mjs';

const SAMPLE_MS = 400;
/** For work that a client puts off, such as saving a copy. */
const AFTERWARDS_MS = 100;

const { openRequests } = await import(`../clients/${setup.client}.mjs`);
const client = await openRequests();
let edits = 0;

async function call(verb, dataId, bytes) {
  if (verb === 'get') {
    if ((await client.get(dataId)).length !== bytes) throw new Error('A read gave a wrong text.');
  } else if ((await client[verb](dataId, `${process.pid} ${edits++}`.padEnd(bytes, 'x'))) === false) {
    throw new Error('A publish was refused.');
  }
}

export function sample(verb, dataId, bytes) {
  return client[verb] ? repeatFor(SAMPLE_MS, () => call(verb, dataId, bytes), AFTERWARDS_MS) : [NaN, NaN];
}
