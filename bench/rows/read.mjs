import { encrypted } from '../support/secrets.mjs';
import { interleave, mapValues, medians, OURS } from '../support/statistics.mjs';

const SAMPLES = 9;
const OVER_GET = [
  'config.getOrThrow',
  'config.getString',
  'config.getNumber',
  'config.getBoolean',
  'config.getDuration',
  'config.get of a subtree',
  'config.get of an ENC value',
  'config.read with Zod',
  'config.read with a class',
  'A NacosProperties field',
  'A registerAs field',
  'refreshable().current',
];

/** Four equal branches to read from, each with `extraKeys` more keys of 100 bytes. */
function documentWith(extraKeys) {
  const extra = Array.from({ length: extraKeys }, (_, n) => [`key${n}`, 'x'.repeat(88)]);
  const branch = () => ({ count: 7, on: true, secret: encrypted('1234567'), ...Object.fromEntries(extra) });
  return JSON.stringify({ shop: { a: branch(), b: branch(), c: branch(), d: branch() }, bound: { count: 7 } });
}

export const method =
  '9 samples of about 30 ms of CPU time. Every result is summed and checked. The last column is what one read ' +
  'allocates, and a ratio is the worse of the two sizes.';

export async function run({ start, publisher, report }) {
  const sizes = [];
  for (const extraKeys of [0, 10_000]) {
    const dataId = await publisher.publish(`read-${extraKeys}.json`, documentWith(extraKeys));
    const probe = await start('read', OURS, { dataId });
    sizes.push(medians(await interleave(await probe.call('names'), SAMPLES, (name) => probe.call('sample', name))));
    await probe.stop();
  }
  const [small, large] = sizes;
  const figures = mapValues(small, ([ns, bytes], name) => [ns, large[name][0], Math.max(bytes, large[name][1])]);
  report.table('read: one repeated read, in ns, by the size of its subtree', ['3 keys', '1 MB', 'bytes'], figures);

  const over = (name, floor) => Math.max(...sizes.map((size) => size[name][0] / size[floor][0]));
  for (const name of ['config.get', '@NacosValue']) {
    report.judge(`${name} over Map.get`, over(name, 'Map.get'), { atMost: 3 });
    report.judge(`${name}, bytes allocated`, figures[name][2], { atMost: 0 });
  }
  for (const name of OVER_GET) report.judge(`${name} over config.get`, over(name, 'config.get'), { atMost: 5 });
  const bridged = over('ConfigService.get', 'ConfigService.get, with no Nacos');
  report.judge('ConfigService.get over the same with no Nacos', bridged, { atMost: 1.5 });
  const subtree = over('ConfigService.get of a subtree', 'ConfigService.get');
  report.judge('ConfigService.get of a subtree over that of one value', subtree, { atMost: 5 });
}
