import { setup } from '../support/setup.mjs';
import { repeatFor } from '../support/usage.mjs';

const SAMPLE_MS = 150;

const { openRequests } = await import(`../clients/${setup.client}.mjs`);
const { get, publish } = await openRequests();
let edits = 0;

const CALLS = {
  async get(dataId, bytes) {
    if ((await get(dataId)).length !== bytes) throw new Error('A read gave a wrong text.');
  },
  async publish(dataId, bytes) {
    if ((await publish(dataId, `${process.pid} ${edits++}`.padEnd(bytes, 'x'))) === false) throw new Error('Refused.');
  },
};

export const sample = (verb, dataId, bytes) => repeatFor(SAMPLE_MS, () => CALLS[verb](dataId, bytes));
