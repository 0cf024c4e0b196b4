import { interleave, medians, OURS } from '../support/statistics.mjs';

export const method =
  '5 samples of 100 ms, on the embedded server, because r-nacos has none of these. No peer has them either. The ' +
  'floor of a lock is a read and two publishes, that of a pattern is a listing of the same names, and that of a ' +
  'lookup is `await selectOneHealthyInstance`.';

export async function run({ start, report }) {
  const serverAddr = await (await start('embedded', 'server')).call('address');
  const probe = await start('coordination', OURS, { serverAddr, username: undefined, password: undefined });
  const figures = {};
  for (const name of await probe.call('names')) {
    const sample = (side) => probe.call('sample', name, side);
    await interleave(['ours', 'floor'], 2, sample);
    const { ours, floor } = medians(await interleave(['ours', 'floor'], 5, sample));
    figures[name] = [ours[0] * 1000, floor[0] * 1000, ours[0] / floor[0]];
  }
  report.table('coordination: locks, name patterns and MCP lookups, µs', ['time', 'floor', 'ratio'], figures);
}
