import { interleave, medians, OURS } from '../support/statistics.mjs';
import { yamlOf } from '../support/yaml.mjs';

export const method =
  '3 or 5 fresh processes. The time ends at the last first value, and snapshots are written after that. Memory is ' +
  'taken after a full collection.';

export async function run({ start, publisher, report }) {
  async function compare(job, rounds, tiny, inputs) {
    const megabytes = {};
    const samples = await interleave(Object.keys(inputs), rounds, async (size) => {
      const probe = await start('scale', OURS);
      const ms = await probe.call('time', job, tiny, inputs[size]);
      // For documents only once: it hardly varies, and has to wait until every snapshot is on disk.
      if (job !== 'documents' || !megabytes[size]) megabytes[size] = await probe.call('megabytesKept');
      await probe.stop();
      return [ms, megabytes[size]];
    });
    const figures = medians(samples);
    const [small, large] = Object.values(figures);
    report.table(`scale: ten times the input, for ${job}`, ['ms', 'MB kept'], figures);
    report.judge(`${job}: time, large over small`, large[0] / small[0], { atMost: 12 });
    report.judge(`${job}: memory, large over small`, large[1] / small[1], { atMost: 12 });
  }

  const tinyDocument = { prefix: (await publisher.publish('tiny-0', 'tiny')).slice(0, -1), count: 1 };
  await compare('documents', 3, tinyDocument, {
    '5,000 watched': await publisher.manyDocuments(5000),
    '50,000 watched': await publisher.manyDocuments(50_000),
  });
  await compare('instances', 5, await publisher.service(10), {
    '1,000 instances': await publisher.service(1000),
    '10,000 instances': await publisher.service(10_000),
  });
  const yaml = (bytes) => publisher.publish(`${bytes}.yaml`, yamlOf(bytes));
  await compare('yaml', 5, await yaml(1), { '100 kB of YAML': await yaml(1e5), '1 MB of YAML': await yaml(1e6) });
}
