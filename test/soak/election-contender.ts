// One process of the election soak. It reports the periods for which it has certainly led.
import { type Election, NacosClient } from '../../lib/client/index.js';

export interface Leadership {
  term: number;
  /** Taken after `isLeader` was first true, and before it was last true. So a pause cannot stretch the period. */
  from: number;
  to: number;
}

const { name, leaseMs, ...options } = JSON.parse(process.argv[2]!);
/** The same in all processes of a machine. */
const now = () => Number(process.hrtime.bigint()) / 1e6;

let client: NacosClient | undefined;
let election: Election | undefined;
let leadership: Leadership | undefined;

function report() {
  const to = now();
  const term = election?.term;
  if (term === undefined) return;
  leadership = { term, from: leadership?.term === term ? leadership.from : now(), to };
  process.send!(leadership);
}

async function restart() {
  await client?.close();
  client = await NacosClient.start({ ...options, logger: false });
  election = await client.elections.join(name, { leaseMs });
  election.leader$.subscribe(report);
}

let restarting = restart();
let isRestartWaiting = false;
process.on('message', () => {
  if (isRestartWaiting) return;
  isRestartWaiting = true;
  restarting = restarting.then(() => ((isRestartWaiting = false), restart()));
});
process.on('disconnect', () => process.exit());
setInterval(report, 50);
await restarting;
process.send!('ready');
