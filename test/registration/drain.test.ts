import { describe, expect, it } from '@jest/globals';
import { Controller, Get, Global, Module, Query, Res } from '@nestjs/common';
import { once } from 'node:events';
import { Agent, get, type IncomingMessage, type ServerResponse } from 'node:http';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as delay } from 'node:timers/promises';
import {
  getNacosToken,
  NacosHttpService,
  NacosModule,
  NacosRegistration,
  type NamingOptions,
} from '../../lib/index.js';
import { startNacos } from '../support/app.js';
import { cleanup } from '../support/cleanup.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { eventually } from '../support/wait.js';
import { createStock, ignoreStalls, PLATFORMS } from './helpers.js';

/** Longer than a test may take, so a close that waits for it fails the test. */
const FOR_EVER = 600_000;
/** More than the buffers of a socket take. */
const LARGE_BYTES = 30_000_000;

async function startStock(naming: NamingOptions, extras: Parameters<typeof createStock>[1] = {}) {
  const nacos = await startNacos();
  const proxy = await FaultProxy.start(nacos);
  const events: string[] = [];
  const held: (() => void)[] = [];

  @Controller()
  class WorkController {
    @Get()
    async work(@Query('hold') hold?: string) {
      if (hold) await new Promise<void>((resolve) => held.push(resolve));
      events.push('answered');
      return 'done';
    }

    @Get('stream')
    async stream(@Res() response: ServerResponse) {
      response.write('first');
      await new Promise<void>((resolve) => held.push(resolve));
      events.push('answered');
      response.end();
    }

    @Get('large')
    large() {
      return 'x'.repeat(LARGE_BYTES);
    }
  }
  const hookOf = (name: string) => ({ provide: name, useValue: { onModuleDestroy: () => events.push(name) } });
  @Global()
  @Module({ providers: [hookOf('global teardown')] })
  class GlobalModule {}

  const stock = await createStock(
    { serverAddr: proxy.serverAddr, requestTimeoutMs: 30_000, naming: { register: true, ...naming } },
    {
      ...extras,
      imports: [GlobalModule, ...(extras.imports ?? [])],
      controllers: [WorkController],
      providers: [hookOf('root teardown')],
    },
  );
  const port = await stock.listen();
  await stock.reaches('registered');
  const agent = new Agent({ keepAlive: true });
  cleanup(() => agent.destroy());
  const call = async (path = '/') => {
    const [response] = (await once(get({ host: '127.0.0.1', port, path, agent }), 'response')) as [IncomingMessage];
    return { body: await text(response), connection: response.headers.connection };
  };
  return { ...stock, nacos, proxy, events, held, port, call };
}

