import { expect, it } from '@jest/globals';
import { readdirSync } from 'node:fs';
import { startApp, TRANSPORTS } from '../support/app.js';
import { startChild } from '../support/child.js';
import { tempDir } from '../support/cleanup.js';
import { collect, eventually } from '../support/wait.js';
import { chooseServer, startCallerProcess, together, uniqueService } from './deploy-helpers.js';

async function replaceWorkers(transport: string, server: object) {
  const service = uniqueService();
  const options = { ...server, transport, naming: { register: { serviceName: service }, drainMs: 700 } };
  const TMPDIR = tempDir();
  const primary = startChild('test/apps/calls-cluster.ts', { env: { STOCK: JSON.stringify({ options }), TMPDIR } });
  const registered = () => [...primary.output.matchAll(/(\d+) registered/g)].map(([, pid]) => Number(pid));
  const stop = (pid: number, signal: string) => (
    process.kill(pid, signal),
    primary.printed(new RegExp(`${pid} exited`))
  );
  const caller = startCallerProcess(server);
  const { naming } = await startApp(server);
  const listed = async () => (await naming.getAllInstances(service)).length;

  primary.process.stdin.write('\n\n\n');
  await eventually(() => registered().length === 3, 90_000);
  await eventually(async () => (await listed()) === 1);
  const lists = collect(naming.watch(service));
  // The last to register goes first: on r-nacos, it owns the instance.
  const [first, second, third] = registered();

  const post = { method: 'POST', url: `http://${service}/work`, params: { ms: 30 }, nacos: { retries: 0 } };
  caller.start(100, [post]);
  await caller.servedBy(third);
  await stop(third, 'SIGTERM');
  expect((await caller.stop()).failures).toEqual([]);
  expect(await listed()).toBe(1);
  expect(lists.values.map(({ length }) => length)).toEqual([1]);

  await stop(second, 'SIGKILL');
  await eventually(() => !readdirSync(TMPDIR, { recursive: true }).join().includes(`${second}.in`));
  await eventually(async () => (await listed()) === 1, 3000);

  await stop(first, 'SIGTERM');
  // Sooner than a server gives up on missing beats.
  await eventually(async () => (await listed()) === 0, 5000);
  expect(primary.output).toMatch(/^(\d+ \w+\n)+$/);
  return { filesLeft: readdirSync(TMPDIR) };
}

it('keeps the address that cluster workers share listed until the last of them goes', async () => {
  const server = await chooseServer();
  const results = await together(TRANSPORTS.map((transport) => replaceWorkers(transport, server)));
  expect(results).toEqual([{ filesLeft: [] }, { filesLeft: [] }]);
}, 180_000);
