import { interleave, mapValues, medians, OURS, overBestPeer } from '../support/statistics.mjs';

const OVER_HTTP = "nacos-nest, transport: 'http'";
const CALLS = [
  { title: 'get 200 B', verb: 'get', bytes: 200 },
  { title: 'get 1 MB', verb: 'get', bytes: 1e6 },
  { title: 'publish 200 B', verb: 'publish', bytes: 200 },
  { title: 'publish 1 MB', verb: 'publish', bytes: 1e6 },
];

export const method =
  "5 samples of 150 ms, one call at a time, through `NacosClient`. A publish here first reads the document's type " +
  "and description, so that it can keep them. The peers' publish erases them.";
export const needsQuietMachine = true;

export async function run({ start, publisher, peers, report }) {
  const probes = {
    [OURS]: await start('requests', 'nacos-client'),
    [OVER_HTTP]: await start('requests', 'nacos-client', { transport: 'http' }),
  };
  for (const peer of peers) if (peer !== 'nestjs-nacos') probes[peer] = await start('requests', peer);
  const columns = [];
  for (const { verb, bytes } of CALLS) {
    const dataId = await publisher.publish(`${verb}-${bytes}.txt`, 'x'.repeat(bytes));
    const sample = (client) => probes[client].call('sample', verb, dataId, bytes);
    await interleave(Object.keys(probes), 2, sample);
    columns.push(medians(await interleave(Object.keys(probes), 5, sample)));
  }
  const titles = CALLS.map(({ title }) => title);
  const [times, cpuTimes] = [0, 1].map((at) => mapValues(probes, (_, name) => columns.map((each) => each[name][at])));
  report.table('requests: ms until getConfig or publishConfig answers', titles, times);
  report.table('requests: ms of CPU for the same', titles, cpuTimes);
  const likeWithLike = mapValues(times, ([getSmall, getLarge, publishSmall, publishLarge], client) =>
    peers.includes(client)
      ? [getSmall, getLarge, getSmall + publishSmall, getLarge + publishLarge]
      : [getSmall, getLarge, publishSmall, publishLarge],
  );
  CALLS.forEach(({ title, verb }, column) => {
    const theirs = verb === 'get' ? "the best peer's" : "the best peer's get and publish together";
    report.judge(`${title}: time over ${theirs}`, overBestPeer(likeWithLike, peers, column), { atMost: 1 });
  });
}
