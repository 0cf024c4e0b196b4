// What the console's server side must refuse. The page itself is tested in Chromium, by `npm run test:console`.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { get, type IncomingMessage } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, it } from '@jest/globals';
import { CONSOLE_HEADER } from '../../../tools/embedded/console/views.js';
import type { EmbeddedNacos } from '../../../tools/embedded/index.js';
import { ADMIN, connect, DOCUMENT, http, login, register, startServer } from '../embedded/helpers.js';
import { tempDir } from '../../support/cleanup.js';
import { eventually } from '../../support/wait.js';

const BROWSER = { 'User-Agent': 'Mozilla/5.0' };
const EDIT = { ...DOCUMENT, type: 'yaml', content: 'a: 2' };
const INSTANCE = { group: 'DEFAULT_GROUP', name: 'stock', id: '127.0.0.1#7001#DEFAULT' };

function api(server: EmbeddedNacos, call: string, params = {}, headers = {}) {
  return http(server, call.replace(' ', ' /console/api/'), params, { headers: { [CONSOLE_HEADER]: '1', ...headers } });
}

/** An edit of the document as the page shows it now. */
async function editOf(server: EmbeddedNacos, fields = {}) {
  const edit = { ...EDIT, ...fields };
  return { ...edit, stamp: (await api(server, 'GET document', edit)).json().stamp, writeId: randomUUID() };
}

/** `fetch` cannot set `Host`. */
async function getFrom({ port }: EmbeddedNacos, path: string, headers: Record<string, string>) {
  const [response] = (await once(get({ host: '127.0.0.1', port, path, headers, agent: false }), 'response')) as [
    IncomingMessage,
  ];
  return { status: response.statusCode, text: await text(response) };
}

async function startWithDocument(options?: Parameters<typeof startServer>[0]) {
  const server = await startServer(options);
  await server.publish('app.yaml', 'a: 1');
  return server;
}

it('serves the page at the context path and at the root, also with the v1 API off', async () => {
  const server = await startServer({ contextPath: 'registry', v1Api: false });
  expect(server.consoleUrl).toBe(`http://${server.serverAddr}/registry/`);
  for (const path of ['/', '/registry', '/registry/', '/registry/index.html']) {
    expect((await getFrom(server, path, BROWSER)).text).toContain('src="/registry/console/page.js"');
  }
  expect((await fetch(server.consoleUrl)).headers.get('content-security-policy')).toMatch(/^default-src 'none'/);
  expect((await getFrom(server, '/registry2/', BROWSER)).status).toBe(404);
});

describe('a foreign Host', () => {
  const PATH = '/nacos/v1/cs/configs?dataId=app.yaml&group=DEFAULT_GROUP';

  it('is refused for a browser, by any sign of one', async () => {
    const server = await startWithDocument();
    for (const sign of [BROWSER, { 'Accept-Language': 'en' }, { Referer: 'http://rebound.test/' }]) {
      for (const Host of ['rebound.test:8848', 'localhost.rebound.test', '127.0.0.1.rebound.test']) {
        expect([Host, (await getFrom(server, PATH, { ...sign, Host })).status]).toEqual([Host, 403]);
      }
    }
  });

  it('is taken from other clients, as a loopback name is from a browser', async () => {
    const server = await startWithDocument();
    const nodeFetch = { 'User-Agent': 'node', 'Accept-Language': '*', 'Sec-Fetch-Mode': 'cors' };
    const senders = [
      { Host: 'nacos:8848', 'User-Agent': 'Nacos-Java-Client:v2.5.1' },
      { Host: 'nacos:8848', ...nodeFetch },
      ...['LOCALHOST:8848', 'nacos.localhost', '127.0.0.1:1', '[::1]:8848'].map((Host) => ({ Host, ...BROWSER })),
    ];
    for (const headers of senders) expect(await getFrom(server, PATH, headers)).toEqual({ status: 200, text: 'a: 1' });
  });
});

it('takes a write only from its own page', async () => {
  const server = await startWithDocument();
  const Origin = `http://${server.serverAddr}`;
  const foreign = [
    { Origin: 'http://127.0.0.1:1' },
    { Origin: 'null' },
    { 'Sec-Fetch-Site': 'same-site' },
    { [CONSOLE_HEADER]: '' },
  ];
  for (const headers of foreign) expect((await api(server, 'POST publish', EDIT, headers)).status).toBe(403);
  expect((await http(server, 'POST /v1/cs/configs', EDIT, { headers: { Origin } })).status).toBe(403);
  expect((await api(server, 'POST publish', await editOf(server), { Origin })).status).toBe(200);
});

