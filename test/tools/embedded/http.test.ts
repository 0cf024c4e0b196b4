import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { once } from 'node:events';
import { request } from 'node:http';
import { MAX_BODY_BYTES } from '../../../tools/embedded/http/form.js';
import { md5Of } from '../../../lib/transport/protocol/document.js';
import { eventually } from '../../support/wait.js';
import { connect, DOCUMENT, http, register, startServer } from './helpers.js';

const INSTANCE = { serviceName: 'stock', ip: '127.0.0.1', port: 7001 };

function poll(server: { serverAddr: string }, entries: string[][], init: RequestInit = {}) {
  const text = entries.map((fields) => `${fields.join('\u0002')}\u0001`).join('');
  return http(
    server,
    'POST /v1/cs/configs/listener',
    { 'Listening-Configs': text },
    { headers: { 'Long-Pulling-Timeout': '30000' }, ...init },
  );
}

describe('a long poll', () => {
  it('is held until one of its documents changes, and names that one', async () => {
    const server = await startServer();
    await server.publish('a', 'one');
    const held = poll(server, [
      ['a', 'DEFAULT_GROUP', md5Of('one')],
      ['b', 'PAY', '', 'dev'],
    ]);
    await eventually(() => server.listenerCount('a') === 1);
    await server.publish('b', 'other namespace', { group: 'PAY' });
    await server.publish('b', 'two', { group: 'PAY', namespace: 'dev' });
    expect((await held).text).toBe('b%02PAY%02dev%01\n');
    await eventually(() => server.listenerCount('a') === 0);
  });

  it('ends empty at its timeout', async () => {
    const server = await startServer({ timings: { longPollMinMs: 100 } });
    const held = poll(server, [['a', 'DEFAULT_GROUP', '']], { headers: { 'Long-Pulling-Timeout': '1' } });
    expect(await held).toMatchObject({ status: 200, text: '' });
  });

  it('is forgotten when its client goes', async () => {
    const server = await startServer();
    const controller = new AbortController();
    const held = poll(server, [['a', 'DEFAULT_GROUP', '']], { signal: controller.signal });
    await eventually(() => server.listenerCount('a') === 1);
    controller.abort();
    await expect(held).rejects.toMatchObject({ name: 'AbortError' });
    await eventually(() => server.listenerCount('a') === 0);
  });

  it('holds at most 10000 keys', async () => {
    const server = await startServer();
    const entries = Array.from({ length: 10_001 }, (_, index) => [`d${index}`, 'G', 'old']);
    expect((await poll(server, entries)).status).toBe(400);
    expect((await poll(server, entries.slice(1))).text.split('%01')).toHaveLength(10_001);
  });
});

describe('an instance registered over HTTP', () => {
  it('turns unhealthy without beats, and healthy again with one', async () => {
    const server = await startServer({ timings: { beatTimeoutMs: 400, beatIntervalMs: 70 } });
    await http(server, 'POST /v1/ns/instance', { ...INSTANCE, metadata: '{"zone":"east"}' });
    await eventually(() => expect(server.instances('stock')).toMatchObject([{ healthy: false }]));
    await eventually(async () => {
      expect((await http(server, 'PUT /v1/ns/instance/beat', INSTANCE)).json()).toMatchObject({
        code: 10_200,
        clientBeatInterval: 70,
      });
      expect(server.instances('stock')).toMatchObject([{ healthy: true, metadata: { zone: 'east' } }]);
    });
  });

  it('expires by the timings in its metadata, after which a light beat gets 20404', async () => {
    const server = await startServer();
    const metadata = 'preserved.heart.beat.interval=10,preserved.ip.delete.timeout=30';
    expect((await http(server, 'POST /v1/ns/instance', { ...INSTANCE, metadata })).text).toBe('ok');
    await eventually(() => server.instances('stock').length === 0, 10_000);
    expect((await http(server, 'PUT /v1/ns/instance/beat', INSTANCE)).json().code).toBe(20_404);
  });

  it('shares a service with those of gRPC clients, which it cannot remove', async () => {
    const server = await startServer();
    await register(await connect(server), 7002);
    await http(server, 'POST /v1/ns/instance', INSTANCE);
    await http(server, 'DELETE /v1/ns/instance', { ...INSTANCE, port: 7002 });
    expect((await http(server, 'GET /v1/ns/instance/list', INSTANCE)).json().hosts).toMatchObject([
      { port: 7002 },
      { port: 7001 },
    ]);
  });
});

