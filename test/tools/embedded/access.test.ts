import { credentials } from '@grpc/grpc-js';
import { describe, expect, it } from '@jest/globals';
import { once } from 'node:events';
import { get, type RequestOptions } from 'node:https';
import { certificates } from '../../support/certificates.js';
import { eventually } from '../../support/wait.js';
import { ADMIN, connect, dial, DOCUMENT, http, listen, login, register, startServer } from './helpers.js';

const read = async (server: { serverAddr: string }, params: object, init?: RequestInit) => {
  const reply = await http(server, 'GET /v1/cs/configs', { ...DOCUMENT, ...params }, init);
  return reply.status === 403 ? reply.json().message : 'allowed';
};

describe('a token', () => {
  it('comes from either login, and works as a parameter or a header', async () => {
    const server = await startServer({ auth: ADMIN });
    const { accessToken, tokenTtl } = (await http(server, 'POST /v3/auth/user/login', ADMIN)).json();
    expect(tokenTtl).toBe(18_000);
    expect(await read(server, await login(server))).toBe('allowed');
    expect(await read(server, {}, { headers: { Authorization: `Bearer ${accessToken}` } })).toBe('allowed');
    expect(await read(server, {})).toBe('user not found!');
  });

  it('expires', async () => {
    const server = await startServer({ auth: { ...ADMIN, tokenTtlSeconds: 1 } });
    const token = await login(server);
    await eventually(async () => expect(await read(server, token)).toBe('token expired!'));
  });

  it('outlives a restart, but not revokeTokens() or a new password', async () => {
    const token = await login(await startServer({ auth: ADMIN }));
    const server = await startServer({ auth: ADMIN });
    expect(await read(server, token)).toBe('allowed');
    server.revokeTokens();
    expect([await read(server, token), await read(server, await login(server))]).toEqual([
      'Invalid signature',
      'allowed',
    ]);
    expect(await read(await startServer({ auth: { ...ADMIN, password: 'new' } }), token)).toBe('Invalid signature');
  });

  it('is not needed without auth, where every login succeeds', async () => {
    const server = await startServer();
    expect([await login(server), await read(server, {})]).toEqual([{ accessToken: 'AUTH_DISABLED' }, 'allowed']);
  });
});

it('gives a further account only the actions, namespaces and groups of its permissions', async () => {
  const user = { username: 'app', password: 'app-pw' };
  const permissions = [{ access: 'r' }, { namespace: '*', group: 'PAY', access: 'w' }] as const;
  const server = await startServer({ auth: { ...ADMIN, users: [{ ...user, permissions }] } });
  const client = await connect(server);
  client.headers = await login(server, user);
  const publish = (key: object) => client.call('ConfigPublishRequest', { ...DOCUMENT, ...key, content: 'a: 1' });
  const replies = await Promise.all([
    listen(client),
    publish({ tenant: 'dev', group: 'PAY' }),
    publish({}),
    register(client, 7001),
    client.call('ConfigQueryRequest', { ...DOCUMENT, tenant: 'dev', group: 'PAY' }),
  ]);
  expect(replies.map(({ body }) => body.errorCode)).toEqual([0, 0, 403, 403, 403]);
});

describe('TLS', () => {
  const overHttps = async ({ serverAddr }: { serverAddr: string }, options: RequestOptions) => {
    const [response] = await once(
      get(`https://${serverAddr}/nacos/serverlist`, { ...options, agent: false }),
      'response',
    );
    return response.resume().statusCode;
  };
  const overGrpc = ({ port }: { port: number }, ...pems: string[]) =>
    dial(`localhost:${port}`, credentials.createSsl(...pems.map((pem) => Buffer.from(pem))));

  it('covers both ports, and refuses plain text', async () => {
    const { ca, server: tls } = await certificates();
    const server = await startServer({ tls });
    expect(await overHttps(server, { ca })).toBe(200);
    const client = await overGrpc(server, ca).setUp();
    await register(client, 7001);
    expect(server.instances('stock')).toHaveLength(1);
    client.close();
    await eventually(() => server.instances('stock').length === 0);
    await expect(http(server, 'GET /serverlist')).rejects.toThrow('fetch failed');
    await expect(dial(server.serverAddr).call('ServerCheckRequest')).rejects.toThrow(/UNAVAILABLE/);
  });

  it('asks for a client certificate of the given authority', async () => {
    const [{ ca, server: tls, client }, { client: stranger }] = await Promise.all([certificates(), certificates()]);
    const server = await startServer({ tls: { ...tls, ca } });
    expect(await overHttps(server, { ca, ...client })).toBe(200);
    expect((await overGrpc(server, ca, client.key, client.cert).call('ServerCheckRequest')).body.success).toBe(true);
    for (const identity of [{}, stranger])
      await expect(overHttps(server, { ca, ...identity })).rejects.toThrow(/certificate|hang up|ECONNRESET|EPIPE/);
    for (const pems of [[], [stranger.key, stranger.cert]]) {
      await expect(overGrpc(server, ca, ...pems).call('ServerCheckRequest')).rejects.toThrow(/UNAVAILABLE/);
    }
  });

  it('can be left off one port', async () => {
    const { server: tls } = await certificates();
    expect((await http(await startServer({ tls: { ...tls, http: false } }), 'GET /serverlist')).status).toBe(200);
    expect(
      (await register(await connect(await startServer({ tls: { ...tls, grpc: false } })), 7001)).body.success,
    ).toBe(true);
  });
});
