import { inspect } from 'node:util';
import { describe, expect, it } from '@jest/globals';
import { signConfig, signNaming } from '../../lib/transport/auth/signing.js';
import { startApp, startNacos, TRANSPORTS } from '../support/app.js';
import { tempDir } from '../support/cleanup.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { failure, type HttpCall, scriptedGrpc, scriptedHttp } from '../support/scripted-nacos.js';
import { collect, eventually } from '../support/wait.js';

const auth = { username: 'nacos', password: 'p+w%d&x#1' };

/** Credentials from a hook, which runs once for each login. */
function counted(credentials: object = auth) {
  const hook = Object.assign(() => (hook.logins++, credentials), { logins: 0 });
  return hook;
}

describe.each(TRANSPORTS)('the login over %s', (transport) => {
  it('is renewed by the job while the app is idle, and watches go on', async () => {
    const nacos = await startNacos({ auth: { ...auth, tokenTtlSeconds: 1 } });
    const credentials = counted();
    const { config } = await startApp({
      serverAddr: nacos.serverAddr,
      transport,
      credentials,
      intervals: { loginMs: 20 },
    });
    const seen = collect(config.watchConfig('a'));
    await eventually(() => credentials.logins >= 3);
    await nacos.publish('a', 'one');
    await eventually(() => expect(seen.values).toEqual([undefined, 'one']));
  });

  it('is made once for 50 reads that a voided token failed', async () => {
    const nacos = await startNacos({ auth });
    const credentials = counted();
    const { config } = await startApp({
      serverAddr: nacos.serverAddr,
      transport,
      credentials,
      requestTimeoutMs: 20_000,
    });
    const seen = collect(config.watchConfig('watched'));
    await eventually(() => seen.values.length === 1 && nacos.listenerCount('watched') === 1);
    nacos.revokeTokens();
    await Promise.all(Array.from({ length: 50 }, (_, i) => config.getConfig(`doc-${i}`)));
    expect(credentials.logins).toBe(2);
    await nacos.publish('watched', 'one');
    await eventually(() => expect(seen.values).toEqual([undefined, 'one']));
  });

  it('fails the boot as a login error, which a saved copy does not hide', async () => {
    const nacos = await startNacos({ auth });
    await nacos.publish('orders.yaml', 'limit: 1');
    const options = { serverAddr: nacos.serverAddr, transport, appName: 'orders', cacheDir: tempDir(), ...auth };
    const first = await startApp(options);
    expect(first.config.get('limit')).toBe(1);
    await first.app.close();

    const error = await startApp({ ...options, password: 'hunter2' }, { log: first.log }).catch((each) => each);
    expect(error).toMatchObject({
      code: 'LOGIN_FAILED',
      message: expect.stringContaining('refused the login of "nacos"'),
    });
    expect(inspect(error, { depth: 9 }) + first.log.text).not.toMatch(/hunter2|p\+w/);
  });

  it('is not hammered with a wrong password', async () => {
    const credentials = counted({ ...auth, password: 'wrong' });
    const { naming, log } = await startApp({
      serverAddr: (await startNacos({ auth })).serverAddr,
      transport,
      credentials,
    });
    const lookups = await Promise.allSettled(Array.from({ length: 40 }, (_, i) => naming.getAllInstances(`s${i}`)));
    expect(lookups.map((result: any) => result.reason.code)).toEqual(lookups.map(() => 'LOGIN_FAILED'));
    expect(credentials.logins).toBeLessThan(10);
    expect(log.lines('warn')).toHaveLength(1);
  });

  it('is not repeated for a missing permission', async () => {
    const reader = { username: 'reader', password: 'secret' };
    const nacos = await startNacos({ auth: { ...auth, users: [{ ...reader, permissions: [{ access: 'r' }] }] } });
    const credentials = counted(reader);
    const { config } = await startApp({ serverAddr: nacos.serverAddr, transport, credentials });
    const refusal = { code: 'FORBIDDEN', message: expect.stringContaining('lacks the permission') };
    await expect(config.publishConfig('a', 'x')).rejects.toMatchObject(refusal);
    expect(credentials.logins).toBe(1);
  });

  it('takes a rotated password from the hook', async () => {
    const given = { ...auth, password: 'outdated' };
    const nacos = await startNacos({ auth });
    const { naming } = await startApp({ serverAddr: nacos.serverAddr, transport, credentials: async () => given });
    await expect(naming.getAllInstances('stock')).rejects.toMatchObject({ code: 'LOGIN_FAILED' });
    given.password = auth.password;
    await eventually(() => naming.getAllInstances('stock'));
  });
});

