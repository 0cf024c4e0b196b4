import { describe, expect, it, jest } from '@jest/globals';
import { All, Controller, Get, ServiceUnavailableException } from '@nestjs/common';
import { HealthCheckService, TerminusModule } from '@nestjs/terminus';
import { setTimeout as delay } from 'node:timers/promises';
import { NacosHealthIndicator, type NamingOptions } from '../../lib/index.js';
import { CallArrivals } from '../../lib/registration/call-arrivals.js';
import { startNacos } from '../support/app.js';
import { cleanup } from '../support/cleanup.js';
import { createStock, PLATFORMS } from './helpers.js';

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

  it('is not prolonged by probes', async () => {
    const { app, repeat } = await startStock({ drainMs: 600, drainTimeoutMs: 600_000 });
    const agents = ['kube-probe/1.31', 'ELB-HealthChecker/2.0', 'Prometheus/3.1.0', 'Consul Health Check'];
    const paths = ['/health', '/api/v1/healthz?full=1', '/actuator/health', '/metrics', '/check/nacos'];
    const probing = repeat(
      ...agents.map((agent): [string, RequestInit] => ['/items', { headers: { 'user-agent': agent } }]),
      ...paths.map((path): [string] => [path]),
      ['/nacos-nest/replicas/status', { method: 'POST' }],
    );
    await Promise.all([app.close(), probing]);
    expect(app.getHttpServer().listening).toBe(false);
  });

  it.each(PLATFORMS)('fails each kind of health check from its first moment, and serves on (%s)', async (platform) => {
    const { app, statusOf } = await startStock({ drainMs: 1000 }, platform);
    const ask = () =>
      Promise.all(['/check/nacos', '/check/plain', '/check/own', '/items'].map((path) => statusOf(path)));
    expect(await ask()).toEqual([200, 200, 200, 200]);
    const closing = app.close();
    expect(await ask()).toEqual([503, 503, 503, 200]);
    await closing;
  });
});

describe('with the default drainMs, the calls count as ended', () => {
  const every = (gapMs: number, untilMs: number) => Array.from({ length: untilMs / gapMs }, (_, i) => (i + 1) * gapMs);

  it.each([
    ['at once if none came', [], 8000],
    ['inside 10 s if a caller polled its list after 3 s', [3000], 9000],
    ['3 s after heavy traffic', every(5, 35_000), 38_000],
    ['after two missed calls of a light caller', every(3000, 33_000), 39_000],
    ['after drainMs at most', every(7000, 35_000), 43_000],
  ])('%s', (_, arrivals, endsAt) => {
    let now = 0;
    const clock = jest.spyOn(performance, 'now').mockImplementation(() => now);
    cleanup(() => clock.mockRestore());
    const calls = new CallArrivals();
    calls.startMeasuringGaps();
    for (; now < 8000 || calls.areArriving(8000); now += 5) if (arrivals.includes(now)) calls.end(calls.begin());
    expect(now).toBe(endsAt);
  });
});
