import { describe, expect, jest, test } from '@jest/globals';
import { Test } from '@nestjs/testing';
import { ConfigManager } from '../../lib/index.js';
import { md5Of } from '../../lib/transport/protocol/document.js';
import { NacosTestingModule } from '../../tools/testing/index.js';
import { closeAfterTest, startApp, startNacos, TRANSPORTS } from '../support/app.js';
import { cleanup } from '../support/cleanup.js';
import { deadAddress } from '../support/fault-proxy.js';
import { failure, type HttpCall, scriptedGrpc, scriptedHttp } from '../support/scripted-nacos.js';
import { collect, eventually } from '../support/wait.js';
import { boot, failureOf } from './support.js';

const configOver = {
  grpc: async () => (await boot({}, { appName: undefined })).config,
  http: async () => (await boot({}, { appName: undefined, transport: 'http' })).config,
  'the test double': async () =>
    closeAfterTest(await Test.createTestingModule({ imports: [NacosTestingModule.forRoot()] }).compile()).get(
      ConfigManager,
    ),
};

describe.each(Object.entries(configOver))('over %s', (_, connect) => {
  test('a publish keeps the type unless it gives one', async () => {
    const config = await connect();
    const typeAfter = async (dataId: string, type?: string) => {
      await config.publishConfig(dataId, 'a=1', { type });
      return (await config.getDocument(dataId))!.type;
    };

    expect([await typeAfter('a'), await typeAfter('a', 'Properties'), await typeAfter('a')]).toEqual([
      'text',
      'properties',
      'properties',
    ]);
    expect([await typeAfter('b.yml'), await typeAfter('b.yml', 'text'), await typeAfter('b.yml')]).toEqual([
      'yaml',
      'text',
      'text',
    ]);
  });

  test('a casMd5 does not bring a deleted document back', async () => {
    const config = await connect();
    await config.publishConfig('a', 'one');
    await config.removeConfig('a');

    expect((await failureOf(config.publishConfig('a', 'two', { casMd5: md5Of('one') }))).code).toBe('CAS_CONFLICT');
    expect(await config.getConfig('a')).toBeUndefined();
  });

  test('a blank casMd5 overwrites nothing, and letter case does not matter', async () => {
    const config = await connect();
    await config.publishConfig('a', 'one');
    for (const casMd5 of ['', ' ', '\n', null as never]) {
      expect((await failureOf(config.publishConfig('a', 'two', { casMd5 }))).code).toBe('CAS_CONFLICT');
    }
    await config.publishConfig('a', 'three', { casMd5: `${md5Of('one').toUpperCase()}\n` });

    expect(await config.getConfig('a')).toBe('three');
  });
});

test.each(TRANSPORTS)(
  'over %s, a running app keeps its keys when a typed document is published again',
  async (transport) => {
    const { config } = await boot({}, { transport });
    await config.publishConfig('orders', 'db.host=a', { type: 'properties' });
    await config.publishConfig('orders', 'db.host=b');

    await eventually(() => expect(config.get('db.host')).toBe('b'));
  },
);

describe.each(TRANSPORTS)('over %s, the description stays and the author is sent', (transport) => {
  const details = { content: 'a=1', md5: md5Of('a=1'), type: 'properties', desc: 'For the shop', use: 'tests' };
  const gone = ({ response }: HttpCall) => response.writeHead(410).end();

  test.each([
    ['Nacos 1 and 2', () => details],
    ['Nacos 3', gone],
  ])('with the API of %s', async (_, v1) => {
    const http = await scriptedHttp({
      '/login': () => ({ accessToken: 'token', tokenTtl: 18_000 }),
      '/v1/cs/configs': (call) => (call.request.method === 'GET' ? v1(call) : 'true'),
      '/v3/admin/cs/config': () => ({ code: 0, data: details }),
    });
    const grpc = await scriptedGrpc();
    const account = { username: 'ada', password: 'ada-pw' };
    const { config } = await startApp({ ...grpc.options, ...http.options, transport, ...account });
    await config.publishConfig('a', 'a=2');
    await config.publishConfig('a', 'a=3', { description: 'New' });

    const posts = http.received('/configs').filter(({ request }) => request.method === 'POST');
    const sent = [
      ...posts.map(({ params }) => Object.fromEntries(params)),
      ...grpc.received('ConfigPublishRequest').map(({ body }) => body.additionMap),
    ];
    const kept = { type: 'properties', use: 'tests', src_user: 'ada' };
    expect(sent).toMatchObject([
      { ...kept, desc: 'For the shop' },
      { ...kept, desc: 'New' },
    ]);
  });
});

test('an account that may only write can publish, with its app as the author', async () => {
  const server = await scriptedGrpc({
    ConfigQueryRequest: ({ dataId }) => failure(dataId === 'a.json' ? 403 : 300, 'authorization failed!'),
  });
  const { config } = await startApp({ ...server.options, serverAddr: await deadAddress(), appName: 'orders' });
  await config.publishConfig('a.json', '{}');

  expect(server.received('ConfigPublishRequest')[0]!.body.additionMap).toEqual({ type: 'json', src_user: 'orders' });
});