describe('a closing app', () => {
  it.each(PLATFORMS)(
    'deregisters, serves on, stops accepting, finishes, and then tears down (%s)',
    async (platform) => {
      ignoreStalls();
      const { app, nacos, call, events, held, log } = await startStock({ drainMs: 800 }, { platform });
      expect(await call()).toEqual({ body: 'done', connection: 'keep-alive' });
      const slow = call('/?hold=1');
      await eventually(() => held.length === 1);

      const startedAt = performance.now();
      const closing = app.close();
      await eventually(() => nacos.instances('stock').length === 0);
      expect(await call()).toEqual({ body: 'done', connection: 'close' });
      await eventually(() => !app.getHttpServer().listening);
      expect(performance.now() - startedAt).toBeGreaterThan(790);
      await expect(call()).rejects.toMatchObject({ code: 'ECONNREFUSED' });

      await delay(300);
      held[0]();
      expect(await slow).toEqual({ body: 'done', connection: 'close' });
      await closing;
      expect(events).toEqual(['answered', 'answered', 'answered', 'root teardown', 'global teardown']);
      expect(log.lines('warn').filter((line) => !/stock\.yaml|enableShutdownHooks/.test(line))).toEqual([]);
    },
  );

  it.each(PLATFORMS)('serves through its drain under return503OnClosing (%s)', async (platform) => {
    ignoreStalls();
    const { app, call, reaches } = await startStock({ drainMs: 800 }, { platform, return503OnClosing: true });
    await call();
    const closing = app.close();
    await reaches('draining');
    expect((await call()).body).toBe('done');
    await closing;
  });

  it.each(PLATFORMS)('waits for a handler whose caller has gone (%s)', async (platform) => {
    const { app, port, held, events } = await startStock({ drainMs: 0, drainTimeoutMs: FOR_EVER }, { platform });
    const request = get({ host: '127.0.0.1', port, path: '/?hold=1' }).on('error', () => undefined);
    await eventually(() => held.length === 1);
    request.destroy();
    const closing = app.close();
    await delay(800);
    held[0]();
    await closing;
    expect(events).toEqual(['answered', 'root teardown', 'global teardown']);
  });

  it.each([true, false])('waits a while for one that had begun its response, which ends it: %s', async (ends) => {
    const { app, port, held, events } = await startStock({ drainMs: 0, drainTimeoutMs: FOR_EVER });
    const request = get({ host: '127.0.0.1', port, path: '/stream' }).on('error', () => undefined);
    await once(request, 'response');
    request.destroy();
    const closing = app.close();
    if (ends) await delay(800).then(held[0]);
    await closing;
    expect(events).toEqual([...(ends ? ['answered'] : []), 'root teardown', 'global teardown']);
  });

  it('does not wait for an upload to a gateway that its caller gave up', async () => {
    const { serverAddr } = await startNacos();
    const stock = await createStock({ serverAddr, naming: { register: true, drainMs: 0, drainTimeoutMs: FOR_EVER } });
    let isRouted = false;
    stock.app.use(stock.app.get(NacosHttpService).proxy(() => ((isRouted = true), { service: 'orders' })));
    const socket = connect(await stock.listen(), '127.0.0.1');
    await stock.reaches('registered');
    socket.write('POST / HTTP/1.1\r\nHost: stock\r\nContent-Length: 10\r\n\r\nhalf');
    await eventually(() => isRouted);
    socket.destroy();
    await stock.app.close();
    expect(stock.log.text).not.toContain('unfinished');
  });

  it('sends a large reply whole to a caller that reads slowly', async () => {
    const { app, port } = await startStock({ drainMs: 0, drainTimeoutMs: FOR_EVER });
    const [response] = await once(get({ host: '127.0.0.1', port, path: '/large' }), 'response');
    const closing = app.close();
    await delay(600);
    expect((await text(response)).length).toBe(LARGE_BYTES);
    await closing;
  });

  it('closes at once if it served only probes', async () => {
    const { app, nacos, port } = await startStock({ drainMs: FOR_EVER });
    const closed = once(app.getHttpServer(), 'connection').then(([socket]) => once(socket, 'close'));
    get({ host: '127.0.0.1', port, path: '/health', agent: false }, (response) => response.resume());
    await closed;
    await app.close();
    expect(nacos.instances('stock')).toEqual([]);
  });

  it('does not wait for callers if it was never listed', async () => {
    const { serverAddr } = await startNacos();
    const stock = await createStock({ serverAddr, naming: { register: { ready: () => false }, drainMs: FOR_EVER } });
    const probe = await fetch(`http://127.0.0.1:${await stock.listen()}/`);
    expect(probe.status).toBe(404);
    await stock.app.close();
  });

  it.each(PLATFORMS)('drops a request that outlasts drainTimeoutMs, and says so (%s)', async (platform) => {
    const { app, call, held, log } = await startStock({ drainMs: 0, drainTimeoutMs: 300 }, { platform });
    const endless = call('/?hold=1').catch((error) => error.code);
    await eventually(() => held.length === 1);
    await app.close();
    expect(await endless).toBe('ECONNRESET');
    expect(log.text).toContain('Closing with 1 requests unfinished');
  });

  it.each([
    ['silence', 600],
    ['refuse', FOR_EVER],
  ] as const)('does not wait out a Nacos that is gone (%s)', async (fault, drainTimeoutMs) => {
    ignoreStalls();
    const { app, proxy, call, events } = await startStock({ drainMs: 200, drainTimeoutMs });
    await call();
    await proxy[fault]();
    let isClosed = false;
    void app.close().then(() => (isClosed = true));
    // Short of each wait for Nacos.
    await eventually(() => isClosed, 1400);
    expect(events).toEqual(['answered', 'root teardown', 'global teardown']);
  });

  it('waits for the handlers of pipelined requests whose client has gone, and no longer', async () => {
    const { app, port, held, events } = await startStock({ drainMs: 0, drainTimeoutMs: FOR_EVER });
    const socket = connect(port, '127.0.0.1');
    socket.write('GET /?hold=1 HTTP/1.1\r\nHost: stock\r\n\r\n'.repeat(3));
    await eventually(() => expect(held).toHaveLength(3));
    socket.destroy();
    const closing = app.close();
    for (const release of held) await delay(300).then(release);
    await closing;
    expect(events).toEqual(['answered', 'answered', 'answered', 'root teardown', 'global teardown']);
  });

  it('counts drainMs from an earlier deregister()', async () => {
    const { app, registration, call, log } = await startStock({ drainMs: 200 });
    await registration.deregister();
    await delay(220);
    expect(await call()).toEqual({ body: 'done', connection: 'keep-alive' });
    await app.close();
    expect(log.text).not.toContain('Serving for');
  });

  it('leaves every Nacos that it is registered in before it waits', async () => {
    ignoreStalls();
    const second = await startNacos();
    const naming = { register: { serviceName: 'stock' }, drainMs: 800 };
    const imports = [NacosModule.forRoot({ name: 'second', serverAddr: second.serverAddr, naming })];
    const { app, nacos, call } = await startStock({ drainMs: 800 }, { imports });
    await app.get<NacosRegistration>(getNacosToken(NacosRegistration, 'second')).register();
    await call();
    const closing = app.close();
    await eventually(() => [...nacos.instances('stock'), ...second.instances('stock')].length === 0);
    expect((await call()).body).toBe('done');
    await closing;
  });

  it('is left alone when registration is off', async () => {
    const { serverAddr } = await startNacos();
    const seen: boolean[] = [];
    const hook = {
      provide: 'hook',
      useValue: { onModuleDestroy: () => seen.push(stock.app.getHttpServer().listening) },
    };
    const stock = await createStock({ serverAddr, naming: { drainMs: FOR_EVER } }, { providers: [hook] });
    await fetch(`http://127.0.0.1:${await stock.listen()}/`);
    await stock.app.close();
    expect(seen).toEqual([true]);
  });
});
