import { interleave, medians, OURS } from '../support/statistics.mjs';

export const method =
  '5 samples of 200 ms by the clock. No peer has these calls. The floor of a lock is two publishes, that of a ' +
  'pattern is a listing of the same names, and that of a lookup is `await selectOneHealthyInstance`. Locks need Nacos 2, ' +
  'and the others Nacos 3. On an older server, and on r-nacos, they run against the embedded server.';

const FEATURES = {
  locks: { major: 2, atMost: 1.5 },
  patterns: { major: 3, atMost: 1.5 },
  mcp: { major: 3, atMost: 10 },
};

export async function run({ start, connectionFor, publisher, connection, report }) {
  const figures = {};
  const targets = {};
  for (const [feature, { major, atMost }] of Object.entries(FEATURES)) {
    const server = await connectionFor(major);
    const namespace = server === connection ? await publisher.namespace() : undefined;
    const probe = await start('coordination', OURS, { ...server, namespace });
    for (const name of await probe.call('prepare', feature)) {
      const sample = (side) => probe.call('sample', name, side);
      await interleave(['ours', 'floor'], 2, sample);
      const { ours, floor } = medians(await interleave(['ours', 'floor'], 5, sample));
      figures[name] = [ours[0] * 1000, floor[0] * 1000];
      targets[name] = atMost;
    }
    await probe.stop();
  }
  report.table('coordination: locks, name patterns and MCP lookups, µs', ['time', 'floor'], figures);
  for (const [name, [ours, floor]] of Object.entries(figures)) {
    report.judge(`${name}, over its floor`, ours / floor, { atMost: targets[name] });
  }
}
