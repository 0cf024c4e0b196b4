import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from '@jest/globals';
import { Controller } from '@nestjs/common';
import { ConfigService } from '@nestjs/config';
import { NestFactory } from '@nestjs/core';
import { MessagePattern, Transport } from '@nestjs/microservices';
import { metrics } from '@opentelemetry/api';
import { firstValueFrom } from 'rxjs';
import { McpRegistry, NamingService, type NewInstance, ReplicaManager } from '../../lib/index.js';
import { startBackend } from '../calls/helpers.js';
import { closeAfterTest, moduleOf } from '../support/app.js';
import { startChild } from '../support/child.js';
import { cleanup, setEnv, tempDir } from '../support/cleanup.js';
import { readBlocks } from '../support/manual.mjs';
import { reservePort } from '../support/ports.js';
import { eventually } from '../support/wait.js';
import { enterTempDir, importExample, listen, startNacosFor } from './support.js';

/** Lists an instance from an app of its own. */
async function listInstance(service: string, instance: Omit<NewInstance, 'ip'>) {
  const { app } = await listen({ nacosOptions: {} });
  await app.get(NamingService).registerInstance(service, { ip: '127.0.0.1', ...instance });
}

async function runScript(path: string) {
  const script = startChild(`docs/${path}`);
  expect({ ...(await script.exited), output: script.output }).toMatchObject({ code: 0 });
  return script.stdout;
}

describe('options', () => {
  it('log in with the password in a file', async () => {
    const nacos = await startNacosFor('connect', { auth: { username: 'orders', password: 's3cr3t' } });
    await nacos.publish('orders.yaml', 'limit: 5', { namespace: 'dev' });
    enterTempDir();
    writeFileSync('nacos-password', 's3cr3t\n');
    expect((await listen(await importExample('connect/src/nacos.options.ts'))).config.get('limit')).toBe(5);
  });

  it('load an import and a profile, and register', async () => {
    const nacos = await startNacosFor('options');
    await nacos.publish('common.yaml', 'a: 1\nb: 1');
    await nacos.publish('orders-dev.yaml', 'b: 2');
    const { config, registration } = await listen(await importExample('options/src/nacos.options.ts'));
    expect([config.get(''), await registration.register()]).toEqual([{ a: 1, b: 2 }, 'confirmed']);
  });

  it("stand for Spring's settings", async () => {
    const nacos = await startNacosFor('migrating');
    await nacos.publish('orders-dev.properties', 'limit=5');
    const { config } = await listen(await importExample('migrating/src/nacos.options.ts'));
    expect(config.getNumber('limit')).toBe(5);
    await eventually(() => expect(nacos.instances('orders')).toMatchObject([{ clusterName: 'east' }]));
  });

  it("decrypt jasypt's values", async () => {
    const nacos = await startNacosFor('config-values');
    await nacos.publish('orders.yaml', 'password: ENC(QUZrGY0IZDrIhP+0aF0EQw==)');
    setEnv({ JASYPT_PASSWORD: 'open-sesame' });
    const { config } = await listen(await importExample('config-values/src/nacos.options.ts'));
    expect(config.get('password')).toBe('p@ss #1');
  });

  it('share keys among replicas', async () => {
    await startNacosFor('replicas');
    setEnv({ REPLICA_SECRET: 'a long text that all replicas know' });
    const example = await importExample('replicas/src/nacos.options.ts');
    const replicas = [await listen(example), await listen(example)].map(({ app }) => app.get(ReplicaManager));
    const keys = Array.from({ length: 20 }, (_, index) => `customer-${index}`);
    await eventually(() => {
      const shares = replicas.map((replica) => keys.filter((key) => replica.isResponsible(key)));
      expect(shares.flat().sort()).toEqual(keys.toSorted());
      expect(shares).not.toContainEqual([]);
    }, 45_000);
  });
});

describe('config', () => {
  it('reaches properties, a handler and ConfigService', async () => {
    const nacos = await startNacosFor('config');
    const { OrdersService } = await importExample('config/src/orders.service.ts');
    const { DbConfig } = await importExample('config/src/db.config.ts');
    const { SettingsModule, dbConfig } = await importExample('config/src/settings.module.ts');
    const { app, log } = await listen({ imports: [SettingsModule], providers: [OrdersService, DbConfig] });
    const [orders, db, namespace] = [app.get(OrdersService), app.get(DbConfig), app.get(dbConfig.KEY)];
    const values = () => [orders.maxItems, orders.timeoutMs, db.poolSize, namespace.poolSize];
    expect(values()).toEqual([5, 30_000, 10, 10]);
    expect(app.get(ConfigService).get('db.host')).toBe('db.example.com');

    await nacos.publish('orders.yaml', 'orders.timeout: 1m\ndb: {host: other, pool-size: 3}');
    await eventually(() => log.text.includes('orders.max-items was removed.'));
    expect(values()).toEqual([20, 60_000, 3, 3]);
  });

  it('is read by getters and a schema', async () => {
    await startNacosFor('config-values');
    const { ShopService } = await importExample('config-values/src/shop.service.ts');
    const { app } = await listen({ providers: [ShopService] });
    const sms = { sign: '012345', dailyLimit: 50 };
    expect(app.get(ShopService).settings()).toEqual({ maxItems: 20, timeoutMs: 30_000, sms });
  });
});

