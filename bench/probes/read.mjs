import { GCProfiler, getHeapStatistics } from 'node:v8';
import { z } from 'zod';
import { createApp, library } from '../clients/nacos-nest.mjs';
import { setup } from '../support/setup.mjs';

const READS = 10_000_000;

// As TypeScript compiles it: a class field, then the decorator.
class Holder {
  value;
}
library.NacosValue('a.b.c', { type: Number })(Holder.prototype, 'value');

const app = await createApp([setup.dataId], [Holder]);
const config = app.get(library.ConfigManager);
// The key, or the holder, comes from an array and every value is summed, so that no read can be hoisted or dropped.
const keys = ['a.b.c', 'a.b.d', 'a.b.e', 'a.b.f'];
const holders = keys.map(() => app.get(Holder));
const map = new Map(keys.map((key) => [key, config.get(key)]));
const prefixes = keys.map(() => 'a.b');
const schema = z.object({ c: z.number(), d: z.number() });

const LOOPS = {
  'Map.get'(sum) {
    for (let n = 0; n < READS; n++) sum += map.get(keys[n & 3]);
    return sum;
  },
  'config.get'(sum) {
    for (let n = 0; n < READS; n++) sum += config.get(keys[n & 3]);
    return sum;
  },
  'config.read'(sum) {
    for (let n = 0; n < READS; n++) sum += config.read(prefixes[n & 3], schema).c;
    return sum;
  },
  '@NacosValue'(sum) {
    for (let n = 0; n < READS; n++) sum += holders[n & 3].value;
    return sum;
  },
};

/** Nanoseconds and allocated bytes for one read. */
export function sample(name) {
  const profiler = new GCProfiler();
  profiler.start();
  const usedBefore = getHeapStatistics().used_heap_size;
  const startedAt = performance.now();
  const sum = LOOPS[name](0);
  const elapsedMs = performance.now() - startedAt;
  let bytes = getHeapStatistics().used_heap_size - usedBefore;
  for (const { beforeGC, afterGC } of profiler.stop().statistics) {
    bytes += beforeGC.heapStatistics.usedHeapSize - afterGC.heapStatistics.usedHeapSize;
  }
  if (sum !== READS * setup.value) throw new Error(`${name} gave a wrong value.`);
  // Measuring allocates a few kilobytes itself.
  return [(elapsedMs * 1e6) / READS, Math.round((100 * bytes) / READS) / 100];
}
