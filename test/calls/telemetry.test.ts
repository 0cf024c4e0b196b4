import { describe, expect, it } from '@jest/globals';
import { build } from 'esbuild';
import { execFile } from 'node:child_process';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { tempDir } from '../support/cleanup.js';
import { startApp, startNacos } from '../support/app.js';
import { startChild } from '../support/child.js';
import { reservePort } from '../support/ports.js';
import { startPrometheus } from '../client/status/prometheus.js';
import { startBackend, startCaller } from './helpers.js';

it("a call's span names the service, and our own requests make no spans", async () => {
  const account = { username: 'app', password: 'a password' };
  const { serverAddr } = await startNacos({ auth: account });
  const { naming } = await startApp({ serverAddr, ...account });
  await naming.registerInstance('stock', { ip: '127.0.0.1', port: (await startBackend()).port });
  const child = startChild('test/apps/calls-traced.ts', { args: [serverAddr, account.username, account.password] });
  await child.exited;
  expect(child.output).toMatch(/^\{/);
  const { sent, spans } = JSON.parse(child.stdout);
  expect(spans.toSorted((a, b) => a.name.localeCompare(b.name))).toMatchObject([
    { name: 'GET', parent: 'GET stock' },
    { name: 'GET stock', parent: 'order', attributes: { 'peer.service': 'stock', 'nacos.outcome': 'ok' }, status: 0 },
    { name: 'order' },
    { name: 'POST nobody', parent: 'order', attributes: { 'nacos.outcome': 'no-instance' }, status: 2 },
  ]);
  expect(sent.traceparent).toContain(spans[0].traceId);
});

it('metrics count calls by service and outcome, and name no service that does not exist', async () => {
  const scrape = await startPrometheus();
  const { http, list } = await startCaller({
    naming: { calls: { breaker: true }, balancing: { strategy: 'round-robin' } },
  });
  const { port } = await startBackend((request, response) => response.writeHead(Number(request.url!.slice(1))).end());
  await list(port);
  await list(await reservePort());
  for (const status of [200, 200, 200, 200, 200, 200, 404, 500]) await http.fetch(`http://stock/${status}`);
  await expect(http.fetch('http://typed-by-a-user/')).rejects.toBeDefined();

  const text = await scrape();
  const valueOf = (name: string, ...labels: string[]) =>
    text
      .split('\n')
      .find((line) => line.startsWith(`nacos_call_${name}{`) && labels.every((label) => line.includes(`"${label}"`)))
      ?.split(' ')[1];
  const stock = 'DEFAULT_GROUP@@stock';
  expect(['ok', 'rejected', 'error'].map((outcome) => valueOf('duration_count', stock, outcome))).toEqual([
    '6',
    '1',
    '1',
  ]);
  expect(['retries_total', 'ejected_instances', 'breaker_open'].map((name) => valueOf(name, stock))).toEqual([
    '3',
    '1',
    '0',
  ]);
  expect(valueOf('duration_count', '(unknown)', 'no-instance')).toBe('1');
  expect(text).not.toContain('typed-by');
});

describe("the host's OpenTelemetry API", () => {
  const client = () => JSON.stringify(join(process.env.TEST_BUILD_DIR!, 'lib/client/index.js'));
  const node = async (...args: string[]) => (await promisify(execFile)(process.execPath, args)).stdout.trim();
  /** Prints whose metrics the SDK has. */
  const reporting = () => `
    import { metrics } from '@opentelemetry/api';
    import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
    import { NacosClient } from ${client()};
    const reader = new (class extends MetricReader {})();
    metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
    const client = await NacosClient.start({ enabled: false });
    const { resourceMetrics } = await reader.collect();
    console.log(resourceMetrics.scopeMetrics[0]?.scope.name);
    await client.close();`;

  it('is not loaded by the start of an app that does not use it', async () => {
    const script = `
      const client = await (await import(${client()})).NacosClient.start({ enabled: false });
      const { cache } = (await import('node:module')).createRequire(${client()});
      console.log(Object.keys(cache).filter((path) => path.includes('@opentelemetry')).length);
      await client.close();`;
    expect(await node('--input-type=module', '-e', script)).toBe('0');
  });

  it('gets our metrics in a single file, with no node_modules', async () => {
    const outfile = join(tempDir(), 'main.mjs');
    await build({
      stdin: { contents: reporting(), resolveDir: process.cwd() },
      outfile,
      bundle: true,
      platform: 'node',
      format: 'esm',
      banner: { js: "import { createRequire as __r } from 'node:module'; const require = __r(import.meta.url);" },
    });
    expect(await node(outfile)).toBe('nacos-nest');
  });

  it('gets our metrics when an agent has set the provider through a copy of its own', async () => {
    const copy = join(tempDir(), 'api');
    cpSync('node_modules/@opentelemetry/api', copy, { recursive: true });
    const script = `
      const { createNoopMeter, metrics } = (await import('node:module')).createRequire(${client()})(${JSON.stringify(copy)});
      const asked = new Promise((resolve) => {
        metrics.setGlobalMeterProvider({ getMeter: (name) => (resolve(name), createNoopMeter()) });
      });
      const client = await (await import(${client()})).NacosClient.start({ enabled: false, intervals: { reportMs: 20 }, logger: false });
      const alive = setTimeout(() => undefined, 30_000);
      console.log(await asked);
      clearTimeout(alive);
      await client.close();`;
    expect(await node('--input-type=module', '-e', script)).toBe('nacos-nest');
  });
});
