import { describe, expect, it } from '@jest/globals';
import { Controller, Get, Query, Res, UseGuards } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ClientProxyFactory, MessagePattern, Transport } from '@nestjs/microservices';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { type ClientHttp2Session, connect as connectHttp2, constants } from 'node:http2';
import { connect, type Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as delay } from 'node:timers/promises';
import { firstValueFrom } from 'rxjs';
import { NacosModule, NacosRegistration, type NamingOptions } from '../../lib/index.js';
import { closeAfterTest, moduleOf, startNacos } from '../support/app.js';
import { cleanup } from '../support/cleanup.js';
import { portOf } from '../support/fault-proxy.js';
import { eventually } from '../support/wait.js';
import { createStock, ignoreStalls, PLATFORMS } from './helpers.js';

describe('a closing HTTP/2 app', () => {
  async function startStock(naming: NamingOptions) {
    const held: (() => void)[] = [];
    @Controller()
    class WorkController {
      @Get()
      async work(@Query('hold') hold?: string) {
        if (hold) await new Promise<void>((resolve) => held.push(resolve));
        return 'done';
      }
    }
    const { serverAddr } = await startNacos();
    const nacos = NacosModule.forRoot({ serverAddr, appName: 'stock', naming: { register: true, ...naming } });
    const module = moduleOf({ imports: [nacos], controllers: [WorkController] });
    const app = closeAfterTest(
      await NestFactory.create(module, new FastifyAdapter({ http2: true }), { logger: false }),
    );
    await app.listen(0, '127.0.0.1');
    await app.get(NacosRegistration).register();
    const url = `http://127.0.0.1:${portOf(app.getHttpServer())}`;
    const open = () => {
      const session = connectHttp2(url).on('error', () => undefined);
      cleanup(() => session.destroy());
      return session;
    };
    return { app, held, open };
  }
  const call = (session: ClientHttp2Session, path = '/') => text(session.request({ ':path': path }));

  it('sends GOAWAY with no failed request, and serves new connections until it stops accepting', async () => {
    ignoreStalls();
    const { app, held, open } = await startStock({ drainMs: 1500, drainTimeoutMs: 600_000 });
    const session = open();
    const slow = call(session, '/?hold=1');
    await eventually(() => held.length === 1);
    const goAway = once(session, 'goaway');
    const closing = app.close();
    while (!session.closed) expect(await call(session)).toBe('done');
    expect((await goAway)[0]).toBe(0);

    const later = open();
    const laterGoAway = once(later, 'goaway');
    expect(await call(later)).toBe('done');
    await laterGoAway;
    held[0]();
    expect(await slow).toBe('done');
    await closing;
  });

  it('waits for a handler whose caller has gone only until it has answered', async () => {
    const { app, held, open } = await startStock({ drainMs: 0, drainTimeoutMs: 600_000 });
    const accepted = once(app.getHttpServer(), 'request');
    const request = open().request({ ':path': '/?hold=1' });
    const [, response] = await accepted;
    await eventually(() => held.length === 1);
    request.close(constants.NGHTTP2_CANCEL);
    await once(response, 'close');
    const closing = app.close().then(() => 'closed');
    expect(await Promise.race([closing, delay(600, 'waiting')])).toBe('waiting');
    held[0]();
    expect(await closing).toBe('closed');
    // The test holds the response, so no garbage collection has ended the wait.
    expect(response.stream.destroyed).toBe(true);
  });

  it('ends by the deadline with a request that never does', async () => {
    const { app, held, open } = await startStock({ drainMs: 0, drainTimeoutMs: 300 });
    const session = open();
    const endless = call(session, '/?hold=1').catch(() => '');
    await eventually(() => held.length === 1);
    await app.close();
    expect(await endless).toBe('');
  });
});

async function openWebSocket(stock: Awaited<ReturnType<typeof createStock>>, onAccepted: (socket: Socket) => void) {
  const port = await stock.listen();
  await stock.reaches('registered');
  const client = connect(port, '127.0.0.1');
  client.write('GET / HTTP/1.1\r\nHost: stock\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n');
  onAccepted((await once(stock.app.getHttpServer(), 'upgrade'))[1]);
  return client;
}

