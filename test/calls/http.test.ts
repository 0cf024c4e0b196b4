import { afterEach, describe, expect, it, jest } from '@jest/globals';
import { HttpService } from '@nestjs/axios';
import axios from 'axios';
import dns from 'node:dns';
import { once } from 'node:events';
import { Agent } from 'node:https';
import { text } from 'node:stream/consumers';
import { firstValueFrom as first } from 'rxjs';
import { NacosHttpService } from '../../lib/index.js';
import { startApp, startNacos, TRANSPORTS } from '../support/app.js';
import { certificates } from '../support/certificates.js';
import { startChild } from '../support/child.js';
import { cleanup, setEnv } from '../support/cleanup.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { eventually } from '../support/wait.js';
import { callerWith, startBackend, startCaller } from './helpers.js';

afterEach(() => void jest.restoreAllMocks());

describe('NacosHttpService', () => {
  it("has each of HttpService's methods", async () => {
    const { http } = await callerWith();
    const theirs = Object.getOwnPropertyNames(HttpService.prototype);
    expect(theirs.filter((name) => !(name in http)).sort()).toEqual(['axiosRef', 'makeObservable']);

    for (const method of ['post', 'put', 'patch'] as const) {
      const { data } = await first(http[method]('http://stock/items', { sku: '早' }));
      expect(data).toMatchObject({ method: method.toUpperCase(), body: '{"sku":"早"}' });
      const form = await first(http[`${method}Form`]('http://stock/items', { sku: 'a1' }));
      expect(form.data.headers['content-type']).toMatch(/^multipart\/form-data; boundary=/);
      expect(form.data.body).toContain('name="sku"\r\n\r\na1');
    }
    expect((await first(http.delete('http://stock/1', { data: 'why' }))).data).toMatchObject({
      method: 'DELETE',
      body: 'why',
    });
    expect((await first(http.head('http://stock/1'))).status).toBe(200);
    expect((await first(http.request({ url: 'http://stock', method: 'OPTIONS' }))).data.method).toBe('OPTIONS');
  });

  it.each(TRANSPORTS)(
    'reads the host as a service name, in its letter case, and never asks DNS (%s)',
    async (transport) => {
      const { http, list } = await startCaller({ transport });
      const [lower, upper, grouped] = await Promise.all([startBackend(), startBackend(), startBackend()]);
      await list(lower.port);
      await list(upper.port, {}, 'Stock_API');
      await list(grouped.port, { group: 'SHOP' });
      const lookup = jest.spyOn(dns, 'lookup');
      const get = async (...args: Parameters<typeof http.get>) => (await first(http.get(...args))).data;

      expect(await get('http://stock/a%2Fb?x=1#top', { params: { y: 'é' } })).toMatchObject({
        port: lower.port,
        url: '/a%2Fb?x=1&y=%C3%A9',
      });
      expect(await get('LB://Stock_API?x=1')).toMatchObject({ port: upper.port, url: '/?x=1' });
      expect(await get('/items', { baseURL: 'lb://Stock_API/v1/' })).toMatchObject({
        port: upper.port,
        url: '/v1/items',
      });
      expect(await get('http://SHOP@@stock/')).toMatchObject({ port: grouped.port });
      expect(await get('http://stock/', { nacos: { group: 'SHOP' } })).toMatchObject({ port: grouped.port });
      for (const host of ['STOCK', 'localhost', `127.0.0.1:${lower.port}`]) {
        await expect(get(`http://${host}/`)).rejects.toMatchObject({
          code: 'NO_INSTANCE',
          message: expect.stringContaining(host),
        });
      }
      expect(lookup).not.toHaveBeenCalled();
    },
  );

  it('refuses a URL with no service, one with a password, and a misspelt option', async () => {
    const { http, seen } = await callerWith();
    for (const url of ['/items', 'stock/items', 'ftp://stock/', 'http:///items', 'http://me:s3cret@stock/']) {
      const error = await first(http.get(url)).catch((caught) => caught);
      expect(error.code).toBe('INVALID_ARGUMENT');
      expect(error.message).not.toContain('s3cret');
    }
    const misspelt = http.get('http://stock/', { nacos: { metdata: { version: 'v2' } } as never });
    await expect(first(misspelt)).rejects.toThrow('The nacos option metdata is unknown');
    expect(seen.requests).toBe(0);
  });

  it('sends nothing until it is subscribed to, and keeps its connection', async () => {
    const { http, seen } = await callerWith();
    const call$ = http.post('http://stock/', {});
    for (let count = 0; count < 5; count++) await first(call$);
    expect(seen).toEqual({ requests: 5, connections: 1 });
  });

  it('uses TLS for an instance whose metadata says secure, and verifies it', async () => {
    const { http, list } = await startCaller();
    const { ca, server } = await certificates();
    const { port } = await startBackend(undefined, server);
    await list(port, { metadata: { secure: 'TRUE' } });
    await list(port, {}, 'unmarked');
    const httpsAgent = new Agent({ ca });
    await expect(first(http.get('http://stock/'))).rejects.toThrow(/certificate/);
    expect((await first(http.get('http://stock/', { httpsAgent }))).data.port).toBe(port);
    expect((await first(http.get('https://unmarked/', { httpsAgent }))).data.port).toBe(port);
  });

  it("ignores HTTP_PROXY and the host's axios defaults", async () => {
    const { http } = await callerWith();
    const proxy = await startBackend();
    const url = `http://127.0.0.1:${proxy.port}`;
    setEnv({ HTTP_PROXY: url, http_proxy: url, NO_PROXY: '', no_proxy: '' });
    axios.defaults.headers.common.Authorization = 'Bearer for-somebody-else';
    axios.defaults.params = { apiKey: 'for-somebody-else' };
    cleanup(() => (delete axios.defaults.headers.common.Authorization, delete axios.defaults.params));

    expect(JSON.stringify((await first(http.get('http://stock/'))).data)).not.toContain('somebody');
    expect(proxy.seen.requests).toBe(0);
    expect(axios.defaults.params).toBeDefined();
  });

  it('runs interceptors, which can send a failed request again', async () => {
    const { http } = await callerWith((request, response) =>
      response.writeHead(request.headers.authorization ? 200 : 401).end(),
    );
    const instance = await http.getAxiosRef();
    instance.interceptors.response.use(undefined, ({ config }) =>
      instance({ ...config, headers: { Authorization: 'new' } }),
    );
    const response = await first(http.get('lb://stock/items'));
    expect([response.status, response.config.url]).toEqual([200, 'lb://stock/items']);
  });

  it("follows a redirect to the service's own name without DNS", async () => {
    const { http } = await callerWith((request, response) =>
      request.url === '/old'
        ? response.writeHead(302, { Location: 'http://stock/new' }).end()
        : response.end(request.url),
    );
    // Nothing may be resolved even if this fails.
    const lookup = jest.fn((_host, _options, done: any) => done(new Error('asked DNS')));
    expect((await first(http.get('http://stock/old', { lookup }))).data).toBe('/new');
  });

  it.each(['json', 'stream'] as const)('aborts the request when unsubscribed (%s)', async (responseType) => {
    const { http, server, seen, log } = await callerWith(() => undefined);
    for (let count = 0; count < 3; count++) {
      const subscription = http.get('http://stock/', { responseType }).subscribe();
      const [, response] = await once(server, 'request');
      subscription.unsubscribe();
      await once(response, 'close');
    }
    expect(seen.requests).toBe(3);
    expect(log.lines('warn')).toEqual([]);
  });

  it('sends nothing for a call that is unsubscribed before it leaves', async () => {
    const { http, seen } = await callerWith();
    await first(http.post('http://stock/'));
    const subscription = http.post('http://stock/').subscribe();
    await new Promise((resolve) => process.nextTick(resolve));
    subscription.unsubscribe();
    await first(http.post('http://stock/'));
    await first(http.post('http://stock/'));
    expect(seen.requests).toBe(3);
  });

  it('leaves a stream open once it is handed over', async () => {
    let finish!: () => void;
    const { http } = await callerWith((_, response) => (response.write('a'), (finish = () => response.end('b'))));
    const { data } = await first(http.get('http://stock/', { responseType: 'stream' }));
    finish();
    expect(await text(data)).toBe('ab');
  });

  it('has a default timeout, which is not tried again', async () => {
    const { http, list } = await startCaller({ naming: { calls: { timeoutMs: 400 } } });
    const backends = await Promise.all([startBackend(() => undefined), startBackend(() => undefined)]);
    for (const { port } of backends) await list(port);
    await expect(first(http.get('http://stock/'))).rejects.toMatchObject({ code: 'ECONNABORTED' });
    await expect(first(http.get('http://stock/'))).rejects.toThrow('timeout of 400ms exceeded');
    expect(backends[0].seen.requests + backends[1].seen.requests).toBeLessThanOrEqual(2);
  });

  it('keeps to the timeout while Nacos is silent, and works once it answers', async () => {
    const { nacos, port } = await callerWith();
    const proxy = await FaultProxy.start(nacos);
    proxy.silence();
    const { app } = await startApp({ serverAddr: proxy.serverAddr });
    const http = app.get(NacosHttpService);
    await expect(first(http.get('http://stock/', { timeout: 50 }))).rejects.toThrow('while asking Nacos for "stock"');
    await proxy.restore({ dropSilent: true });
    await eventually(async () => expect((await first(http.get('http://stock/'))).data.port).toBe(port));
  });

  it('fails with CLOSED after the app has closed', async () => {
    const { app } = await startApp({ serverAddr: (await startNacos()).serverAddr });
    const http = app.get(NacosHttpService);
    await app.close();
    await expect(first(http.get('http://stock/'))).rejects.toMatchObject({ code: 'CLOSED' });
  });
});

it('loads axios and grpc-js only when they are used, and lets the process exit with a connection kept', async () => {
  const { nacos, list } = await startCaller();
  await list((await startBackend()).port);
  const child = startChild('test/apps/calls-loading.ts', { args: [nacos.serverAddr] });
  expect(await child.exited).toEqual({ code: 0, signal: null });
  expect(child.output).toBe('[]\n["@nestjs/axios","axios"]\n');
});