describe("over HTTP, with Tomcat's limit of 2 MiB on a form", () => {
  async function connect() {
    const stored: string[] = [];
    const server = await scriptedHttp({
      '/configs': ({ request, response, params }) => {
        if (request.method === 'GET') return '';
        if (Number(request.headers['content-length']) > 2 * 1024 * 1024) return response.writeHead(500).end();
        return stored.push(params.get('content')!) > 0;
      },
    });
    return { stored, ...(await startApp(server.options)) };
  }

  test('a large Chinese text is published exactly', async () => {
    const { config, stored } = await connect();
    const content = `${'早'.repeat(600_000)} 🌅 a=%41+b&c\r\n`;
    await config.publishConfig('a', content);

    expect(stored.map(md5Of)).toEqual([md5Of(content)]);
  });

  test('a larger one fails for good, and the error names the limit', async () => {
    const { config } = await connect();

    expect(await failureOf(config.publishConfig('a', '早'.repeat(700_000)))).toMatchObject({
      code: 'LIMIT_EXCEEDED',
      retryable: false,
      message: expect.stringContaining('2 MiB'),
    });
  });
});

test.each(TRANSPORTS)(
  'over %s, a casMd5 that is out of date is not sent, since some clusters would serve the rejected text',
  async (transport) => {
    const { config, transport: link } = await startApp({ serverAddr: (await startNacos()).serverAddr, transport });
    await config.publishConfig('a', 'one');
    const requests = collect(link.requests$);

    expect((await failureOf(config.publishConfig('a', 'two', { casMd5: md5Of('old') }))).code).toBe('CAS_CONFLICT');
    expect(requests.values.map(({ operation }) => operation)).toEqual(['config.describe', 'config.read']);
  },
);

test.each(TRANSPORTS)(
  'over %s, a Raft follower that says only "no row changed" means a conflict',
  async (transport) => {
    const noRowChanged = 'errCode: 500, errMsg: com.alibaba.nacos.consistency.exception.ConsistencyException:  ';
    let message = noRowChanged;
    const http = await scriptedHttp({
      '/state': () => ({ version: '2.5.1' }),
      '/configs': ({ response }) => response.writeHead(500).end(`caused: ${message};`),
    });
    const grpc = await scriptedGrpc({ ConfigPublishRequest: () => failure(500, message) });
    const app = await startApp({ ...grpc.options, ...http.options, transport });
    const key = { dataId: 'a', group: 'G', namespace: 'public' };
    const codeWith = async (casMd5?: string) =>
      (await failureOf(app.transport.config.publish(key, { content: 'two', type: 'text', casMd5 }))).code;

    expect([await codeWith(md5Of('one')), await codeWith()]).toEqual(['CAS_CONFLICT', 'SERVER_ERROR']);
    message = `${noRowChanged}CANCELLED: RPC cancelled`;
    expect(await codeWith(md5Of('one'))).toBe('SERVER_ERROR');
  },
);

test.each(TRANSPORTS)('over %s, a publish that names its type and description is one request', async (transport) => {
  const { config, transport: link } = await startApp({ serverAddr: (await startNacos()).serverAddr, transport });
  const requests = collect(link.requests$);
  await config.publishConfig('a', 'a=1', { type: 'properties', description: '' });

  expect(requests.values.map(({ operation }) => operation)).toEqual(['config.publish']);
  expect((await config.getDocument('a'))!.type).toBe('properties');
});

describe("a read right after the app's own write", () => {
  /** Like Nacos, it answers from a cache that follows a write only later. */
  async function connect(staleAnswers: number) {
    let [stored, cached, staleLeft]: [string | undefined, string | undefined, number] = ['old', 'old', 0];
    const write = ({ content }: { content?: string }) => ((stored = content), (staleLeft = staleAnswers), {});
    const server = await scriptedGrpc({
      ConfigPublishRequest: write,
      ConfigRemoveRequest: write,
      ConfigQueryRequest() {
        if (staleLeft-- <= 0) cached = stored;
        return cached === undefined ? failure(300, 'config data not exist') : { content: cached, md5: md5Of(cached) };
      },
    });
    const { config } = await startApp(server.options);
    const publish = () => config.publishConfig('a', 'new', { type: 'text', description: '' });
    return { config, publish, countReads: () => server.received('ConfigQueryRequest').length };
  }

  test("shows that write, although the server's cache lags", async () => {
    const { config, publish } = await connect(2);
    await publish();
    expect(await config.getConfig('a')).toBe('new');
    await config.removeConfig('a');
    expect(await config.getConfig('a')).toBeUndefined();
  });

  test("gives the server's text if the write never shows, and waits only once", async () => {
    const { config, publish, countReads } = await connect(Infinity);
    // The shortest pauses, with which the wait ends before the write would be forgotten by itself.
    const random = jest.spyOn(Math, 'random').mockReturnValue(0);
    cleanup(() => random.mockRestore());
    await publish();
    expect(await config.getConfig('a')).toBe('old');
    const reads = countReads();

    expect([await config.getConfig('a'), countReads()]).toEqual(['old', reads + 1]);
  });
});
