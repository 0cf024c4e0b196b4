// Starts the server, and runs the rows of the plan that run.mjs gives it.
import { cpus, loadavg, totalmem, type } from 'node:os';
import { Processes } from './support/processes.mjs';
import { Publisher } from './support/publisher.mjs';
import { Report } from './support/report.mjs';
import { reachGivenServer, startRnacos } from './support/server.mjs';

const plan = JSON.parse(process.argv[2]);
const processes = new Processes(plan);
const report = new Report();
const interrupted = new Promise((_, reject) => {
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => reject(new Error('Interrupted.')));
});

function peersFor({ username }) {
  if (!plan.withPeers) return [];
  if (!username) return ['official', 'rust', 'nestjs-nacos'];
  console.log('Skipping nestjs-nacos: it cannot log in.');
  return ['official', 'rust'];
}

let server;
let publisher;

async function measure() {
  server = plan.given ? await reachGivenServer(plan) : await startRnacos(plan);
  publisher = await Publisher.open(plan.entry, server.connection);
  const peers = peersFor(server.connection);
  const start = (probe, client, options) => processes.start(probe, client, { ...server.connection, ...options });
  console.log(`Server:  ${server.name}`);
  console.log(`Machine: ${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${type()}`);
  console.log(`Node:    ${process.version}, load average ${loadavg()[0].toFixed(2)}`);
  for (const row of plan.rows) {
    const { run } = await import(`./rows/${row}.mjs`);
    await run({ start, publisher, peers, report });
    await processes.stopAll();
  }
  report.finish();
}

try {
  await Promise.race([measure(), interrupted]);
} catch (error) {
  console.error(error);
  process.exitCode = 1;
}
await processes.stopAll();
if (plan.given) await publisher?.removeDocuments();
await publisher?.close();
await server?.stop();
// After an interruption, the row is still waiting for its processes.
process.exit();