describe('the HTTP port', () => {
  it.each([
    ['/', ''],
    ['registry/', '/registry'],
  ])('serves its address list under the context path %s', async (contextPath, prefix) => {
    const server = await startServer({ contextPath });
    expect(await (await fetch(`http://${server.serverAddr}${prefix}/serverlist`)).text()).toBe(server.serverAddr);
    expect((await http(server, 'GET /serverlist')).status).toBe(404);
  });

  it('lists the namespaces that hold something', async () => {
    const server = await startServer();
    await server.publish('a', 'one', { namespace: 'dev' });
    expect((await http(server, 'GET /v1/console/namespaces')).json().data).toMatchObject([
      { namespace: '', namespaceShowName: 'public', configCount: 0 },
      { namespace: 'dev', namespaceShowName: 'dev', configCount: 1 },
    ]);
  });

  it('refuses a form that a web page posts', async () => {
    const server = await startServer();
    const reply = await http(
      server,
      'POST /v1/cs/configs',
      { ...DOCUMENT, content: 'a: 1' },
      { headers: { Origin: 'http://page.test' } },
    );
    expect([reply.status, (await http(server, 'GET /v1/cs/configs', DOCUMENT)).status]).toEqual([403, 404]);
  });

  it.each([
    ['declares', { 'Content-Length': MAX_BODY_BYTES + 1 }, 1],
    ['sends', {}, MAX_BODY_BYTES + 1],
  ])('refuses a body that %s too much, without waiting for its end', async (_, headers, bytes) => {
    const server = await startServer();
    const post = request(`http://${server.serverAddr}/nacos/v1/cs/configs`, { method: 'POST', headers });
    post.on('error', () => {}).write(Buffer.alloc(bytes));
    const [response] = await once(post, 'response');
    expect(response.statusCode).toBe(413);
    post.destroy();
  });

  it('takes a document of 10 MiB and no more', async () => {
    const server = await startServer();
    const publish = (length: number) =>
      http(server, 'POST /v1/cs/configs', { ...DOCUMENT, content: 'x'.repeat(length) });
    expect((await publish(10 * 2 ** 20)).text).toBe('true');
    expect(await publish(10 * 2 ** 20 + 1)).toMatchObject({
      status: 400,
      text: expect.stringContaining('over 10485760'),
    });
  });

  it('answers any parameters with success or a refusal, never a failure of its own', async () => {
    const server = await startServer();
    const calls = [
      'POST /v1/cs/configs',
      'GET /v1/cs/configs',
      'POST /v1/cs/configs/listener',
      'GET /v1/ns/instance/list',
      'GET /v1/ns/service/list',
      'POST /v1/ns/instance',
      'PUT /v1/ns/instance',
      'PUT /v1/ns/instance/beat',
    ];
    const names = [
      'group',
      'content',
      'encryptedDataKey',
      'Listening-Configs',
      'serviceName',
      'port',
      'metadata',
      'beat',
      'pageNo',
    ];
    const value = fc.oneof(
      fc.constantFrom('', '-1', '[]', '{"a":{}}', '@@', '%', '\u0002\u0001', 'a\r\nb', '键'),
      fc.string(),
    );
    const valid = { ...DOCUMENT, ...INSTANCE, content: 'a: 1', pageNo: 1, pageSize: 1 };
    await fc.assert(
      fc.asyncProperty(
        fc.constantFrom(...calls),
        fc.dictionary(fc.constantFrom(...names), value, { maxKeys: 2 }),
        async (call, params) => {
          expect((await http(server, call, { ...valid, ...params })).status).toBeLessThan(500);
        },
      ),
      {
        seed: 1,
        numRuns: 200,
        examples: [
          ['POST /v1/cs/configs', { encryptedDataKey: 'a\r\n键' }],
          ['GET /v1/cs/configs', {}],
        ],
      },
    );
  });
});
