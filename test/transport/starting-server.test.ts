import { describe, expect, it } from '@jest/globals';
import { getEventListeners } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { md5Of } from '../../lib/transport/protocol/document.js';
import { startApp, TRANSPORTS } from '../support/app.js';
import { tempDir } from '../support/cleanup.js';
import { failure, type HttpCall, scriptedGrpc, scriptedHttp } from '../support/scripted-nacos.js';

type Reply = [status: number, text: string];

const spring = (status: number, message: string): Reply => [status, JSON.stringify({ status, message })];
const NO_PATH = spring(404, 'No message available');
const V1_ON_NACOS_3 = spring(500, 'Handle API Compatibility failed, please see log for detail.');

/** What official servers answer at the v3 and the v1 login path. */
const UNKNOWN_USER: Record<string, Reply[]> = {
  '2.5.1': [NO_PATH, [500, 'caused: User nacos not found;']],
  '3.0.3': [spring(403, 'Access Denied'), V1_ON_NACOS_3],
};
const WRONG_PASSWORD: Record<string, Reply[]> = {
  '2.5.1': [NO_PATH, [403, 'user not found!']],
  '3.0.3': [spring(500, 'No message available'), V1_ON_NACOS_3],
};

/** A server that gives the first `failures` logins these replies. */
async function serverWith(transport: 'grpc' | 'http', replies: Reply[], failures: number, { needsToken = true } = {}) {
  const state = { logins: 0, failures };
  const login = ({ path, response }: HttpCall) => {
    const isFirstPath = path.includes('/v3/');
    if (isFirstPath) state.logins++;
    if (state.logins > state.failures) return { accessToken: 'token' };
    const [status, text] = replies[isFirstPath ? 0 : 1];
    return response.writeHead(status).end(text);
  };
  const http = await scriptedHttp({
    '/login': login,
    '/listener': ({ response }) => response,
    '/configs': ({ request, response }) =>
      needsToken && !request.headers.authorization
        ? response.writeHead(403).end()
        : response.setHeader('Content-MD5', md5Of('limit: 1')).end('limit: 1'),
  });
  const grpc = await scriptedGrpc({
    ConfigQueryRequest: (_, { headers }) =>
      needsToken && !headers!.accessToken ? failure(403) : { content: 'limit: 1' },
  });
  const account = { appName: 'orders', username: 'nacos', password: 'secret' };
  return {
    state,
    http,
    options: { ...grpc.options, serverAddr: http.serverAddr, transport, startupTimeoutMs: 40_000, ...account },
  };
}

describe.each(TRANSPORTS)('over %s', (transport) => {
  it.each(Object.keys(UNKNOWN_USER))('a start waits until Nacos %s has loaded its accounts', async (version) => {
    const { state, options } = await serverWith(transport, UNKNOWN_USER[version], 2);
    expect((await startApp(options)).config.get('limit')).toBe(1);
    expect(state.logins).toBe(3);
  });

  it.each(Object.keys(WRONG_PASSWORD))('a wrong password on Nacos %s fails with no wait', async (version) => {
    const { state, options } = await serverWith(transport, WRONG_PASSWORD[version], Infinity);
    await expect(startApp(options)).rejects.toMatchObject({
      code: 'LOGIN_FAILED',
      message: expect.stringContaining('Check username and password'),
    });
    expect(state.logins).toBeLessThanOrEqual(2);
  });

  it('an unknown user delays nothing on a server with auth off', async () => {
    const { state, options } = await serverWith(transport, UNKNOWN_USER['2.5.1'], Infinity, { needsToken: false });
    expect((await startApp(options)).config.get('limit')).toBe(1);
    expect(state.logins).toBe(1);
  });
});

it('a user that stays unknown fails the start and says so, also with saved copies', async () => {
  const outcomes = TRANSPORTS.map(async (transport) => {
    const { state, options } = await serverWith(transport, UNKNOWN_USER['2.5.1'], 0);
    const saving = { ...options, cacheDir: tempDir() };
    await (await startApp(saving)).app.close();
    state.failures = Infinity;
    await expect(startApp(saving)).rejects.toMatchObject({
      code: 'LOGIN_FAILED',
      message: expect.stringContaining('It knows no such user'),
    });
  });
  await Promise.all(outcomes);
});

describe('a missing permission on a new connection', () => {
  async function read(version: string, rejections: number, { afterOutage = false } = {}) {
    const { http, options } = await serverWith('http', [], 0);
    const serve = http.routes['/configs'];
    let checks = 0;
    http.routes['/operator/metrics'] = () => ({ status: afterOutage && ++checks < 3 ? 'STARTING' : 'UP' });
    http.routes['/server/state'] = () => ({ version });
    http.routes['/configs'] = (call) =>
      rejections-- > 0 ? call.response.writeHead(403).end('authorization failed!') : serve(call);
    const { config } = await startApp({ ...options, appName: undefined, requestTimeoutMs: 20_000 });
    return config.getConfig('a');
  }

  it.each([false, true])('is waited out on Nacos 1.x, which loads its roles late (outage: %s)', async (afterOutage) => {
    expect(await read('1.4.8', 2, { afterOutage })).toBe('limit: 1');
  });

  it('is believed on Nacos 1.x once it has lasted', async () => {
    await expect(read('1.4.8', Infinity)).rejects.toMatchObject({ code: 'FORBIDDEN' });
  });

  it('is no outage where a gateway refuses to tell the version', async () => {
    const { http, options } = await serverWith('http', [], 0);
    http.routes['/server/state'] = ({ response }) => response.writeHead(503).end();
    http.routes['/configs'] = ({ response }) => response.writeHead(403).end('authorization failed!');
    const { config } = await startApp({ ...options, appName: undefined });

    await expect(config.getConfig('a')).rejects.toMatchObject({ code: 'FORBIDDEN' });
  });

  it('is believed at once on a later version', async () => {
    await expect(read('2.5.1', 1, { afterOutage: true })).rejects.toMatchObject({ code: 'FORBIDDEN' });
  });
});

it.each(TRANSPORTS)('a probe over %s leaves no listener on its signal', async (transport) => {
  const { options } = await serverWith(transport, [], 0);
  const app = await startApp({ ...options, appName: undefined });
  const { signal } = new AbortController();
  const probe = (server: object) => (app.transport as any).probe(server, signal).catch(() => {});
  await Promise.all([probe(app.servers.getServers()[0]), probe({ host: '127.0.0.1', port: 1 })]);
  expect(getEventListeners(signal, 'abort')).toEqual([]);
});

it('a start gets through when each login takes longer than the request timeout', async () => {
  const { http, options } = await serverWith('grpc', [], 0);
  http.routes['/login'] = () => delay(700, { accessToken: 'token' });
  expect((await startApp({ ...options, requestTimeoutMs: 500 })).config.get('limit')).toBe(1);
});
