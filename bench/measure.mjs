// Runs the rows of the plan that run.mjs gives it. Each row has processes of its own, and an r-nacos if no server is given.
import { Processes } from './support/processes.mjs';
import { Publisher } from './support/publisher.mjs';
import { Report } from './support/report.mjs';
import { Rest } from './support/rest.mjs';
import { writeResults } from './support/results-page.mjs';
import { reachGivenServer, startRnacos } from './support/server.mjs';

const ROW_TIMEOUT_MS = 20 * 60_000;

const plan = JSON.parse(process.argv[2]);
const given = plan.given && (await reachGivenServer(plan));
const report = new Report(plan.rows, given?.name ?? plan.rnacos.name);
const rows = new Map();
for (const name of plan.rows) {
  // A row that cannot even be loaded fails in its turn, as any other does.
  rows.set(name, await import(`./rows/${name}.mjs`).catch((error) => ({ run: () => Promise.reject(error) })));
}

let isInterrupted = false;
const interrupted = new Promise((resolve) => {
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, resolve);
}).then(() => (isInterrupted = true));
// A row that has failed may leave calls behind, which fail when its processes stop.
process.on('unhandledRejection', (error) => console.error(`Left over from a row: ${error?.message}`));

function peersFor({ username }) {
  if (!plan.withPeers) return [];
  // nestjs-nacos cannot log in.
  return username ? ['official', 'rust'] : ['official', 'rust', 'nestjs-nacos'];
}

async function withinLimits(work, timeoutMs = ROW_TIMEOUT_MS) {
  let timer;
  const late = new Promise((resolve) => (timer = setTimeout(resolve, timeoutMs, 'It took too long.')));
  const why = await Promise.race([work.then(() => undefined), late, interrupted.then(() => 'Interrupted.')]).finally(
    () => clearTimeout(timer),
  );
  if (why) throw new Error(why);
}

/** It never throws, so that a row which fails costs no other row. If a peer fails, the row runs again without it. */
async function measure(name, extras, peerFailures = []) {
  if (isInterrupted) return;
  const row = rows.get(name);
  const section = report.startRow(name, row.method);
  for (const { message } of peerFailures) section.note(`A peer is left out: ${message}`);
  const hasFailed = (peer) => peerFailures.some(({ client }) => client === peer);
  const peers = peersFor(given?.connection ?? {}).filter((peer) => !hasFailed(peer));
  const processes = new Processes(plan);
  let server;
  let publisher;
  let peerFailure;
  try {
    server = given || (await startRnacos(plan));
    const { connection, version } = server;
    publisher = await Publisher.open(plan.entry, connection);
    const start = (probe, client, options) => processes.start(probe, client, { ...connection, ...options });
    // r-nacos, and an official server before this major version, lack what some rows need.
    const connectionFor = async (major) =>
      parseInt(version) >= major ? connection : (await start('embedded-server', 'server')).call('connection');
    const { entry, scratch } = plan;
    const bench = { start, publisher, peers, report: section, connection, connectionFor, entry, scratch, ...extras };
    await withinLimits(row.run(bench), row.timeoutMs);
  } catch (error) {
    if (peers.includes(error.client)) peerFailure = error;
    else section.fail(error);
  }
  await processes.close();
  if (given) await publisher?.removeDocuments().catch(console.error);
  await publisher?.close().catch(console.error);
  if (!given) await server?.stop();
  section.end();
  if (peerFailure) await measure(name, extras, [...peerFailures, peerFailure]);
}

const namesOf = (isWanted) => [...rows].filter(([, row]) => isWanted(row)).map(([name]) => name);

// Idle processes must rest for minutes, and then use about 1% of a core. Only small delays can show that.
for (const name of namesOf((row) => row.needsQuietMachine)) await measure(name);
const rest = new Rest();
const resting = [];
for (const name of namesOf((row) => row.rests)) {
  const { hasBegun, measureIdle } = rest.join();
  resting.push(measure(name, { measureIdle }));
  await Promise.race([hasBegun, resting.at(-1)]);
}
for (const name of namesOf((row) => !row.needsQuietMachine && !row.rests)) await measure(name);
rest.end();
await Promise.all(resting);
report.finish();
if (plan.write && !isInterrupted) await writeResults(report);
await given?.stop();
// A row that was cut short is still waiting for its processes.
process.exit(report.hasFailures || isInterrupted ? 1 : 0);
