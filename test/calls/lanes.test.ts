import { describe, expect, it } from '@jest/globals';
import { Controller, Get, Post, Req, UploadedFile, UseInterceptors } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter, FileInterceptor } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { setTimeout as delay } from 'node:timers/promises';
import { firstValueFrom as first } from 'rxjs';
import { CallContext, NacosHttpService, NacosModule, NamingService, remote, ServiceClient } from '../../lib/index.js';
import { closeAfterTest, moduleOf } from '../support/app.js';
import { reservePort } from '../support/ports.js';
import { eventually } from '../support/wait.js';
import { startBackend, startCaller } from './helpers.js';

const naming = { lanes: { header: 'X-Lane', metadata: 'lane' }, calls: { propagate: ['X-Tenant'] } };

@ServiceClient('stock')
class StockClient {
  @Get()
  ask(): Promise<any> {
    return remote();
  }
}

@Controller()
class OrdersController {
  constructor(
    private readonly stock: StockClient,
    private readonly http: NacosHttpService,
    private readonly namingService: NamingService,
  ) {}

  /** What `stock` saw of each kind of call. */
  @Post()
  async order() {
    await delay(Math.random() * 10);
    const balancer = await this.namingService.balancer('stock');
    const seen = [
      await this.stock.ask(),
      (await first(this.http.get('http://stock/'))).data,
      await (await this.http.fetch('http://stock/')).json(),
      await balancer.call(({ port }, _signal, headers) => ({ port, headers })),
    ];
    const ports = [balancer.pick().port, (await this.namingService.selectOneHealthyInstance('stock')).port];
    return { ports: [...ports, ...seen.map(({ port }) => port)], headers: seen.map(({ headers }) => headers) };
  }

  @Post('upload')
  @UseInterceptors(FileInterceptor('file'))
  upload(@UploadedFile() _file: unknown) {
    return this.order();
  }

  @Post('events')
  events(@Req() request) {
    return new Promise((resolve) => request.on('end', () => resolve(this.order())).resume());
  }
}

async function startStock() {
  const caller = await startCaller({ naming });
  const [stable, canary] = await Promise.all([startBackend(), startBackend()]);
  await caller.list(stable.port, { metadata: { lane: '' } });
  await caller.list(canary.port, { metadata: { lane: 'canary' } });
  const imports = [NacosModule.forRoot({ serverAddr: caller.nacos.serverAddr, naming })];
  return {
    ...caller,
    stable,
    canary,
    metadata: { imports, controllers: [OrdersController], providers: [StockClient] },
  };
}

const APPS = {
  Express: (metadata) => NestFactory.create(moduleOf(metadata), new ExpressAdapter(), { logger: false }),
  Fastify: (metadata) => NestFactory.create(moduleOf(metadata), new FastifyAdapter(), { logger: false }),
  'a testing module': async (metadata) => (await Test.createTestingModule(metadata).compile()).createNestApplication(),
};

async function listen(create, metadata) {
  const app = closeAfterTest(await create(metadata));
  await app.listen(0, '127.0.0.1');
  const url = await app.getUrl();
  return async (path: string, init: RequestInit) =>
    (await fetch(url + path, { method: 'POST', ...init })).json() as any;
}

