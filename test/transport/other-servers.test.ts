// Replies recorded from set-ups of official Nacos that the embedded server does not imitate.
import { readFileSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import { NacosAdmin } from '../../lib/index.js';
import { md5Of } from '../../lib/transport/protocol/document.js';
import { startApp } from '../support/app.js';
import { type HttpCall, scriptedGrpc, scriptedHttp } from '../support/scripted-nacos.js';

const load = (name: string) => JSON.parse(readFileSync(`test/fixtures/official-${name}.json`, 'utf8'));
const [OLD, MYSQL] = [load('2.2.3/writes'), load('3.0.3/mysql')];
const [CLUSTER, AES] = [load('2.5.1/cluster'), load('2.5.1/aes-plugin')];

type Recorded = { status: number; body: string };
const replay = (pick: Recorded | ((call: HttpCall) => Recorded)) => (call: HttpCall) => {
  const { status, body } = typeof pick === 'function' ? pick(call) : pick;
  return call.response.writeHead(status).end(body);
};
const KEY = { dataId: 'a.yaml', group: 'G', namespace: 'public' };
const refusal = (code: string, cause: string) => ({ code, message: expect.stringContaining(cause) });

async function connect(routes: Parameters<typeof scriptedHttp>[0], ...forGrpc: Parameters<typeof scriptedGrpc>) {
  const [http, grpc] = [await scriptedHttp(routes), await scriptedGrpc(...forGrpc)];
  const client = await startApp({ ...grpc.options, serverAddr: http.serverAddr });
  const published = () => grpc.received('ConfigPublishRequest').map(({ body }) => body);
  return { ...client, admin: client.app.get(NacosAdmin), published };
}

describe('Nacos 2.2.3 on Derby', () => {
  const connectOld = (routes: Parameters<typeof scriptedHttp>[0], reply = OLD['wrong cas']) =>
    connect(
      { '/server/state': replay(OLD.state), '/configs': replay(OLD.row), ...routes },
      { ConfigPublishRequest: () => reply },
      { negotiates: false },
    );
  const history = (revision: Recorded) => replay(({ params }) => (params.has('nid') ? revision : OLD['history list']));

  test('gets no casMd5 with a data key, since it would keep the old key', async () => {
    const { transport, published } = await connectOld({});
    const write = { content: 'BBBB', type: 'text', casMd5: md5Of('AAAA'), encryptedDataKey: 'key-2' };
    await expect(transport.config.publish(KEY, write)).rejects.toMatchObject(refusal('NOT_SUPPORTED', '2.3.1'));
    expect(published()).toEqual([]);
  });

  test('reports success to the loser of a race, who is told of the conflict', async () => {
    const { transport } = await connectOld({ '/history': history(OLD['deleted revision']) });
    const publish = (content: string) =>
      transport.config.publish(KEY, { content, type: 'yaml', casMd5: md5Of('n: 0') });
    await expect(publish('n: 9')).rejects.toMatchObject({ code: 'CAS_CONFLICT' });
    await publish(JSON.parse(OLD.row.body).content);
  });

  test('tells no conflict to a winner whose text has already been replaced', async () => {
    const { transport } = await connectOld({
      '/configs': () => ({ content: 'n: 2', md5: md5Of('n: 2') }),
      '/history': history(OLD['deleted revision']),
    });
    const write = { content: 'n: 1', type: 'yaml', casMd5: md5Of('n: 0') };
    await expect(transport.config.publish(KEY, write)).resolves.toBeUndefined();
  });

  test('reports success for a data id that it did not store', async () => {
    const { config } = await connectOld({ '/configs': replay(OLD['long id row']) }, OLD['long id']);
    await expect(config.publishConfig('x'.repeat(256), 'a')).rejects.toMatchObject(refusal('INVALID_ARGUMENT', '255'));
  });

  test('gives a beta with no MD5, so its data key is not trusted', async () => {
    const body = OLD.beta.body.replace('"encryptedDataKey":""', '"encryptedDataKey":"key-1"');
    const { admin } = await connectOld({ '/configs': replay({ status: 200, body }) });
    expect(await admin.getGray('cipher-aes-db')).toMatchObject({ content: 'n: 3', encryptedDataKey: undefined });
  });

  test('answers an unknown user with 500, which is a failed login', async () => {
    const server = await scriptedHttp({
      '/v1/auth/users/login': replay(OLD['unknown user']),
      '/configs': ({ response }) => response.writeHead(403).end(),
    });
    const { transport } = await startApp({ ...server.options, username: 'nobody', password: 'x' });
    await expect(transport.config.read(KEY)).rejects.toMatchObject(refusal('LOGIN_FAILED', 'no such user'));
  }, 60_000);
});

describe('Nacos 3.0.3 on MySQL', () => {
  const NACOS_3 = { abilities: { fuzzyWatch: true, mcp: true } };

  test.each([
    ['long id', '255'],
    ['long description', 'description of at most 128'],
    ['emoji', 'utf8mb4'],
  ])('refuses a publish (%s), and the error has the cause', async (name, cause) => {
    const overGrpc = await connect({}, { ConfigPublishRequest: () => MYSQL[name] }, NACOS_3);
    const overHttp = await startApp((await scriptedHttp({ '/configs': replay(MYSQL[`${name} over http`]) })).options);
    const attributes = { desc: name === 'long description' ? 'd'.repeat(129) : 'd' };
    for (const { transport } of [overGrpc, overHttp]) {
      const publishing = transport.config.publish(KEY, { content: 'a', type: 'text', attributes });
      await expect(publishing).rejects.toMatchObject(refusal('INVALID_ARGUMENT', cause));
    }
  });

  test('turns down the second creation of a document, which is a conflict', async () => {
    const { admin } = await connect({}, { ConfigPublishRequest: () => MYSQL['lost creation'] }, NACOS_3);
    const creation = admin.documents.replace(KEY, { content: 'a', type: 'text' }, undefined);
    await expect(creation).rejects.toMatchObject({ code: 'CAS_CONFLICT' });
  });

  test("answers 410 to a replica that lost an MCP release, which is a race's error and no missing feature", async () => {
    const { transport } = await connect({}, { ReleaseMcpServerRequest: () => MYSQL['lost release'] }, NACOS_3);
    const service = { name: 'stock', group: 'G' };
    const release: any = { id: '1', name: 'stock', version: '1.0.0', path: '/mcp', tools: [], service };
    await expect(transport.mcp!.release(release)).rejects.toMatchObject({ code: 'SERVER_ERROR' });
  });

  test('wants write permission for the listeners, and the error says so', async () => {
    const { admin } = await connect({
      '/core/state': replay(MYSQL.state),
      '/configs/listener': replay(MYSQL['listeners on v1']),
      '/config/listener': replay(MYSQL['listeners for a reader']),
    });
    await expect(admin.listeners('a')).rejects.toMatchObject(refusal('FORBIDDEN', 'needs write permission'));
  });
});

test("in a cluster on embedded storage, a loser publishes the winner's text again until that succeeds", async () => {
  const replies = [CLUSTER['wrong cas'], CLUSTER['wrong cas']];
  const routes = { '/server/state': replay(CLUSTER.state), '/configs': replay(CLUSTER.row) };
  const { transport, published } = await connect(routes, { ConfigPublishRequest: () => replies.shift() });
  const lost = { content: 'n: 9', casMd5: md5Of('n: 0') };
  await expect(transport.config.publish(KEY, { ...lost, type: 'text' })).rejects.toMatchObject({
    code: 'CAS_CONFLICT',
  });
  const again = { content: 'n: 1', casMd5: md5Of('n: 1') };
  expect(published()).toMatchObject([lost, again, again]);
});

test('a rollback does not store the text that the AES plugin has decrypted', async () => {
  const { admin, published } = await connect(
    {
      '/configs': replay(({ params }) => (params.has('beta') ? AES['no beta'] : AES.row)),
      '/history': replay(({ params }) => (params.has('nid') ? AES.revision : AES.history)),
    },
    { ConfigQueryRequest: () => AES.read },
  );
  await expect(admin.rollback('cipher-aes-db')).rejects.toMatchObject(refusal('NOT_SUPPORTED', 'in the clear'));
  expect(published()).toEqual([]);
});
