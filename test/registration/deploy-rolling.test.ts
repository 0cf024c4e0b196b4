import { expect, it } from '@jest/globals';
import { setTimeout as delay } from 'node:timers/promises';
import { startApp } from '../support/app.js';
import { startChild } from '../support/child.js';
import { eventually } from '../support/wait.js';
import { chooseServer, startCallerProcess, together, uniqueService, usesGivenServer } from './deploy-helpers.js';

const PLATFORMS = ['express', 'fastify'];

// Shorter than the slowest calls, so that both parts of the drain are needed. A given server meets the default.
const drainMs = usesGivenServer ? undefined : 3000;
// An odd number, so that each goes out as a POST and as a GET.
const CALL_MS = [2000, 0, 0, 0, 0, 3500, 0, 0, 0, 0, 0];

async function deploy(platform: string, server: object) {
  const service = uniqueService();
  const options = { ...server, naming: { register: { serviceName: service }, drainMs } };
  const env = { STOCK: JSON.stringify({ platform, wait: true, options }) };
  const stocks = Array.from({ length: 6 }, () => startChild('test/apps/calls-stock.ts', { env }));
  const [old, fresh] = [stocks.slice(0, 3), stocks.slice(3)];
  const start = (stock: (typeof stocks)[0]) => (stock.process.stdin.write('\n'), stock.printed(/registered/));
  const caller = startCallerProcess(server);
  const { naming } = await startApp(server);
  const listed = (count: number) => eventually(async () => (await naming.getAllInstances(service)).length === count);
  const calls = [...CALL_MS, ...CALL_MS].map((ms) => ({ url: `http://${service}/work?ms=${ms}` }));
  await eventually(() => stocks.every(({ output }) => output), 120_000);
  await Promise.all(old.map(start));
  await listed(3);

  const methods = [{ method: 'POST', data: { sku: 'a1' } }, { method: 'GET' }];
  caller.start(
    200,
    calls.map((call, index) => ({ ...call, ...methods[index % 2], nacos: { retries: 0 } })),
  );
  // A cold caller on a busy machine can take longer than the shortened drain to read a push.
  await caller.warmedUp();
  for (const [index, stock] of old.entries()) {
    await start(fresh[index]);
    for (const { process } of [stock, fresh[index]]) await caller.servedBy(process.pid);
    stock.process.kill('SIGTERM');
    expect(await stock.exited).toEqual({ code: null, signal: 'SIGTERM' });
    expect(stock.output).toMatch(/^(\d+ \w+\n)+$/);
  }
  const sigterm = await caller.stop();

  caller.start(
    200,
    calls.map((call) => ({ ...call, method: 'GET' })),
  );
  for (const [index, stock] of fresh.slice(0, 2).entries()) {
    await caller.servedBy(stock.process.pid);
    // Lets slow calls pile up on it.
    await delay(usesGivenServer ? 3000 : 400);
    stock.process.kill('SIGKILL');
    await listed(2 - index);
  }
  if (usesGivenServer) await delay(2000);
  const sigkill = await caller.stop();
  if (usesGivenServer) console.info(JSON.stringify({ platform, sigterm, sigkill }));
  return { platform, underSigterm: sigterm.failures, underSigkill: sigkill.failures };
}

it('drops no call while three instances are replaced, and no GET when they are killed', async () => {
  const server = await chooseServer();
  const results = await together(PLATFORMS.map((platform) => deploy(platform, server)));
  expect(results).toEqual(PLATFORMS.map((platform) => ({ platform, underSigterm: [], underSigkill: [] })));
}, 240_000);
