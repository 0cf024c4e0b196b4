import { describe, expect, it } from '@jest/globals';
import { All, Controller, Get, ServiceUnavailableException } from '@nestjs/common';
import { HealthCheckService, TerminusModule } from '@nestjs/terminus';
import { setTimeout as delay } from 'node:timers/promises';
import { NacosHealthIndicator, type NamingOptions } from '../../lib/index.js';
import { startNacos } from '../support/app.js';
import { createStock, ignoreStalls, PLATFORMS } from './helpers.js';

@Controller()
class StockController {
  constructor(
    private readonly terminus: HealthCheckService,
    private readonly nacos: NacosHealthIndicator,
  ) {}

  @Get('check/nacos')
  withIndicator() {
    return this.terminus.check([() => this.nacos.isHealthy()]);
  }

  @Get('check/plain')
  withoutIndicator() {
    return this.terminus.check([]);
  }

  @Get('check/own')
  withoutTerminus() {
    if (this.nacos.isHealthy().nacos.status === 'down') throw new ServiceUnavailableException();
  }

  @All('items')
  items() {
    return 'done';
  }
}

async function startStock(naming: NamingOptions, platform?: (typeof PLATFORMS)[number]) {
  ignoreStalls();
  const { serverAddr } = await startNacos();
  const extras = { platform, imports: [TerminusModule], controllers: [StockController] };
  const stock = await createStock({ serverAddr, naming: { register: true, ...naming } }, extras);
  const port = await stock.listen();
  await stock.reaches('registered');
  const statusOf = async (path: string, init?: RequestInit) => {
    const response = await fetch(`http://127.0.0.1:${port}${path}`, init);
    await response.arrayBuffer();
    return response.status;
  };
  await statusOf('/items');
  /** Repeats the requests until the app refuses one. */
  const repeat = async (...requests: Parameters<typeof statusOf>[]) => {
    for (; await Promise.all(requests.map((request) => statusOf(...request))).catch(() => false);) await delay(10);
  };
  return { ...stock, statusOf, repeat };
}

describe('the drain', () => {
  it('goes on while calls arrive, and ends when they do', async () => {
    const { app, statusOf, log } = await startStock({ drainMs: 1200, drainTimeoutMs: 600_000 });
    const closing = app.close();
    for (const until = performance.now() + 2200; performance.now() < until; await delay(10)) {
      expect(await statusOf('/items')).toBe(200);
    }
    await closing;
    expect(log.text).not.toContain('Calls still arrive');
  });

  it('names the setting if calls still arrive at its end', async () => {
    const { app, repeat, log } = await startStock({ drainMs: 1200, drainTimeoutMs: 1600 });
    await Promise.all([app.close(), repeat(['/items'])]);
    expect(log.lines('warn').join()).toMatch(/Calls still arrive.*naming\.drainTimeoutMs \(1600\)/);
  });

  it('serves each call that comes within drainMs of the one before, however close the earlier ones were', async () => {
    const { app, statusOf } = await startStock({ drainMs: 2000, drainTimeoutMs: 600_000 });
    const closing = app.close();
    for (const gapMs of [300, 300, 300, 300, 1400]) expect(await delay(gapMs).then(() => statusOf('/items'))).toBe(200);
    await closing;
  });

  it.each([
    ['GET', '/live/room-1'],
    ['GET', '/api/v1/metrics/sales'],
    ['GET', '/health/records/5'],
    ['GET', '/healthy'],
    ['POST', '/metrics'],
    ['GET', '/check/own'],
  ])('takes %s %s for a call', async (method, path) => {
    const { app, repeat, log } = await startStock({ drainMs: 600, drainTimeoutMs: 800 });
    await Promise.all([app.close(), repeat([path, { method }])]);
    expect(log.text).toMatch(/Calls still arrive.*naming\.probes/);
  });

  it.each([
    [undefined, ['/health', '/healthz?full=1', '/metrics/']],
    [
      ['check/nacos', ' /api/status/ '],
      ['/check/nacos', '/api/status'],
    ],
  ])('is not prolonged by probes, with naming.probes of %j', async (probes, paths) => {
    const { app, repeat } = await startStock({ drainMs: 600, drainTimeoutMs: 600_000, probes });
    const agents = ['kube-probe/1.31', 'Prometheus/3.1.0'];
    const probing = repeat(
      ...agents.map((agent): [string, RequestInit] => ['/items', { headers: { 'user-agent': agent } }]),
      ...paths.map((path): [string] => [path]),
      ['/nacos-nest/replicas/status', { method: 'POST' }],
    );
    await Promise.all([app.close(), probing]);
    expect(app.getHttpServer().listening).toBe(false);
  });

  it.each(PLATFORMS)(
    'fails the checks that ask NacosHealthIndicator from its first moment, and serves on (%s)',
    async (platform) => {
      const { app, statusOf } = await startStock({ drainMs: 1000 }, platform);
      const ask = () =>
        Promise.all(['/check/nacos', '/check/plain', '/check/own', '/items'].map((path) => statusOf(path)));
      expect(await ask()).toEqual([200, 200, 200, 200]);
      const closing = app.close();
      expect(await ask()).toEqual([503, 200, 503, 200]);
      await closing;
    },
  );
});
