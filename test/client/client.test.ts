import { describe, expect, it } from '@jest/globals';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { ScheduleModule, SchedulerRegistry } from '@nestjs/schedule';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { filter, firstValueFrom } from 'rxjs';
import { z } from 'zod';
import { NacosClient, type NacosClientOptions } from '../../lib/client/index.js';
import { NamingService } from '../../lib/index.js';
import { at, watchPorts } from '../faults/scene.js';
import { startApp, startNacos, TRANSPORTS } from '../support/app.js';
import { startChild } from '../support/child.js';
import { cleanup, tempDir } from '../support/cleanup.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { RecordingLog } from '../support/recording-log.js';
import { collect, eventually } from '../support/wait.js';

async function startClient(options: NacosClientOptions) {
  const client = await NacosClient.start({ logger: false, ...options });
  cleanup(() => client.close());
  return client;
}

describe('a client outside Nest', () => {
  it.each(TRANSPORTS)(
    'lets a script read, register and exit, with nothing on its output, over %s',
    async (transport) => {
      const nacos = await startNacos();
      await nacos.publish('orders.yaml', 'db: { url: pg://db }');
      const env = { NACOS_SERVER_ADDR: nacos.serverAddr, NACOS_TRANSPORT: transport };
      const script = startChild('test/apps/client-script.ts', { env });
      expect(await script.exited).toEqual({ code: 0, signal: null });
      expect(JSON.parse(script.output)).toEqual({ url: 'pg://db', loadsNest: false, scripts: true });
      expect([nacos.instances('job'), nacos.instances('orders')]).toEqual([[], []]);
    },
  );

  it('follows edits under its schema, runs the jobs itself, and logs where it is told to', async () => {
    const [nacos, other] = [await startNacos(), await startNacos()];
    await nacos.publish('orders.yaml', 'limit: 1');
    const clusterConf = join(tempDir(), 'cluster.conf');
    writeFileSync(clusterConf, `${nacos.serverAddr}\n`);
    const logger = new RecordingLog();
    const config = { schema: z.object({ limit: z.number() }) };
    const client = await startClient({ clusterConf, appName: 'orders', config, logger, intervals: { refreshMs: 50 } });

    await nacos.publish('orders.yaml', 'limit: 2');
    await eventually(() => client.config.get('limit') === 2);
    await nacos.publish('orders.yaml', 'limit: many');
    await eventually(() => client.status.summary().state === 'degraded');
    expect(logger.lines('error')).toEqual([expect.stringContaining('orders.yaml')]);
    writeFileSync(clusterConf, `${nacos.serverAddr}\n${other.serverAddr}\n`);
    await eventually(() => client.servers.getServers().length === 2);

    await client.close();
    await expect(client.naming.getAllInstances('stock')).rejects.toMatchObject({ code: 'CLOSED' });
  });

  it('closes what it opened when its start fails', async () => {
    const proxy = await FaultProxy.start(await startNacos());
    const start = startClient({ serverAddr: proxy.serverAddr, config: { imports: ['missing.yaml'] } });
    await expect(start).rejects.toMatchObject({ code: 'DOCUMENT_NOT_FOUND' });
    await eventually(() => proxy.accepted.grpc > 0 && proxy.openConnections() === 0);
  });

  it('closes its other parts when one throws, and logs that', async () => {
    const proxy = await FaultProxy.start(await startNacos());
    const logger = new RecordingLog();
    const client = await startClient({ serverAddr: proxy.serverAddr, logger });
    await client.config.getConfig('orders.yaml');
    // The status closes first.
    Object.assign(client.status, { close: () => Promise.reject(new Error('stuck')) });

    await client.close();
    await eventually(() => proxy.accepted.grpc > 0 && proxy.openConnections() === 0);
    expect(logger.lines('error')).toEqual(['A part failed to close: stuck']);
  });

  it('prints no password, and refuses a logger that is none', async () => {
    const client = await startClient({ username: 'app', password: 'hunter2' });
    expect(inspect([client, client.config, client.naming, client.servers, client.status], { depth: 20 })).not.toContain(
      'hunter2',
    );
    await expect(startClient({ logger: 'debug' as never })).rejects.toThrow('The option logger must be');
  });
});

describe.each(TRANSPORTS)('in a Nest app, over %s', (transport) => {
  const beating = at(1, { metadata: { 'preserved.heart.beat.interval': '40' } });

  it('a provider can register and wait for a service in onModuleInit', async () => {
    const nacos = await startNacos();
    const { naming: other } = await startApp({ serverAddr: nacos.serverAddr });
    @Injectable()
    class Waiter implements OnModuleInit {
      constructor(
        private readonly naming: NamingService,
        private readonly client: NacosClient,
      ) {}

      async onModuleInit() {
        const requests = collect(this.client.parts.transport.requests$);
        await this.naming.registerInstance('orders', beating);
        const stock = watchPorts(this.naming.watch('stock'));
        await stock.reaches([]);
        if (transport === 'http')
          await eventually(() => requests.values.some((each) => each.operation === 'naming.beat'));
        await other.registerInstance('stock', at(2));
        await firstValueFrom(this.naming.watch('stock').pipe(filter((instances) => instances.length > 0)));
      }
    }
    await startApp({ serverAddr: nacos.serverAddr, transport }, { providers: [Waiter] });
    expect(nacos.instances('orders')).toMatchObject([{ healthy: true }]);
  });

  it('heartbeats, polls and health checks go on after the host has cleared its scheduler', async () => {
    const nacos = await startNacos();
    const proxy = await FaultProxy.start(nacos);
    const options = {
      serverAddr: proxy.serverAddr,
      transport,
      requestTimeoutMs: 1000,
      intervals: { healthCheckMs: 50 },
    };
    const { app, naming, transport: wire } = await startApp(options, { imports: [ScheduleModule.forRoot()] });
    const scheduler = app.get(SchedulerRegistry);
    for (const name of scheduler.getIntervals()) scheduler.deleteInterval(name);

    const stock = watchPorts(naming.watch('stock'));
    await stock.reaches([]);
    const requests = collect(wire.requests$);
    await naming.registerInstance('stock', beating);
    await stock.reaches([1]);
    if (transport === 'http')
      await eventually(() => requests.values.some(({ operation }) => operation === 'naming.beat'));
    proxy.silence();
    await eventually(() => expect(wire.naming.connection.state.state).not.toBe('connected'));
  });
});

it.each([
  ['provider', 'grpc'],
  ['factory', 'http'],
  ['controller', 'grpc'],
])('the process exits after a %s has failed the start under abortOnError: false, over %s', async (where, transport) => {
  const nacos = await startNacos();
  const env = { NACOS_SERVER_ADDR: nacos.serverAddr, NACOS_TRANSPORT: transport };
  const app = startChild('test/apps/failed-start.ts', { env, args: [where] });
  expect(await app.exited).toEqual({ code: 0, signal: null });
  expect(app.output).toBe('broken\n');
  expect(nacos.instances('orders')).toEqual([]);
});
