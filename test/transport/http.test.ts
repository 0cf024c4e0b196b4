import { describe, expect, it } from '@jest/globals';
import axios from 'axios';
import { md5Of } from '../../lib/transport/protocol/document.js';
import { startApp, startNacos } from '../support/app.js';
import { cleanup } from '../support/cleanup.js';
import { type HttpCall, scriptedHttp } from '../support/scripted-nacos.js';
import { collect, eventually } from '../support/wait.js';

const ip = '127.0.0.1';
const document =
  (content: string) =>
  ({ response }: HttpCall) =>
    response.writeHead(200, { 'Content-MD5': md5Of(content) }).end(content);
const keysOf = ({ params }: HttpCall) => params.get('Listening-Configs')!.split('\u0001').slice(0, -1);

describe('config over HTTP', () => {
  it('polls 3,000 documents a task, and one namespace a task', async () => {
    const server = await scriptedHttp({ '/listener': () => undefined });
    const { transport } = await startApp(server.options);
    const entry = (dataId: string, namespace = 'public') => ({ key: { dataId, group: 'G', namespace }, md5: '' });
    await transport.config.listen([...Array.from({ length: 3001 }, (_, i) => entry(`d${i}`)), entry('d', 'blue')]);
    await eventually(() => server.received('/listener').length === 3);
    const polls = server.received('/listener').map((call) => `${call.params.get('tenant')} ${keysOf(call).length}`);
    expect(polls.sort()).toEqual(['blue 1', 'null 1', 'null 3000']);
  });

  it('ends its poll with the last watcher', async () => {
    const nacos = await startNacos();
    const seen = collect((await startApp({ serverAddr: nacos.serverAddr, transport: 'http' })).config.watchConfig('a'));
    await eventually(() => nacos.listenerCount('a') === 1);
    seen.stop();
    await eventually(() => expect(nacos.listenerCount('a')).toBe(0));
  });

  it.each([
    ['is not held', () => ''],
    ['is refused', ({ response }: HttpCall) => response.writeHead(403).end('authorization failed!')],
  ])('pauses between polls when each %s', async (_, answer) => {
    const times: number[] = [];
    const listener = (call: HttpCall) => (times.push(performance.now()), answer(call));
    const server = await scriptedHttp({ '/configs': document('one'), '/listener': listener });
    collect((await startApp(server.options)).config.watchConfig('a'));
    await eventually(() => times.length >= 6);
    expect(times[5] - times[1]).toBeGreaterThan(150);
  });

  it.each([
    ["a proxy's 404", ({ response }: HttpCall) => response.writeHead(404).end('<html>Not Found</html>')],
    ["a gateway's page with 200", () => '<html>Back soon</html>'],
    ['a redirect', ({ response }: HttpCall) => response.writeHead(302, { location: '/elsewhere' }).end()],
  ])('takes %s for neither content nor absence', async (_, route) => {
    const server = await scriptedHttp({ '/configs': route, '/elsewhere': document('other') });
    await expect((await startApp(server.options)).config.getConfig('a')).rejects.toThrow(
      /answered (404|302)|not from Nacos/,
    );
    expect(server.received('/elsewhere')).toEqual([]);
  });

  it.each(['1.4.8', '2.2.3', undefined])('publishes nothing with casMd5 to version %s', async (version) => {
    const server = await scriptedHttp({ '/server/state': () => ({ version }), '/configs': document('old') });
    const publishing = (await startApp(server.options)).config.publishConfig('a', 'x', { casMd5: md5Of('old') });
    await expect(publishing).rejects.toMatchObject({ code: 'NOT_SUPPORTED' });
    expect(server.received('/configs').filter(({ request }) => request.method === 'POST')).toEqual([]);
  });

  it("does not take Nacos 1's 500 for a bad name for an outage", async () => {
    const server = await scriptedHttp({
      '/configs': ({ response }) => response.writeHead(500).end('caused: invalid dataId : a@b;'),
    });
    await expect((await startApp(server.options)).config.getConfig('a@b')).rejects.toMatchObject({
      code: 'INVALID_ARGUMENT',
    });
  });

  it("reads Nacos 3.0's bare false as a conflict", async () => {
    const server = await scriptedHttp({
      '/core/state': () => ({ data: { version: '3.0.3' } }),
      '/configs': (call) =>
        call.request.method === 'GET' ? document('other')(call) : call.response.writeHead(500).end('false'),
    });
    const publishing = (await startApp(server.options)).config.publishConfig('a', 'x', { casMd5: md5Of('old') });
    await expect(publishing).rejects.toMatchObject({ code: 'CAS_CONFLICT' });
  });

  it("is out of reach of the host's axios defaults and interceptors", async () => {
    const interceptor = axios.interceptors.request.use(() => Promise.reject(new Error('intercepted')));
    axios.defaults.headers.common['X-Host-Secret'] = 'secret';
    axios.defaults.params = { leaked: 1 };
    cleanup(() => {
      axios.interceptors.request.eject(interceptor);
      delete axios.defaults.headers.common['X-Host-Secret'];
      delete axios.defaults.params;
    });
    const server = await scriptedHttp({ '/configs': document('one') });
    expect(await (await startApp(server.options)).config.getConfig('a')).toBe('one');
    const [{ request, params }] = server.received('/configs');
    expect([request.headers['x-host-secret'], params.get('leaked')]).toEqual([undefined, null]);
  });
});

