import { setup } from '../support/setup.mjs';
import { untilQuiet } from '../support/usage.mjs';

export { usage } from '../support/usage.mjs';

/** Asked for thousands at once, the official client times out in its own queue. */
const BATCH = 100;

const { openConfig } = await import(`../clients/${setup.client}.mjs`);
const watch = await openConfig();
let isReporting = false;

const firstContentOf = (dataId) => new Promise((resolve) => watch(dataId, resolve));

/** Watches `dataId` and the many others. From then on, it sends each edit of `dataId`, and when it heard of it. */
export async function start(dataId, { prefix, count }) {
  await new Promise((resolve) => {
    watch(dataId, (content) => {
      if (isReporting) process.send({ content, heardAt: process.hrtime.bigint() });
      resolve();
    });
  });
  for (let from = 0; from < count; from += BATCH) {
    const dataIds = Array.from({ length: Math.min(BATCH, count - from) }, (_, n) => prefix + (from + n));
    if (!(await Promise.all(dataIds.map(firstContentOf))).every(Boolean)) throw new Error('A document is missing.');
  }
  await untilQuiet();
  isReporting = true;
}
