import { interleave, medians, OURS } from '../support/statistics.mjs';

const [BY_HAND, DECORATED] = ['A request, 10 values read by hand', 'A request, 10 @NacosValues'];
const [PLAIN, BRIDGED] = ['A 1 MB subtree, plain ConfigService', 'A 1 MB subtree, withNacosConfig'];

const keys = (count, prefix, value) => Object.fromEntries(Array.from({ length: count }, (_, n) => [prefix + n, value]));

export const method = '15 samples of 2,000 requests or 200,000 reads, by CPU time.';

export async function run({ start, publisher, report }) {
  const content = JSON.stringify({ a: keys(10, 'v', 7), large: keys(10_000, 'key', 'x'.repeat(88)) });
  const probe = await start('inject', OURS, { dataId: await publisher.publish('inject.json', content) });
  const names = [BY_HAND, DECORATED, PLAIN, BRIDGED];
  const figures = medians(await interleave(names, 15, (name) => probe.call('sample', name)));
  report.table('inject: config in providers', ['µs'], figures);
  report.judge('10 @NacosValues over reading by hand', figures[DECORATED][0] / figures[BY_HAND][0], { atMost: 2 });
  report.judge('withNacosConfig over plain ConfigService', figures[BRIDGED][0] / figures[PLAIN][0], { atMost: 10 });
}
