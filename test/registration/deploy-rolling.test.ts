import { expect, it } from '@jest/globals';
import { NacosHttpService } from '../../lib/index.js';
import { startApp } from '../support/app.js';
import { startChild } from '../support/child.js';
import { eventually } from '../support/wait.js';
import { chooseServer, startLoad, uniqueService, usesGivenServer } from './deploy-helpers.js';
import { PLATFORMS } from './helpers.js';

// Shorter than the slow calls, so that both parts of the drain are needed. A given server meets the default.
const drainMs = usesGivenServer ? undefined : 1500;

async function deploy(platform: string, server: object) {
  const service = uniqueService();
  const options = { ...server, naming: { register: { serviceName: service }, drainMs } };
  const env = { STOCK: JSON.stringify({ platform, wait: true, options }) };
  const stocks = Array.from({ length: 6 }, () => startChild('test/apps/calls-stock.ts', { env }));
  const [old, fresh] = [stocks.slice(0, 3), stocks.slice(3)];
  const start = (stock: (typeof stocks)[0]) => (stock.process.stdin.write('\n'), stock.printed(/registered/));
  const { app, naming } = await startApp(server);
  const http = app.get(NacosHttpService);
  const call = (index: number) => ({ url: `http://${service}/work`, params: { ms: index % 11 === 0 ? 2000 : 0 } });
  await Promise.all([...old.map(start), ...fresh.map((stock) => stock.printed(/ off/))]);
  await eventually(async () => (await naming.getAllInstances(service)).length === 3);

  const mixed = startLoad(http, 200, (index) => ({
    ...call(index),
    ...(index % 2 === 0 ? { method: 'POST', data: { index } } : { method: 'GET' }),
    nacos: { retries: 0 },
  }));
  for (const [index, stock] of old.entries()) {
    await start(fresh[index]);
    await eventually(() => [stock, fresh[index]].every(({ process }) => mixed.servedBy.has(process.pid!)));
    stock.process.kill('SIGTERM');
    expect(await stock.exited).toEqual({ code: null, signal: 'SIGTERM' });
    expect(stock.output).toMatch(/^(\d+ \w+\n)+$/);
  }

  await mixed.stop();
  const gets = startLoad(http, 200, (index) => ({ ...call(index), method: 'GET' }));
  for (const [index, stock] of fresh.slice(0, 2).entries()) {
    const sentBefore = gets.sent;
    await eventually(() => gets.sent > sentBefore + 100);
    stock.process.kill('SIGKILL');
    await eventually(async () => (await naming.getAllInstances(service, { subscribe: true })).length === 2 - index);
  }
  await gets.stop();
  if (usesGivenServer) console.info(`${platform}: ${mixed.sent} calls under SIGTERM, ${gets.sent} under SIGKILL`);
  return { platform, underSigterm: mixed.failures, underSigkill: gets.failures };
}

it('drops no call while three instances are replaced, and no GET when they are killed', async () => {
  const server = await chooseServer();
  const results = await Promise.all(PLATFORMS.map((platform) => deploy(platform, server)));
  expect(results).toEqual(PLATFORMS.map((platform) => ({ platform, underSigterm: [], underSigkill: [] })));
}, 180_000);
