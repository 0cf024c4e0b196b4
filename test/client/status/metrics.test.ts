import { expect, test } from '@jest/globals';
import { metrics } from '@opentelemetry/api';
import { NacosModule } from '../../../lib/index.js';
import { startApp, startNacos, TRANSPORTS } from '../../support/app.js';
import { FaultProxy } from '../../support/fault-proxy.js';
import { collect, eventually } from '../../support/wait.js';
import { startPrometheus } from './prometheus.js';

const lines = (text: string) => text.split('\n');

test.each(TRANSPORTS)('over %s, Prometheus gets requests, gauges, reconnects and rejected edits', async (transport) => {
  const scrape = await startPrometheus();
  const nacos = await startNacos();
  await nacos.publish('orders.yaml', 'limit: 1');
  const proxy = await FaultProxy.start(nacos);
  const options = { serverAddr: proxy.serverAddr, transport, intervals: { healthCheckMs: 40 } };
  const { config, naming, transport: link } = await startApp({ ...options, config: { imports: ['orders.yaml'] } });
  const own = 'nacos_module="default"';
  const request = (operation: string, outcome: string) =>
    `nacos_request_duration_count{${own},nacos_operation="${operation}",nacos_outcome="${outcome}"} 1`;
  expect(lines(await scrape())).toContain(request('config.read', 'ok'));

  collect(naming.watch('stock'));
  await config.publishConfig('orders.yaml', 'limit: [');
  const key = { dataId: 'orders.yaml', group: 'DEFAULT_GROUP', namespace: 'public' };
  await link.config.publish(key, { content: 'limit: 3', type: 'yaml', casMd5: '0' }).catch(() => undefined);
  const connection = `${own},nacos_connection="${transport === 'http' ? 'http' : 'config'}"`;
  await proxy.refuse();
  await eventually(() => link.config.connection.state.state === 'disconnected');
  expect(lines(await scrape())).toContain(`nacos_connected{${connection}} 0`);
  await proxy.restore();

  await eventually(async () =>
    expect(lines(await scrape())).toEqual(
      expect.arrayContaining([
        request('config.publish', 'ok'),
        request('config.publish', 'CAS_CONFLICT'),
        `nacos_connected{${connection}} 1`,
        `nacos_reconnects_total{${connection}} 1`,
        `nacos_config_watched_documents{${own}} 1`,
        `nacos_config_rejected_edits_total{${own}} 1`,
        `nacos_naming_subscribed_services{${own}} 1`,
        `nacos_naming_failover{${own}} 0`,
      ]),
    ),
  );
  expect(await scrape()).not.toMatch(/orders|stock|127\.0\.0\.1/);
});

test('a provider that is set after the start is found, each module has its label, and closing lets go', async () => {
  const { serverAddr } = await startNacos();
  const options = { serverAddr, intervals: { reportMs: 20 } };
  const { app } = await startApp(options, {
    imports: [NacosModule.forRoot({ ...options, name: 'blue', appName: 'a' })],
  });
  const scrape = await startPrometheus();
  await eventually(async () => {
    const scraped = lines(await scrape());
    expect(scraped).toContain('nacos_config_watched_documents{nacos_module="default"} 0');
    expect(scraped).toContain('nacos_config_watched_documents{nacos_module="blue"} 2');
  });

  const { _batchCallbacks: callbacks } = (metrics.getMeter('nacos-nest') as any)._meterSharedState.observableRegistry;
  expect(callbacks).toHaveLength(2);
  await app.close();
  expect(callbacks).toHaveLength(0);
});