describe('lanes and propagated headers', () => {
  it.each(Object.entries(APPS))('follow each of many concurrent requests (%s)', async (_name, create) => {
    const { stable, canary, metadata } = await startStock();
    const post = await listen(create, metadata);
    const check = async (index: number) => {
      const lane = [undefined, 'canary', 'unknown'][index % 3];
      const headers = {
        'content-type': 'application/json',
        'x-tenant': `t${index}`,
        'x-other': '1',
        ...(lane && { 'x-lane': lane }),
      };
      const reply = await post('/', { headers, body: JSON.stringify({ padding: 'x'.repeat(80_000) }) });
      expect(reply.ports).toEqual(Array(6).fill(lane === 'canary' ? canary.port : stable.port));
      const carried = reply.headers.map((seen) => [seen['x-lane'], seen['x-tenant'], seen['x-other']]);
      expect(carried).toEqual(Array(4).fill([lane, `t${index}`, undefined]));
    };
    for (let round = 0; round < 2; round++)
      await Promise.all(Array.from({ length: 12 }, (_, index) => check(index + round)));
  });

  it('survive an upload, and a handler that reads the body by itself', async () => {
    const { canary, metadata } = await startStock();
    const post = await listen(APPS.Express, metadata);
    const body = new FormData();
    body.set('file', new Blob([Buffer.alloc(500_000)]), 'a.bin');
    for (const path of ['/upload', '/events']) {
      expect((await post(path, { headers: { 'x-lane': 'canary' }, body })).ports).toEqual(Array(6).fill(canary.port));
    }
  });

  it('can be set for work that no request started, and for one call', async () => {
    const { app, http, stable, canary } = await startStock();
    const context = app.get(CallContext);
    const get = async (config = {}) => (await first(http.get('http://stock/', config))).data;
    await context.run({ 'X-Lane': 'canary', 'x-tenant': 'a' }, async () => {
      expect([context.lane, (await get()).port]).toEqual(['canary', canary.port]);
      expect(await get({ headers: { 'X-LANE': 'none', 'X-Tenant': 'b' } })).toMatchObject({
        port: stable.port,
        headers: { 'x-lane': 'none', 'x-tenant': 'b' },
      });
    });
    expect(context.headers).toEqual({});
    expect((await get({ headers: { 'X-Lane': 'canary' } })).port).toBe(canary.port);
    expect((await get({ nacos: { metadata: { lane: 'canary' } } })).port).toBe(canary.port);
  });

  it('fall back from a dead lane, and never into a lane', async () => {
    const { http, list, unlist, stable, canary } = await startStock();
    await list(await reservePort(), { metadata: { lane: 'dead' } });
    const get = (lane?: string) => first(http.get('http://stock/', { headers: { 'x-lane': lane } }));
    for (let count = 0; count < 5; count++) expect((await get('dead')).data.port).toBe(stable.port);
    stable.server.close();
    stable.server.closeAllConnections();
    await expect(get()).rejects.toBeDefined();
    await unlist(stable.port);
    await eventually(() => expect(get()).rejects.toThrow("each healthy one is in a lane that is not the call's"));
    expect(canary.seen.requests).toBe(0);
  });

  it("do not leak into a watcher's calls", async () => {
    const { app, http, naming: lookups, list } = await startStock();
    const context = app.get(CallContext);
    await context.run({ 'x-tenant': 'a' }, () =>
      Promise.all([lookups.getAllInstances('other'), http.fetch('http://stock/')]),
    );
    const seen: object[] = [];
    lookups.watch('stock').subscribe(() => seen.push(context.headers));
    await list(1);
    await eventually(() => expect(seen).toEqual([{}, {}]));
  });

  it('refuse to copy a header that describes one request', async () => {
    await expect(startCaller({ naming: { calls: { propagate: ['Content-Length'] } } })).rejects.toThrow(
      'one request only',
    );
  });
});

it.each([undefined, null])(
  'a filter on metadata that is %s takes only instances without the key',
  async (lane: any) => {
    const { http, list, naming: lookups } = await startCaller();
    const [stable, canary] = await Promise.all([startBackend(), startBackend()]);
    await list(stable.port);
    await list(canary.port, { metadata: { lane: 'canary' } });
    await lookups.balancer('stock', { metadata: {} });
    const filter = { metadata: { lane } };
    const balancer = await lookups.balancer('stock', filter);
    for (let count = 0; count < 15; count++) {
      const { data } = await first(http.get('http://stock/', { nacos: filter }));
      const picked = [data, balancer.pick(), await lookups.selectOneHealthyInstance('stock', filter)];
      expect(picked.map(({ port }) => port)).toEqual(Array(3).fill(stable.port));
    }
  },
);
