import { expect, it } from '@jest/globals';
import { chooseServer, uniqueService, usesGivenServer } from '../registration/deploy-helpers.js';
import { startChild } from '../support/child.js';
import { eventually } from '../support/wait.js';
import { startSpring } from './spring.js';

/** Each replacement lasts until Spring's cache of 35 s expires. */
const INSTANCES = usesGivenServer ? 3 : 2;
const DRAIN_MS = 8000;
/** What the manual asks for with a Spring caller. */
const DRAIN_TIMEOUT_MS = 45_000;
/** For the last old instance. It is so far off that only the end of the calls can end that drain in time. */
const DISTANT_TIMEOUT_MS = 180_000;
/** The silence that ends a drain is at most `drainMs`, and the rest is for a slow machine. */
const MAX_LAG_MS = DRAIN_MS + 2000;

it('a rolling deploy drops no call of a default Spring caller, and each drain ends when the calls do', async () => {
  const server = await chooseServer();
  const service = uniqueService();
  const stocks = Array.from({ length: 2 * INSTANCES }, (_, index) => {
    const drainTimeoutMs = index === INSTANCES - 1 ? DISTANT_TIMEOUT_MS : DRAIN_TIMEOUT_MS;
    const options = { ...server, naming: { register: { serviceName: service }, drainTimeoutMs } };
    return startChild('test/apps/calls-stock.ts', { env: { STOCK: JSON.stringify({ wait: true, options }) } });
  });
  const [old, fresh] = [stocks.slice(0, INSTANCES), stocks.slice(INSTANCES)];
  const start = (stock: (typeof stocks)[0]) => (stock.process.stdin.write('\n'), stock.printed(/registered/));
  await eventually(() => stocks.every(({ output }) => output), 120_000);
  await Promise.all(old.map(start));
  const properties = { 'stock-service': service, 'spring.cloud.nacos.discovery.register-enabled': 'false' };
  const spring = await startSpring(server, properties);
  const lastAnswerOf = async ({ process }: (typeof stocks)[0]): Promise<number> =>
    (await spring('load')).lastAnswerByPid[process.pid!] ?? 0;

  await spring('load/start', { perSecond: '200' });
  const startedAt = Date.now();
  const drains: { callsEndedMs: number; exitedMs: number }[] = [];
  for (const [index, stock] of old.entries()) {
    await start(fresh[index]);
    await eventually(() => lastAnswerOf(stock));
    const signalledAt = Date.now();
    stock.process.kill('SIGTERM');
    await stock.exited;
    drains.push({ exitedMs: Date.now() - signalledAt, callsEndedMs: (await lastAnswerOf(stock)) - signalledAt });
  }
  await eventually(() => lastAnswerOf(fresh.at(-1)!), 60_000);
  const { sent, failures } = await spring('load/stop');
  if (usesGivenServer) console.info(JSON.stringify({ sent, seconds: (Date.now() - startedAt) / 1000, drains }));

  expect(failures.slice(0, 5)).toEqual([]);
  // Only the phases were printed, so no drain warned that it had run out of time.
  for (const { output } of old) expect(output).toMatch(/^(\d+ \w+\n)+$/);
  expect(drains[0].callsEndedMs).toBeGreaterThan(DRAIN_MS);
  for (const { callsEndedMs, exitedMs } of drains) expect(exitedMs - callsEndedMs).toBeLessThan(MAX_LAG_MS);
}, 600_000);