describe('naming over HTTP', () => {
  const metadata = { 'preserved.heart.beat.interval': '30' };

  it('registers again, as it was, an instance that the server forgot', async () => {
    const codes = [10_200, 20_404];
    const server = await scriptedHttp({ '/instance': () => 'ok', '/beat': () => ({ code: codes.shift() ?? 10_200 }) });
    await (await startApp(server.options)).naming.registerInstance('stock', { ip, port: 1, enabled: false, metadata });
    await eventually(() => server.received('/instance').length === 2);
    expect(server.received('/instance').map(({ params }) => params.get('enabled'))).toEqual(['false', 'false']);
    expect(server.received('/beat').some(({ params }) => params.has('beat'))).toBe(false);
  });

  it('deregisters only after a beat in flight, which would bring the instance back', async () => {
    const order: string[] = [];
    const server = await scriptedHttp({
      '/instance': ({ request }) => (order.push(request.method!), 'ok'),
      '/beat': () => undefined,
      '/list': () => ({ hosts: [] }),
    });
    const { naming } = await startApp({ ...server.options, requestTimeoutMs: 30_000 });
    await naming.registerInstance('stock', { ip, port: 1, metadata });
    await eventually(() => server.received('/beat').length === 1);
    const leaving = naming.deregisterInstance('stock', { ip, port: 1 });
    await naming.getAllInstances('other');
    order.push('beat answered');
    server.received('/beat')[0].response.end('{"code":20404}');
    await leaving;
    expect(order).toEqual(['POST', 'beat answered', 'DELETE']);
  });

  it('asks for no UDP push, backs off while polls fail, and keeps the list', async () => {
    const server = await scriptedHttp({ '/list': () => ({ hosts: [{ ip, port: 1 }] }) });
    const { naming, log } = await startApp({ ...server.options, intervals: { servicePollMs: 1 } });
    const seen = collect(naming.watch('stock'));
    await eventually(() => seen.values.length === 1);
    const times: number[] = [];
    server.routes['/list'] = () => (times.push(performance.now()), 'not JSON');
    await eventually(() => times.length >= 5);
    expect(times[4] - times[0]).toBeGreaterThan(150);
    expect(seen.values).toHaveLength(1);
    expect(log.lines('warn').filter((line) => line.includes('Cannot follow'))).toHaveLength(1);
    expect(server.received('/list')[0].params.has('udpPort')).toBe(false);
  });
});
