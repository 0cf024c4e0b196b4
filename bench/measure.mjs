// Runs the rows of the plan that run.mjs gives it. Each row has a server and processes of its own.
import { Processes } from './support/processes.mjs';
import { Publisher } from './support/publisher.mjs';
import { Report } from './support/report.mjs';
import { writeResults } from './support/results-page.mjs';
import { reachGivenServer, startRnacos } from './support/server.mjs';

const ROW_TIMEOUT_MS = 6 * 60_000;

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

const pending = new Set(plan.rows);

/** It never throws, so that a row which fails costs no other row. */
async function measure(name) {
  if (isInterrupted || !pending.delete(name)) return;
  const row = rows.get(name);
  const section = report.startRow(name, row.method);
  const processes = new Processes(plan);
  let server;
  let publisher;
  try {
    server = given || (await startRnacos(plan));
    const { connection } = server;
    publisher = await Publisher.open(plan.entry, connection);
    const start = (probe, client, options) => processes.start(probe, client, { ...connection, ...options });
    const { entry, scratch } = plan;
    const bench = { start, publisher, peers: peersFor(connection), report: section, connection, entry, scratch };
    await withinLimits(row.run({ ...bench, measureOtherRows }), row.timeoutMs);
  } catch (error) {
    section.fail(error);
  }
  await processes.close();
  if (given) await publisher?.removeDocuments().catch(console.error);
  await publisher?.close().catch(console.error);
  if (!given) await server?.stop();
  section.end();
}

async function measureOtherRows() {
  for (const name of pending) await measure(name);
}

// The idle row must rest for minutes, and its processes then use about 1% of a core. Only small delays can show that.
for (const [name, { needsQuietMachine }] of rows) if (needsQuietMachine) await measure(name);
await measure('idle');
await measureOtherRows();
report.finish();
if (plan.write && !isInterrupted) await writeResults(report);
await given?.stop();
// A row that was cut short is still waiting for its processes.
process.exit(report.hasFailures || isInterrupted ? 1 : 0);
