import { GCProfiler, getHeapStatistics } from 'node:v8';
import { ConfigModule, ConfigService, registerAs } from '@nestjs/config';
import { IsInt } from 'class-validator';
import { z } from 'zod';
import { library } from '../clients/nacos-nest.mjs';
import { createContext } from '../support/nest.mjs';
import { PASSWORD } from '../support/secrets.mjs';
import { setup } from '../support/setup.mjs';
import { cpuMs } from '../support/usage.mjs';

const SAMPLE_MS = 30;
const VALUE = 7;

// As TypeScript compiles them: a class field, then the decorator.
class Holder {
  value;
}
library.NacosValue('shop.a.count', { type: Number })(Holder.prototype, 'value');
class Branch {
  count;
}
IsInt()(Branch.prototype, 'count');
Reflect.defineMetadata('design:type', Number, Branch.prototype, 'count');

const schema = z.looseObject({ count: z.number() });
class Properties extends library.NacosProperties('shop.a', z.object({ count: z.number() })) {}
const namespace = registerAs('bound', () => ({ count: 0 }));
const resource = library.refreshable({ provide: 'resource', prefix: 'shop.a', create: ({ count }) => count });

const { serverAddr, username, password, dataId } = setup;
const options = { imports: [dataId], decrypt: library.jasypt({ password: PASSWORD }) };
const own = () => ({ shop: { a: { own: 1 }, b: { own: 1 }, c: { own: 1 }, d: { own: 1 } } });
const app = await createContext({
  imports: [
    library.NacosModule.forRoot({ serverAddr, username, password, config: options }),
    library.withNacosConfig(ConfigModule.forRoot({ ignoreEnvFile: true, load: [own, namespace] })),
  ],
  providers: [Holder, Properties, resource],
});
const config = app.get(library.ConfigManager);
const service = app.get(ConfigService);
const plainService = new ConfigService({ shop: config.get('shop') });

// Each input comes from an array and every value is summed, so that no read can be hoisted or dropped. The keys are
// interned, as the literals in an app's code are.
const keysOf = (suffix) => Object.keys(Object.fromEntries(['a', 'b', 'c', 'd'].map((at) => [`shop.${at}${suffix}`])));
const [prefixes, counts, flags, secrets] = ['', '.count', '.on', '.secret'].map(keysOf);
const fourOf = (token) => prefixes.map(() => app.get(token));
const map = new Map(counts.map((key) => [key, VALUE]));

/** For each read: its four inputs, and an expression of `input` that gives the value. */
const READS = {
  'Map.get': [counts, 'map.get(input)'],
  'config.get': [counts, 'config.get(input)'],
  'config.getOrThrow': [counts, 'config.getOrThrow(input)'],
  'config.getString': [counts, `config.getString(input).length * ${VALUE}`],
  'config.getNumber': [counts, 'config.getNumber(input)'],
  'config.getBoolean': [flags, `config.getBoolean(input) ? ${VALUE} : 0`],
  'config.getDuration': [counts, 'config.getDuration(input)'],
  'config.get of a subtree': [prefixes, 'config.get(input).count'],
  'config.get of an ENC value': [secrets, 'config.get(input).length'],
  'config.read with Zod': [prefixes, 'config.read(input, schema).count'],
  'config.read with a class': [prefixes, 'config.read(input, Branch).count'],
  '@NacosValue': [fourOf(Holder), 'input.value'],
  'A NacosProperties field': [fourOf(Properties), 'input.count'],
  'A registerAs field': [fourOf(namespace.KEY), 'input.count'],
  'refreshable().current': [fourOf('resource'), 'input.current'],
  'ConfigService.get': [counts, 'service.get(input)'],
  'ConfigService.get of a subtree': [prefixes, 'service.get(input).count'],
  'ConfigService.get, with no Nacos': [counts, 'plainService.get(input)'],
};

/** Each read gets a loop of its own, as it has in an app. In a shared one, V8 could inline none of them. */
function loopOf([inputs, expression]) {
  const scope = { inputs, map, config, service, plainService, schema, Branch };
  const loop = `(count) => {
    let sum = 0;
    for (let n = 0; n < count; n++) {
      const input = inputs[n & 3];
      sum += ${expression};
    }
    return sum;
  }`;
  // oxlint-disable-next-line typescript/no-implied-eval -- All of the code is in this file.
  return new Function(...Object.keys(scope), `return ${loop}`)(...Object.values(scope));
}

function time(loop, count) {
  const startedAt = cpuMs();
  if (loop(count) !== count * VALUE) throw new Error('A read gave a wrong value.');
  return cpuMs() - startedAt;
}

/** Warms the loop up, and finds how many reads fill a sample. */
function prepare(read) {
  const loop = loopOf(read);
  time(loop, 4);
  let count = 4;
  for (let round = 0; round < 3; round++) while (time(loop, count) < SAMPLE_MS) count *= 2;
  return { loop, count };
}

const prepared = new Map(Object.entries(READS).map(([name, read]) => [name, prepare(read)]));

export const names = () => [...prepared.keys()];

/** Nanoseconds and allocated bytes for one read. */
export function sample(name) {
  const { loop, count } = prepared.get(name);
  const profiler = new GCProfiler();
  profiler.start();
  const usedBefore = getHeapStatistics().used_heap_size;
  const elapsedMs = time(loop, count);
  let bytes = getHeapStatistics().used_heap_size - usedBefore;
  for (const { beforeGC, afterGC } of profiler.stop().statistics) {
    bytes += beforeGC.heapStatistics.usedHeapSize - afterGC.heapStatistics.usedHeapSize;
  }
  // Measuring allocates a few kilobytes itself.
  return [(elapsedMs * 1e6) / count, Math.round((10 * bytes) / count) / 10];
}
