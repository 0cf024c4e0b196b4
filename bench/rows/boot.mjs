import { interleave, mapValues, medians, OURS, overBestPeer } from '../support/statistics.mjs';
import { yamlOf } from '../support/yaml.mjs';

const STARTS = 21;
const WITH_LOGIN = 'nacos-nest, with a login';
const WITHOUT_NEST = 'NacosClient, with no Nest';
const PEER_WITHOUT_NEST = 'nacos, with no Nest';

export const method =
  '21 starts of each, with five YAML documents of 1 kB. This package parses, merges, saves and watches them. The ' +
  'peers only fetch their text. The login is with a made-up account, which r-nacos accepts and the official server refuses.';
export const needsQuietMachine = true;

export async function run({ start, publisher, peers, report, connection }) {
  const dataIds = [];
  for (let n = 0; n < 5; n++) {
    dataIds.push(await publisher.publish(`boot-${n}.yaml`, `document${n}: loaded\n${yamlOf(1000, `part${n}-`)}`));
  }
  const cases = {
    'An empty Nest app': ['empty'],
    [OURS]: [OURS],
    // On a server with auth on, each start has a login.
    ...(!connection.username && { [WITH_LOGIN]: [OURS, { username: 'bench', password: 'bench' }] }),
    ...(peers.includes('nestjs-nacos') && { 'nestjs-nacos': ['nestjs-nacos'] }),
    [WITHOUT_NEST]: ['nacos-client'],
    ...(peers.includes('official') && { [PEER_WITHOUT_NEST]: ['official'] }),
  };
  const samples = await interleave(Object.keys(cases), STARTS, async (name) => {
    const [client, login] = cases[name];
    const probe = await start('boot', client, { dataIds, ...login });
    return probe.call('result').finally(() => probe.stop());
  });
  const totals = medians(samples);
  const [emptyMs, emptyCpu] = totals['An empty Nest app'];
  const figures = mapValues(totals, ([ms, cpu], name) =>
    name.endsWith('no Nest') ? [ms, cpu, NaN, NaN] : [ms, cpu, ms - emptyMs, cpu - emptyCpu],
  );
  const columns = ['total', 'CPU', 'added', 'CPU added'];
  report.table('boot: from the start of the process until it has 5 documents, ms', columns, figures);
  report.judge('time added over what nestjs-nacos adds', overBestPeer(figures, ['nestjs-nacos'], 2), { atMost: 0.7 });
  const withoutNest = figures[WITHOUT_NEST][0] / (figures[PEER_WITHOUT_NEST]?.[0] ?? NaN);
  report.judge('with no Nest, total time over that of nacos', withoutNest, { atMost: 1 });
  const withLogin = (figures[WITH_LOGIN]?.[1] ?? NaN) / figures[OURS][1];
  report.judge('CPU of a start with a login, over one without', withLogin, { atMost: 1.1 });
}