it.each(PLATFORMS)('a WebSocket stays open for the teardown hooks, and then is closed (%s)', async (platform) => {
  ignoreStalls();
  const { serverAddr } = await startNacos();
  let accepted: Socket | undefined;
  const hook = { provide: 'hook', useValue: { beforeApplicationShutdown: () => accepted!.write('goodbye') } };
  const naming = { register: true, drainMs: 100, drainTimeoutMs: 600_000 };
  const stock = await createStock({ serverAddr, naming }, { platform, providers: [hook] });
  const client = await openWebSocket(stock, (socket) => (accepted = socket));
  const [heard] = await Promise.all([text(client), stock.app.close()]);
  expect(heard).toBe('goodbye');
  expect(stock.log.text).toContain('Serving for');
});

it.each(PLATFORMS)('a long poll of Socket.IO is not waited for, and gets the goodbye (%s)', async (platform) => {
  const { serverAddr } = await startNacos();
  let poll: ServerResponse | undefined;
  @Controller()
  class PollController {
    @Get('socket.io')
    hold(@Res() response: ServerResponse & { raw?: ServerResponse }) {
      poll = response.raw ?? response;
    }

    beforeApplicationShutdown() {
      poll!.end('goodbye');
    }
  }
  const naming = { register: true, drainMs: 100, drainTimeoutMs: 600_000 };
  const stock = await createStock({ serverAddr, naming }, { platform, controllers: [PollController] });
  const reply = fetch(`http://127.0.0.1:${await stock.listen()}/socket.io?EIO=4&transport=polling&sid=a1`);
  await stock.reaches('registered');
  await eventually(() => poll !== undefined);
  await stock.app.close();
  expect(await (await reply).text()).toBe('goodbye');
});

it('a WebSocket that a teardown hook waits for is closed at the deadline', async () => {
  const { serverAddr } = await startNacos();
  let closed: Promise<unknown> | undefined;
  const hook = { provide: 'hook', useValue: { onModuleDestroy: () => closed } };
  const naming = { register: true, drainMs: 0, drainTimeoutMs: 500 };
  const stock = await createStock({ serverAddr, naming }, { providers: [hook] });
  const client = await openWebSocket(stock, (socket) => void (closed = once(socket, 'close')));
  const [heard] = await Promise.all([text(client), stock.app.close()]);
  expect(heard).toBe('');
});

it('a hybrid app waits for a TCP message that is still in a guard, but not for health checks', async () => {
  const events: string[] = [];
  let letIn: ((isAllowed: boolean) => void) | undefined;
  @Controller()
  class StockController {
    @MessagePattern('count')
    @UseGuards({ canActivate: () => new Promise<boolean>((resolve) => (letIn = resolve)) })
    count() {
      return events.push('answered');
    }

    @MessagePattern({ cmd: 'ping' })
    ping() {
      return 'pong';
    }
  }
  const { serverAddr } = await startNacos();
  const hook = { provide: 'hook', useValue: { onModuleDestroy: () => events.push('teardown') } };
  const naming = { register: true, drainMs: 200, drainTimeoutMs: 600_000, probes: ['{"cmd":"ping"}'] };
  const stock = await createStock({ serverAddr, naming }, { controllers: [StockController], providers: [hook] });
  const tcp = stock.app.connectMicroservice({ transport: Transport.TCP, options: { host: '127.0.0.1', port: 0 } });
  await stock.app.startAllMicroservices();
  await stock.listen();
  await stock.reaches('registered');
  const options = { host: '127.0.0.1', port: portOf(tcp.unwrap()) };
  const client = ClientProxyFactory.create({ transport: Transport.TCP, options });
  cleanup(() => client.close());
  const answer = firstValueFrom(client.send('count', {}));
  await eventually(() => letIn !== undefined);

  const closing = stock.app.close();
  for (; stock.app.getHttpServer().listening; await delay(10)) await firstValueFrom(client.send({ cmd: 'ping' }, {}));
  await delay(400);
  letIn!(true);
  await Promise.all([answer, closing]);
  expect(events).toEqual(['answered', 'teardown']);
});
