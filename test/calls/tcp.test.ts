import { describe, expect, it } from '@jest/globals';
import { Controller } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import {
  type ClientProxy,
  ClientsModule,
  EventPattern,
  MessagePattern,
  RpcException,
  Transport,
} from '@nestjs/microservices';
import { once } from 'node:events';
import { createServer, type Server } from 'node:net';
import { BehaviorSubject, firstValueFrom as first, take } from 'rxjs';
import { CallContext, NacosStatus, type NamingOptions } from '../../lib/index.js';
import { NacosClientTcp, type NacosClientTcpOptions } from '../../lib/calls/tcp/index.js';
import { closeAfterTest, moduleOf, startApp } from '../support/app.js';
import { cleanup } from '../support/cleanup.js';
import { portOf } from '../support/fault-proxy.js';
import { reservePort } from '../support/ports.js';
import { collect, eventually } from '../support/wait.js';
import { startCaller } from './helpers.js';

async function startServer(from: string) {
  const events: unknown[] = [];
  const counter = new BehaviorSubject(0);
  @Controller()
  class StockController {
    @MessagePattern({ cmd: 'who' })
    who() {
      return from;
    }

    @MessagePattern('count')
    count() {
      return counter.pipe(take(2));
    }

    @MessagePattern('hang')
    hang() {
      return new Promise(() => undefined);
    }

    @MessagePattern('refuse')
    refuse() {
      events.push('refused');
      throw new RpcException({ why: 'sold out' });
    }

    @EventPattern('sold')
    sold(data: unknown) {
      events.push(data);
    }
  }
  const options = { transport: Transport.TCP, options: { host: '127.0.0.1', port: 0 }, logger: false } as const;
  const app = closeAfterTest(
    await NestFactory.createMicroservice(moduleOf({ controllers: [StockController] }), options),
  );
  await app.listen();
  const server = app.unwrap<Server>();
  return { events, counter, server, port: portOf(server) };
}

