import { setup } from '../support/setup.mjs';
import { cpuMs, untilQuiet } from '../support/usage.mjs';

const { openConfig } = await import(`../clients/${setup.client}.mjs`);
const watch = await openConfig();
let isReporting = false;

/** Watches `dataId` and the many others. From then on, it sends each edit of `dataId`, and when it heard of it. */
export async function start(dataId, { prefix, count }) {
  await new Promise((resolve) => {
    let awaited = count + 1;
    const onContent = (content) => content && --awaited === 0 && resolve();
    watch(dataId, (content) => {
      if (isReporting) process.send({ value: { content, heardAt: process.hrtime.bigint() } });
      else onContent(content);
    });
    for (let n = 0; n < count; n++) watch(prefix + n, onContent);
  });
  await untilQuiet();
  isReporting = true;
}

export function usage() {
  return { cpuMs: cpuMs(), rss: process.memoryUsage.rss(), atMs: performance.now() };
}
