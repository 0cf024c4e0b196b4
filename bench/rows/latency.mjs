import { setTimeout as sleep } from 'node:timers/promises';
import { interleave, mapValues, OURS, overBestPeer, percentile } from '../support/statistics.mjs';

const BURSTS = 6;
const EDITS_IN_BURST = 50;
const LONE_EDITS = 150;
/** Long enough for a long poll of 5,000 documents to be back in place. */
const REST_MS = 40;
/** The official server hands out edits at this pace. Rests of one length would lock onto it, and give false winners. */
const SERVER_TICK_MS = 100;
const GIVE_UP_MS = 3000;

export const method =
  'From before the publish until the listener runs, for documents of 200 bytes. 300 edits come in bursts of 50, ' +
  'each sent when the last was heard, and 150 lone edits have a random rest of 40 to 140 ms after each.';
export const needsQuietMachine = true;

export async function run(bench) {
  await measure(bench, 1, 1);
  await measure(bench, 5000, 3);
}

async function measure({ start, publisher, peers, report }, count, atLeast) {
  const clients = [OURS, ...peers];
  const others = await publisher.manyDocuments(count - 1);
  const probes = {};
  for (const client of clients) {
    probes[client] = await start('watch', client);
    await probes[client].call('start', await publisher.publish(`${client}-${count}`, 'first'), others);
  }

  let edits = 0;
  // Now and then the Rust binding stops hearing for good, and waiting out each edit would take most of an hour.
  const deaf = new Set();
  /** From before the publish is sent until the listener runs. Both processes read the system's monotonic clock. */
  async function edit(client) {
    if (deaf.has(client)) return { heardMs: GIVE_UP_MS, confirmedMs: NaN };
    const content = `edit=${edits++}\npadding=`.padEnd(200, 'x');
    const hearing = probes[client].next(GIVE_UP_MS, (heard) => heard.content === content);
    const sentAt = process.hrtime.bigint();
    const confirming = publisher.write(`${client}-${count}`, content).then(() => process.hrtime.bigint());
    const [heard, confirmedAt] = await Promise.all([hearing, confirming]);
    const confirmedMs = Number(confirmedAt - sentAt) / 1e6;
    if (heard) return { heardMs: Number(heard.heardAt - sentAt) / 1e6, confirmedMs };
    deaf.add(client);
    report.note(
      `With ${count} watched, the ${client} client did not hear of an edit. That and its later ones count as ${GIVE_UP_MS} ms.`,
    );
    return { heardMs: GIVE_UP_MS, confirmedMs };
  }
  async function burst(client, length) {
    const times = [];
    while (times.length < length) times.push(await edit(client));
    await sleep(REST_MS + Math.random() * SERVER_TICK_MS);
    return times;
  }

  await interleave(clients, 1, (client) => burst(client, EDITS_IN_BURST));
  const inBursts = await interleave(clients, BURSTS, (client) => burst(client, EDITS_IN_BURST));
  const alone = await interleave(clients, LONE_EDITS, (client) => burst(client, 1));
  for (const probe of Object.values(probes)) await probe.stop();

  const spreadOf = (client, figureOf) =>
    [inBursts, alone].flatMap((bursts) => {
      const times = bursts[client].flat().map(figureOf);
      return [percentile(times, 50), percentile(times, 99)];
    });
  const figures = mapValues(probes, (_, client) => spreadOf(client, ({ heardMs }) => heardMs));
  figures['The publish call alone'] = spreadOf(OURS, ({ confirmedMs }) => confirmedMs);
  figures["nacos-nest, after the publisher's reply"] = spreadOf(OURS, (times) => times.heardMs - times.confirmedMs);
  const columns = ['burst p50', 'burst p99', 'lone p50', 'lone p99'];
  report.table(`latency: publish to watcher with ${count} watched, ms`, columns, figures);
  for (const [column, name] of columns.entries()) {
    const ratio = 1 / overBestPeer(figures, peers, column);
    report.judge(`times as fast as the best peer with ${count} watched, ${name}`, ratio, { atLeast });
  }
}
