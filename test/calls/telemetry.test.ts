import { expect, it } from '@jest/globals';
import { startApp, startNacos } from '../support/app.js';
import { startChild } from '../support/child.js';
import { startPrometheus } from '../client/status/prometheus.js';
import { deadPort, startBackend, startCaller } from './helpers.js';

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
  await list(await deadPort());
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
