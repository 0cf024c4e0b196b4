import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from '@jest/globals';
import { startApp, startNacos } from '../support/app.js';
import { startChild } from '../support/child.js';
import { cleanup, tempDir } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';
import { nacosNest } from '../tools/cli/support.js';

async function startShop(env: Record<string, string> = {}) {
  const dir = tempDir();
  cpSync('sample/shop/config', dir, { recursive: true });
  const shop = startChild('sample/shop/start.ts', { args: [dir], env: { PORT: '0', ...env } });
  const stop = () => (shop.process.kill('SIGTERM'), shop.exited);
  cleanup(stop);
  const [, url] = await shop.printed(/curl (http:\/\/[\d.:]+)/);
  const get = async (path: string, headers = {}) =>
    (await fetch(url + path, { headers: { connection: 'close', ...headers } })).text();
  return { shop, dir, stop, get, order: async () => JSON.parse(await get('/orders/apple')) };
}

describe('the shop sample', () => {
  it('does each thing that it tells the reader to try', async () => {
    const { shop, dir, stop, get, order } = await startShop();
    const edit = (from: string, to: string) =>
      writeFileSync(join(dir, 'orders.yaml'), readFileSync(join(dir, 'orders.yaml'), 'utf8').replace(from, to));
    expect(await order()).toMatchObject({
      greeting: 'Welcome to Corner Shop',
      available: 20,
      price: '2.50 EUR',
      database: 'postgres://127.0.0.1:5432/orders',
    });
    const servedBy = new Set();
    await eventually(async () => servedBy.add((await order()).stockProcess).size === 2);
    const canary = JSON.parse(await get('/orders/apple', { 'x-lane': 'canary' }));
    expect([canary.stockLane, servedBy.has(canary.stockProcess)]).toEqual(['canary', false]);

    edit('Welcome to', 'Good morning from');
    await eventually(async () => expect((await order()).greeting).toBe('Good morning from Corner Shop'));
    edit('2.50', 'free');
    await shop.printed(/Rejected/i);
    expect((await order()).price).toBe('2.50 EUR');

    const [, rollout] = await shop.printed(/npx --no nacos-nest (config rollout .*)/);
    const { code, stdout } = await nacosNest(rollout!);
    expect([code, stdout.match(/: rejected.*apple/g)?.length]).toEqual([1, 1]);
    expect(stdout).toContain('The text was taken back.');

    const leaving = Number((await shop.printed(/kill (\d+)/))[1]);
    process.kill(leaving, 'SIGTERM');
    const isRunning = async () =>
      Promise.resolve()
        .then(() => process.kill(leaving, 0))
        .catch(() => false);
    while (await isRunning()) expect((await order()).available).toBe(20);
    expect((await order()).stockProcess).not.toBe(leaving);

    expect(await get('/status')).toMatch(/pricing/);
    expect(JSON.parse(await get('/health'))).toMatchObject({ nacos: { status: 'up', state: 'degraded' } });
    expect(await get('/metrics')).toMatch(/^nacos_\w*reject\w*(\{.*\})? 1$/m);
    expect(await get('/metrics')).toMatch(/^nacos_call_duration_count\{.*@@stock.*"ok".*\} \d+$/m);
    expect(await stop()).toEqual({ code: 0, signal: null });
  });

  it('overwrites no document on a given server', async () => {
    const nacos = await startNacos();
    await nacos.publish('orders.yaml', 'orders.greeting: Ours');
    const { order } = await startShop({ NACOS_SERVER_ADDR: nacos.serverAddr });
    expect(await order()).toMatchObject({ greeting: 'Ours', available: 20 });
    const { config } = await startApp({ serverAddr: nacos.serverAddr });
    expect(await config.getConfig('orders.yaml')).toBe('orders.greeting: Ours');
  });
});
