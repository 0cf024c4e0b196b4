import { interleave, medians, OURS } from '../support/statistics.mjs';

const READS = ['config.get', '@NacosValue'];

export async function run({ start, publisher, report }) {
  const dataId = await publisher.publish('read.yaml', 'a: { b: { c: 7, d: 7, e: 7, f: 7 } }');
  const probe = await start('read', OURS, { dataId, value: 7 });
  const figures = medians(
    await interleave(['Map.get', ...READS, 'config.read'], 21, (name) => probe.call('sample', name)),
  );
  report.table('read: one config value', ['ns', 'bytes'], figures);
  report.judge('a repeated config.read over config.get', figures['config.read'][0] / figures['config.get'][0], {
    atMost: 5,
  });
  for (const name of READS) {
    report.judge(`${name} over Map.get`, figures[name][0] / figures['Map.get'][0], { atMost: 3 });
    report.judge(`${name}, bytes allocated`, figures[name][1], { atMost: 0 });
  }
}