describe('the login', () => {
  const token = (accessToken: string, tokenTtl = 3600) => ({ accessToken, tokenTtl });
  const hosts = () => ({ hosts: [] });

  it.each(['/v3/auth/user/login', '/v1/auth/users/login'])(
    'works at %s, with nothing secret in a URL',
    async (path) => {
      const server = await scriptedHttp({ [path]: () => token('the-token'), '/list': hosts });
      await (await startApp({ ...server.options, ...auth })).naming.getAllInstances('stock');
      const [[login], [list]] = [server.received(path), server.received('/list')];
      expect([login.request.url, login.params.get('password')]).toEqual([`/nacos${path}`, auth.password]);
      expect(list.request.headers.authorization).toBe('Bearer the-token');
      expect(list.request.url).not.toContain('the-token');
    },
  );

  it('is renewed before the token expires, with no rejection to prompt it', async () => {
    const issued: number[] = [];
    const ages: number[] = [];
    const list = ({ request }: HttpCall) => (
      ages.push(issued.length - Number(request.headers.authorization!.slice(7))),
      hosts()
    );
    const server = await scriptedHttp({ '/user/login': () => token(`${issued.push(0)}`, 0.2), '/list': list });
    const { naming } = await startApp({ ...server.options, ...auth, intervals: { loginMs: 9e6 } });
    await eventually(async () => (await naming.getAllInstances('stock', { subscribe: false }), issued.length >= 4));
    // A request may be on its way while the next token is issued.
    expect(Math.max(...ages)).toBeLessThanOrEqual(1);
  });

  it.each([
    ['No message available', 'LOGIN_FAILED'],
    ['Failed to obtain JDBC Connection', 'UNAVAILABLE'],
  ])('reads a 500 with "%s" as %s', async (message, code) => {
    const server = await scriptedHttp({
      '/login': ({ response }) => response.writeHead(500).end(JSON.stringify({ message })),
      '/list': ({ response }) => response.writeHead(403).end(),
    });
    const { naming } = await startApp({ ...server.options, ...auth });
    await expect(naming.getAllInstances('stock')).rejects.toMatchObject({ code });
  });

  it('may fail on a server that wants none', async () => {
    const server = await scriptedHttp({ '/login': ({ response }) => response.writeHead(403).end(), '/list': hosts });
    expect(await (await startApp({ ...server.options, ...auth })).naming.getAllInstances('stock')).toEqual([]);
  });

  it('names the HTTP port when only gRPC is open', async () => {
    const proxy = await FaultProxy.start(await startNacos({ auth }));
    await proxy.refuse('http');
    const lookup = (await startApp({ serverAddr: proxy.serverAddr, ...auth })).naming.getAllInstances('stock');
    await expect(lookup).rejects.toThrow(`The login failed. Cannot reach http://${proxy.serverAddr}/nacos`);
  });

  it('does not show what a hook throws', async () => {
    const credentials = () => Promise.reject(new Error('vault said hunter2'));
    const { naming } = await startApp({ serverAddr: (await startNacos({ auth })).serverAddr, credentials });
    await expect(naming.getAllInstances('stock')).rejects.toThrow(/^The credentials hook threw[^2]*$/);
  });
});

describe('signing', () => {
  const keys = { accessKey: 'ak', secretKey: 'sk' };
  const now = 1_700_000_000_000;

  it("gives the Java client's signatures", () => {
    expect(signConfig(keys, 'dev', 'DEFAULT_GROUP', now)['Spas-Signature']).toBe('KL/M5t10kwFO20XBbQMlGRddmhE=');
    expect(signNaming(keys, { group: 'DEFAULT_GROUP', name: 'svc' }, now).signature).toBe(
      'ZdS8v1ISCc/t0LcfQdGvtPd/5ok=',
    );
    expect(signConfig({ ...keys, regionId: 'cn-hangzhou' }, 'dev', 'DEFAULT_GROUP', now)).toMatchObject({
      'Spas-Signature': 'GNJLxPlrIjpyIxgfffK3ZCpn1Zg=',
      signatureVersion: 'v4',
    });
  });

  it('signs gRPC requests, with new keys from the hook after a refusal', async () => {
    const issued = [
      { ...keys, accessKey: 'old' },
      { ...keys, securityToken: 'sts' },
    ];
    const server = await scriptedGrpc({
      ConfigQueryRequest: (_, { headers }) => (headers!['Spas-AccessKey'] === 'ak' ? { content: 'one' } : failure(403)),
    });
    const { config, naming } = await startApp({
      ...server.options,
      namespace: 'dev',
      credentials: () => issued.shift()!,
    });
    await naming.registerInstance('svc', { ip: '127.0.0.1', port: 1 });
    expect(await config.getConfig('a')).toBe('one');
    const { headers } = server.received('ConfigQueryRequest')[1];
    expect(headers).toMatchObject(
      signConfig({ ...keys, securityToken: 'sts' }, 'dev', 'DEFAULT_GROUP', +headers!.Timestamp),
    );
    expect(server.received('InstanceRequest')[0].headers!.data).toMatch(/^\d+@@DEFAULT_GROUP@@svc$/);
  });

  it('signs HTTP requests', async () => {
    const server = await scriptedHttp({ '/configs': () => 'true', '/list': () => ({ hosts: [] }) });
    const { config, naming } = await startApp({ ...server.options, ...keys });
    await config.publishConfig('a.json', '{}');
    await naming.getAllInstances('svc');
    const { request } = server.received('/configs').at(-1)!;
    const expected = signConfig(keys, '', 'DEFAULT_GROUP', Number(request.headers.timestamp));
    expect(request.headers['spas-signature']).toBe(expected['Spas-Signature']);
    const params = Object.fromEntries(server.received('/list')[0].params);
    expect(params).toMatchObject(signNaming(keys, { group: 'DEFAULT_GROUP', name: 'svc' }, parseInt(params.data)));
  });
});