/** As a stopped process does, it accepts connections and bytes, and answers nothing. */
async function startFrozenServer() {
  const server = createServer((socket) => cleanup(() => socket.destroy()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanup(() => server.close());
  return portOf(server);
}

async function startClient(options: Partial<NacosClientTcpOptions> = {}, naming: NamingOptions = {}) {
  const { nacos, list } = await startCaller();
  const clients = ClientsModule.register([
    { name: 'STOCK', customClass: NacosClientTcp, options: { service: 'stock', strategy: 'round-robin', ...options } },
  ]);
  const { app } = await startApp({ serverAddr: nacos.serverAddr, naming }, { imports: [clients] });
  const client = app.get<ClientProxy>('STOCK');
  return { app, list, client, who: () => first(client.send({ cmd: 'who' }, {})) };
}

describe('NacosClientTcp', () => {
  it('shares messages and events by weight, and goes around a dead instance', async () => {
    const [light, heavy] = await Promise.all([startServer('light'), startServer('heavy')]);
    const { app, list, client, who } = await startClient();
    await expect(who()).rejects.toMatchObject({ code: 'NO_INSTANCE' });
    await list(light.port);
    await list(heavy.port, { weight: 3 });
    await list(await reservePort());
    await eventually(async () => {
      await who();
      expect(app.get(NacosStatus).report().calls[0].ejected).toHaveLength(1);
    });
    const answers = await Promise.all(Array.from({ length: 8 }, who));
    expect(answers.filter((from) => from === 'heavy')).toHaveLength(6);
    for (let count = 0; count < 4; count++) client.emit('sold', count);
    await eventually(() => expect([light.events.length, heavy.events.length]).toEqual([1, 3]));
  });

  it('ejects a frozen instance although it takes events', async () => {
    const { app, list, client, who } = await startClient({ timeoutMs: 400 });
    const frozen = await startFrozenServer();
    for (const port of [frozen, (await startServer('a')).port, (await startServer('b')).port]) await list(port);
    await eventually(async () => {
      for (let count = 0; count < 3; count++) await first(client.emit('sold', count));
      await Promise.allSettled([who(), who(), who()]);
      const { ejected } = app.get(NacosStatus).report().calls[0];
      expect(ejected).toEqual([expect.objectContaining({ address: `127.0.0.1:${frozen}` })]);
    });
  });

  it('opens the breaker of a frozen service although it takes events', async () => {
    const { list, client, who } = await startClient({ timeoutMs: 200 }, { calls: { breaker: { calls: 3 } } });
    await list(await startFrozenServer());
    await eventually(async () => {
      for (let count = 0; count < 3; count++) await first(client.emit('sold', count)).catch(() => undefined);
      await expect(who()).rejects.toMatchObject({ code: 'CIRCUIT_OPEN' });
    });
  });

  it("has a deadline for the first reply only, and passes on a handler's error", async () => {
    const { port, counter } = await startServer('one');
    const { list, client } = await startClient({ timeoutMs: 2000 });
    await list(port);
    await expect(first(client.send('refuse', {}))).rejects.toEqual({ why: 'sold out' });
    const counted = collect(client.send('count', {}));
    await eventually(() => counted.values.length > 0);
    await expect(first(client.send('hang', {}))).rejects.toMatchObject({ code: 'CALL_TIMEOUT' });
    counter.next(1);
    await eventually(() => expect(counted).toMatchObject({ values: [0, 1], completed: true }));
    await expect(first(client.send('count', { big: 1n }))).rejects.toThrow(/BigInt/);
  });

  it.each([
    ['an Error', (err) => Object.assign(new Error(err.why), err)],
    ['a socket error', (err) => Object.assign(new Error(err.why), err, { code: 'ECONNRESET' })],
  ])("takes a handler's error for the answer when a deserializer makes it %s", async (_, toError) => {
    const { port, events } = await startServer('one');
    const deserializer = { deserialize: (reply) => ({ ...reply, err: reply.err && toError(reply.err) }) };
    const { list, client } = await startClient(
      { deserializer, idempotent: true },
      { calls: { breaker: { calls: 2 } } },
    );
    await list(port);
    for (let count = 0; count < 4; count++)
      await expect(first(client.send('refuse', {}))).rejects.toMatchObject({ message: 'sold out' });
    expect(events).toHaveLength(4);
  });

  it('sends a message again after a lost connection only if it is idempotent', async () => {
    const dropping = createServer((socket) => socket.once('data', () => socket.destroy()));
    await once(dropping.listen(0, '127.0.0.1'), 'listening');
    cleanup(() => dropping.close());
    const { port } = await startServer('good');
    const idempotent = (pattern) => pattern.cmd === 'who';
    const { list, client, who } = await startClient({ idempotent }, { balancing: { ejectAfterFailures: 0 } });
    await list(port);
    await list(portOf(dropping));
    expect([await who(), await who()]).toEqual(['good', 'good']);
    const count = () => first(client.send('count', {})).catch(({ message }) => message);
    expect(new Set([await count(), await count()])).toEqual(new Set([0, 'Connection closed']));
  });

  it("keeps to each request's lane and context, and closes a connection that is idle", async () => {
    const [stable, canary] = await Promise.all([startServer('stable'), startServer('canary')]);
    const lanes = { header: 'x-lane', metadata: 'lane' };
    const { app, list, client } = await startClient({}, { lanes, calls: { idleSocketMs: 200 } });
    await list(stable.port);
    await list(canary.port, { metadata: { lane: 'canary' } });
    const closed = once(stable.server, 'connection').then(([socket]) => once(socket, 'close'));
    const context = app.get(CallContext);
    const ask = (lane: string) =>
      new Promise((resolve) =>
        context.run({ 'x-lane': lane }, () =>
          client.send({ cmd: 'who' }, {}).subscribe((from) => resolve([from, context.lane])),
        ),
      );
    expect(await Promise.all(['a', 'canary', 'b'].map(ask))).toEqual([
      ['stable', 'a'],
      ['canary', 'canary'],
      ['stable', 'b'],
    ]);
    await closed;
    expect(await ask('c')).toEqual(['stable', 'c']);
  });

  it('refuses options with no service, or with an address', () => {
    expect(() => new NacosClientTcp({} as never)).toThrow('The NacosClientTcp option service is required');
    expect(() => new NacosClientTcp({ service: 'stock', port: 1 } as never)).toThrow('the address comes from Nacos');
  });
});