describe('calls', () => {
  it('send the token and unwrap the envelope', async () => {
    await startNacosFor('calls');
    const replies = {
      'GET /api/items/tea': '{"code":0,"msg":"ok","data":{"available":3}}',
      'POST /api/reservations': '{"code":0,"msg":"ok","data":{"id":9007199254740993}}',
    };
    const { port } = await startBackend(({ method, url, headers }, response) => {
      const reply = headers.authorization === 'Bearer s3cr3t' && replies[`${method} ${url}`];
      response.setHeader('content-type', 'application/json').end(reply || '{"code":404,"msg":"No such item"}');
    });
    await listInstance('stock', { port });
    const { StockAuth, StockClient } = await importExample('calls/src/stock.client.ts');
    const stock = (await listen({ providers: [StockAuth, StockClient] })).app.get(StockClient);
    expect(await stock.item('tea')).toEqual({ available: 3 });
    expect(await stock.reserve({ sku: 'tea' })).toEqual({ id: '9007199254740993' });
    await expect(stock.item('coffee')).rejects.toThrow('No such item');
  });

  it('go through axios, fetch and a balancer', async () => {
    await startNacosFor('discovery');
    await listInstance('stock', { port: (await startBackend()).port, metadata: { version: 'v2' } });
    const { PricesService } = await importExample('calls/src/prices.service.ts');
    const { StockService } = await importExample('discovery/src/stock.service.ts');
    const { app } = await listen({ providers: [PricesService, StockService] });
    expect(await firstValueFrom(app.get(PricesService).price('tea'))).toMatchObject({
      data: { url: '/prices?sku=tea' },
    });
    expect(await (await app.get(PricesService).events()).json()).toMatchObject({ url: '/events' });
    expect(await (await app.get(StockService).items()).json()).toMatchObject({ url: '/items' });
  });

  it('reach a TCP microservice', async () => {
    @Controller()
    class CountController {
      @MessagePattern('count')
      count() {
        return 3;
      }
    }
    await startNacosFor('discovery');
    const port = await reservePort();
    const options = { transport: Transport.TCP, options: { host: '127.0.0.1', port }, logger: false as const };
    const stock = await NestFactory.createMicroservice(moduleOf({ controllers: [CountController] }), options);
    await closeAfterTest(stock).listen();
    await listInstance('stock', { port });
    const { StockTcpModule } = await importExample('discovery/src/stock-tcp.module.ts');
    const { app } = await listen({ imports: [StockTcpModule] });
    expect(await firstValueFrom(app.get('STOCK').send('count', 'tea'))).toBe(3);
  });

  it("follow the gateway's routes", async () => {
    await startNacosFor('gateway');
    await listInstance('stock', { port: (await startBackend()).port });
    const { useGateway } = await importExample('gateway/src/gateway.ts');
    const { url } = await listen({ setUp: useGateway });
    expect(await (await fetch(`${url}/stock/items`)).json()).toMatchObject({ url: '/items' });
  });

  it("use an operator's failover file", async () => {
    await startNacosFor('failures');
    const cacheDir = tempDir();
    const cwd = join(cacheDir, 'main/naming/public/failover');
    mkdirSync(cwd, { recursive: true });
    execFileSync('sh', ['-ec', readBlocks('docs/failures.md').find(({ code }) => code.includes('SWITCH')).code], {
      cwd,
    });
    const naming = (await listen({ nacosOptions: { cacheDir, cacheName: 'main' } })).app.get(NamingService);
    await eventually(async () => expect(await naming.getAllInstances('stock')).toMatchObject([{ port: 8080 }]));
  });
});

it('an agent finds the tools', async () => {
  await startNacosFor('mcp');
  const { StockTools } = await importExample('mcp/src/stock.tools.ts');
  const { url } = await listen({ providers: [StockTools] });
  const mcp = (await listen({ nacosOptions: {} })).app.get(McpRegistry);
  await eventually(async () =>
    expect(await mcp.resolve('stock')).toMatchObject({ url: `${url}/mcp`, tools: [{ name: 'count' }] }),
  );
});

it('a provider takes a lock and leads', async () => {
  await startNacosFor('replicas');
  const { Outbox } = await importExample('replicas/src/outbox.ts');
  const { log } = await listen({ providers: [Outbox] });
  await eventually(() => expect(log.text).toMatch(/Only one process.*Leading in term \d+/s));
});

it('routes give the status and the metrics', async () => {
  await startNacosFor('operations');
  cleanup(() => metrics.disable());
  const { StatusController } = await importExample('operations/src/status.controller.ts');
  const { MetricsController } = await importExample('operations/src/metrics.controller.ts');
  const { url } = await listen({ controllers: [StatusController, MetricsController] });
  await eventually(async () => {
    expect(await (await fetch(`${url}/nacos`)).json()).toMatchObject({ state: 'up', appName: 'orders' });
    expect(await (await fetch(`${url}/metrics`)).text()).toMatch(/^nacos_connected\{.*nacos_module="default".*\} 1/m);
  });
});

describe('scripts', () => {
  it('edit a document twice', async () => {
    await startNacosFor('config');
    await runScript('config/src/scripts/raise-limit.ts');
    await runScript('config/src/scripts/raise-limit.ts');
    expect(await (await listen({})).config.getConfig('rules.json')).toBe('{"limit":2}');
  });

  it('undo an edit, and migrate under a lock', async () => {
    const nacos = await startNacosFor('scripts');
    for (const host of ['good', 'bad']) await nacos.publish('orders.yaml', `db.url: postgres://${host}/orders`);
    await runScript('scripts/src/scripts/undo.ts');
    expect(await runScript('scripts/src/scripts/migrate.ts')).toBe('Migrating the database on good.\n');
  });

  it('start a server, and exit', async () => {
    expect(await runScript('embedded-server/src/scripts/server.ts')).toMatch(/127\.0\.0\.1:\d+/);
  });
});

// This declares a test of its own.
await importExample('testing/src/orders.spec.ts');
