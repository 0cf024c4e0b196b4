import { expect, it, jest } from '@jest/globals';
import { Body, Param, Post, Query } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { Socket } from 'node:net';
import { firstValueFrom as first } from 'rxjs';
import { NacosHttpService, remote, ServiceClient } from '../../lib/index.js';
import { NacosTestingModule, type NacosTestingOptions } from '../../tools/testing/index.js';
import { closeAfterTest } from '../support/app.js';
import { cleanup } from '../support/cleanup.js';

@ServiceClient('stock')
class StockClient {
  @Post('items/:sku')
  reserve(@Param('sku') _sku: string, @Body() _order: object, @Query('tag') _tags?: string[]): Promise<any> {
    return remote({ idempotent: true });
  }
}

async function start(options: NacosTestingOptions) {
  const metadata = { imports: [NacosTestingModule.forRoot(options)], providers: [StockClient] };
  const app = closeAfterTest(await Test.createTestingModule(metadata).compile());
  return { stock: app.get(StockClient), http: app.get(NacosHttpService), nacos: NacosTestingModule.fakeOf(app) };
}

it('the test double answers each kind of HTTP call with no socket', async () => {
  const connect = jest.spyOn(Socket.prototype, 'connect');
  cleanup(() => connect.mockRestore());
  const { stock, http } = await start({ answers: { stock: (request) => request } });
  expect(await stock.reserve('a1', { count: 2 }, ['x', 'y'])).toMatchObject({
    method: 'POST',
    path: '/items/a1',
    query: { tag: ['x', 'y'] },
    headers: { 'content-type': 'application/json' },
    body: { count: 2 },
  });
  expect((await first(http.put('http://stock:8080/a', { b: 1 }))).data).toMatchObject({ path: '/a', body: { b: 1 } });
  expect((await first(http.postForm('http://stock/form', { b: 1 }))).data.path).toBe('/form');
  expect(await (await http.fetch('http://stock/b?c=1')).json()).toMatchObject({ query: { c: '1' } });
  expect(connect).not.toHaveBeenCalled();
});

it('the test double can fail, and calls are retried as they would be', async () => {
  const { stock, nacos } = await start({ services: { stock: ['a:1', 'b:2'] } });
  await nacos.answer('stock', ({ instance }) => (instance === 'a:1' ? new Response(null, { status: 503 }) : instance));
  for (let count = 0; count < 8; count++) expect(await stock.reserve('a1', {})).toBe('b:2');

  const soldOut = Response.json({ why: 'sold out' }, { status: 409 });
  await nacos.answer('stock', () => soldOut);
  for (const sku of ['a1', 'a2']) {
    await expect(stock.reserve(sku, {})).rejects.toMatchObject({ status: 409, body: { why: 'sold out' } });
  }
  await nacos.answer('stock', () => Promise.reject(new Error('down')));
  await expect(stock.reserve('a1', {})).rejects.toThrow('"stock" gave no answer: down');
});

it('the test double answers under fake timers', async () => {
  const { http } = await start({ answers: { stock: () => 'ok' } });
  await http.getAxiosRef();
  jest.useFakeTimers();
  cleanup(() => jest.useRealTimers());
  expect((await first(http.post('http://stock/', { a: 1 }))).data).toBe('ok');
  expect(await (await http.fetch('http://stock/', { method: 'POST', body: 'a' })).json()).toBe('ok');
});