it('shows and changes only what the account may', async () => {
  const permissions = [{ group: 'DEFAULT_GROUP', access: 'r' as const }];
  const reader = { username: 'reader', password: 'pw' };
  const server = await startWithDocument({ auth: { ...ADMIN, users: [{ ...reader, permissions }] } });
  await server.publish('secret.yaml', 'a: 1', { group: 'SECRET' });
  await server.publish('secret.yaml', 'a: 1', { namespace: 'prod' });
  await http(server, 'POST /v1/ns/instance', {
    ...(await login(server)),
    serviceName: 'SECRET@@vault',
    ip: '127.0.0.1',
    port: 1,
  });
  const token = await login(server, reader);
  const secret = { ...EDIT, group: 'SECRET', dataId: 'secret.yaml', name: 'vault', revision: 2 };
  const reads = ['GET document', 'GET revision', 'POST syntax', 'GET service', 'GET mcp-servers', 'GET mcp-server'];
  const writes = [
    'publish',
    'delete',
    'rollback',
    'start-gray',
    'promote-gray',
    'stop-gray',
    'switch-instance',
    'edit-instance',
    'reset-instance',
    'switch-tool',
  ].map((name) => `POST ${name}`);
  const expectStatus = async (calls: string[], params: object, status: number) => {
    for (const call of calls) expect([call, (await api(server, call, params)).status]).toEqual([call, status]);
  };

  await expectStatus([...reads, ...writes, 'GET session', 'GET documents', 'GET services'], EDIT, 401);
  await expectStatus(reads, { ...secret, ...token }, 403);
  await expectStatus(writes, { ...EDIT, ...INSTANCE, ...token }, 403);
  await expectStatus(['GET revision'], { ...DOCUMENT, revision: 2, ...token }, 404);
  expect((await api(server, 'GET session', token)).json()).toMatchObject({
    username: 'reader',
    namespaces: ['public'],
    readsAll: false,
  });
  expect((await api(server, 'GET documents', { ...token, search: 'a: 1', withDeleted: true })).json()).toMatchObject([
    { name: 'app.yaml' },
  ]);
  expect((await api(server, 'GET services', token)).json()).toEqual([]);
});

it('overwrites no file that was saved a moment ago', async () => {
  const dir = tempDir();
  writeFileSync(join(dir, 'app.yaml'), 'a: 1');
  const server = await startServer({ dir, timings: { fileSettleMs: 600_000 } });
  for (const dataId of ['app.yaml', 'new.yaml']) {
    writeFileSync(join(dir, dataId), 'a: saved');
    for (const call of ['POST delete', 'POST publish']) {
      expect((await api(server, call, await editOf(server, { dataId }))).status).toBe(409);
    }
    expect(readFileSync(join(dir, dataId), 'utf8')).toBe('a: saved');
  }
});

it('lets one of several writes win that saw the same document, also if they leave its text alone', async () => {
  const server = await startWithDocument({ dir: tempDir() });
  const edits = await Promise.all(
    ['a', 'b', 'c'].map((description) => editOf(server, { content: 'a: 1', description })),
  );
  const replies = await Promise.all(edits.map((edit) => api(server, 'POST publish', edit)));
  expect(replies.map(({ status }) => status).sort((a, b) => a - b)).toEqual([200, 409, 409]);
});

it('keeps the data key from the page, edits no ciphertext, and rolls back with the old key', async () => {
  const server = await startServer();
  for (const n of [1, 2])
    await http(server, 'POST /v1/cs/configs', { ...DOCUMENT, content: `text${n}`, encryptedDataKey: `key${n}` });
  const shown = await editOf(server, { revision: 1 });
  for (const call of ['GET document', 'GET revision'])
    expect((await api(server, call, shown)).text).not.toMatch(/key\d/);
  expect((await api(server, 'POST publish', shown)).status).toBe(400);
  await api(server, 'POST rollback', shown);
  const { headers, text: content } = await http(server, 'GET /v1/cs/configs', DOCUMENT);
  expect([content, headers.get('encrypted-data-key')]).toEqual(['text1', 'key1']);
});

it('gives a gray release with a blank rule to nobody, and promotes no variant that has changed', async () => {
  const server = await startWithDocument();
  for (const rule of [{}, { tag: ' ' }, { betaIps: ' , ' }, { betaIps: '127.0.0.0/8' }]) {
    expect((await api(server, 'POST start-gray', await editOf(server, rule))).status).toBe(400);
  }
  await server.publish('app.yaml', 'a: 2', { tag: 'canary' });
  const shown = await editOf(server, { variant: 'tag:canary' });
  await server.publish('app.yaml', 'a: 3', { tag: 'canary' });
  expect((await api(server, 'POST promote-gray', shown)).status).toBe(409);
  expect((await http(server, 'GET /v1/cs/configs', DOCUMENT)).text).toBe('a: 1');
});

it('refuses a bad edit of an instance whole', async () => {
  const server = await startServer();
  await register(await connect(server), 7001);
  const tooLong = JSON.stringify({ a: 'x'.repeat(1024) });
  for (const edit of [{ weight: -1 }, { weight: '1,5' }, { metadata: 'a=1' }, { metadata: tooLong }]) {
    expect((await api(server, 'POST edit-instance', { ...INSTANCE, weight: 2, metadata: '{}', ...edit })).status).toBe(
      400,
    );
  }
  expect((await api(server, 'POST edit-instance', { ...INSTANCE, id: 'gone' })).status).toBe(404);
  expect(server.instances('stock')).toMatchObject([{ weight: 1, enabled: true }]);
});

it('forgets an HTTP app that has stopped polling', async () => {
  const server = await startServer({ timings: { retentionMs: 300 } });
  const services = async () => (await api(server, 'GET services')).json();
  await eventually(async () => {
    await http(server, 'GET /v1/ns/instance/list', { serviceName: 'stock', app: 'orders' });
    expect(await services()).toMatchObject([{ name: 'stock', subscribers: ['orders'] }]);
  });
  await eventually(async () => expect(await services()).toEqual([]));
});
