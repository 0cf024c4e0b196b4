// Feeds the replies and pushes that official servers sent, with fields that are missing, null or of another type.
import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { readFileSync } from 'node:fs';
import { McpRegistry, NacosAdmin, NacosError } from '../../lib/index.js';
import { startApp } from '../support/app.js';
import { tempDir } from '../support/cleanup.js';
import { deadAddress } from '../support/fault-proxy.js';
import { type HttpCall, scriptedGrpc, scriptedHttp } from '../support/scripted-nacos.js';
import { collect, eventually } from '../support/wait.js';

type App = Awaited<ReturnType<typeof startApp>>;
type Use = (app: App) => Promise<unknown>;

const load = (file: string) => JSON.parse(readFileSync(`test/fixtures/official-${file}.json`, 'utf8'));
const [GRPC, V1, V3] = ['2.5.1/grpc', '2.5.1/http', '3.0.3/v3-and-gray'].map(load);
const [MCP, PATTERNS, ADMIN_V1, ADMIN_V3] = ['3.0.3/mcp', '3.0.3/patterns', '2.5.1/admin', '3.0.3/admin'].map(load);

const ODD_VALUES = [undefined, null, 7, 'odd', true, [], [null], {}, { toString: 1, valueOf: 1 }];
const CRASH = /TypeError|RangeError|Cannot read prop|Cannot convert|is not a function|is not iterable/;
const abilities = { fuzzyWatch: true, mcp: true };
const address = { ip: '127.0.0.1', port: 7001 };

function listPaths(value: unknown, path: string[] = []): string[][] {
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, inner]) => [[...path, key], ...listPaths(inner, [...path, key])]);
}

/** The body with one to three of its fields spoiled. */
function spoiled(body: object) {
  const edit = fc.tuple(fc.constantFrom(...listPaths(body)), fc.constantFrom(...ODD_VALUES));
  return fc.array(edit, { minLength: 1, maxLength: 3 }).map((edits) => {
    const copy = structuredClone(body);
    // The deepest first, so that each path still exists.
    for (const [path, value] of edits.toSorted(([a], [b]) => b.length - a.length)) {
      path.slice(0, -1).reduce((inner: any, key) => inner[key], copy)[path.at(-1)!] = value;
    }
    return copy;
  });
}

const TYPES = {
  string: 'ip clusterName content md5 type id name group dataId version description path username encryptedDataKey url',
  number: 'port weight documentCount instanceCount healthyCount',
  boolean: 'healthy enabled ephemeral isGray',
};

/** Each field that we hand to users has its declared type, at any depth. */
function expectTyped(value: any): void {
  if (typeof value !== 'object' || value === null) return expect(['string', 'undefined']).toContain(typeof value);
  if (Array.isArray(value)) return value.forEach((item) => (expect(item).toBeDefined(), expectTyped(item)));
  if ('port' in value) expect(value).toMatchObject({ ip: expect.any(String), port: expect.any(Number) });
  for (const [key, inner] of Object.entries<any>(value)) {
    const type = Object.entries(TYPES).find(([, keys]) => keys.split(' ').includes(key))?.[0];
    if (inner === undefined || key === 'inputSchema') continue;
    if (type) expect([key, typeof inner]).toEqual([key, type]);
    else if (key === 'metadata') expectTyped(Object.values(inner));
    else if (key === 'at') expect(inner.getTime()).not.toBeNaN();
    else if (typeof inner === 'object') expectTyped(inner);
  }
}

async function expectSound(app: App, use: Use) {
  const [outcome] = await Promise.allSettled([use(app)]);
  if (outcome.status === 'fulfilled') expectTyped(outcome.value);
  else expect(outcome.reason).toBeInstanceOf(NacosError);
  expect(`${outcome.status === 'rejected' && outcome.reason} ${app.log.text}`).not.toMatch(CRASH);
}

/** The recorded body must work, or the spoiled ones would prove nothing. */
async function expectAllSound(
  body: object,
  numRuns: number,
  run: (body: object, check: typeof expectSound) => Promise<void>,
) {
  await run(body, async (app, use) => expectTyped(await use(app)));
  await fc.assert(
    fc.asyncProperty(spoiled(body), (odd) => run(odd, expectSound)),
    { seed: 20, numRuns, endOnFailure: true },
  );
}

/** The first value of a stream, and then it ends the watch. */
async function first(stream: Parameters<typeof collect>[0]) {
  const seen = collect(stream);
  await eventually(() => seen.values.length > 0 || seen.error !== undefined).finally(seen.stop);
  if (seen.error) throw seen.error;
  return seen.values[0];
}

let lookups = 0;
const instances: Use = ({ naming }) => naming.getAllInstances(`stock-${lookups++}`, { subscribe: false });
const services: Use = ({ naming }) => naming.getServices();
const read: Use = ({ config }) => config.getDocument(`a-${lookups++}`);
const publish: Use = ({ config }) => config.publishConfig('a', 'x', { type: 'text', description: '' });
const register: Use = ({ naming }) => naming.registerInstance(`stock-${lookups++}`, address);

describe('a reply over gRPC', () => {
  test.each<[string, any, Use]>([
    ['a read', GRPC['query'], read],
    ['a publish', GRPC['publish'], publish],
    ['a removal', GRPC['remove'], ({ config }) => config.removeConfig('a')],
    ['a registration', GRPC['register'], register],
    ['a query of instances', GRPC['query a service'], instances],
    ['a list of services', GRPC['list services'], services],
    [
      'a subscription',
      { ...GRPC['query a service'], request: { type: 'SubscribeServiceRequest' } },
      ({ naming }) => naming.getAllInstances(`stock-${lookups++}`),
    ],
    ['a query of an MCP server', MCP['query'], ({ app }) => app.get(McpRegistry).resolve(`mcp-${lookups++}`)],
  ])('to %s', async (_, { request, reply }, use) => {
    const { serviceInfo } = GRPC['query a service'].reply.body;
    const server = await scriptedGrpc({ SubscribeServiceRequest: () => ({ serviceInfo }) }, { abilities });
    server.handlers.ConfigQueryRequest = () => GRPC['query'].reply.body;
    const app = await startApp({ ...server.options, cacheDir: false });
    await expectAllSound(reply.body, 100, (body, check) => {
      server.handlers[request.type] = () => ({ resultCode: undefined, ...body });
      return check(app, (each) => use(each).catch(unlessNoEndpoint));
    });
  });

  test.each<[string, string]>([
    ['check the server', 'ServerCheckRequest'],
    ['listen with an old MD5', 'ConfigBatchListenRequest'],
  ])('to "%s"', async (step, type) => {
    await expectAllSound(GRPC[step].reply.body, 20, async (body, check) => {
      const replies = [{ ...body }];
      const server = await scriptedGrpc({ ConfigQueryRequest: () => GRPC['query'].reply.body });
      const usual = server.handlers[type];
      server.handlers[type] = (...args) => replies.pop() ?? usual?.(...args) ?? {};
      const app = await startApp({ ...server.options, namespace: 'nacos-nest-recording', cacheDir: false });
      const seen = collect(app.config.watchConfig('grpc.yaml'));
      await check(app, () => eventually(() => replies.length === 0).then(() => read(app)));
      expect(seen.error).toBeUndefined();
      await app.app.close();
    });
  });
});

function unlessNoEndpoint(error: NacosError) {
  if (error.code !== 'NO_INSTANCE') throw error;
}

describe('a push', () => {
  const watchAll = ({ config, naming }: App) =>
    [
      naming.watch('stock'),
      config.watchConfig('grpc.yaml'),
      config.watchDataIds('rule-*'),
      naming.watchServices('shop-*'),
    ].map((stream) => collect<unknown>(stream));

  test.each<[string, any]>([
    ...['list of a batch', 'document created', 'setup ack', 'reset', 'probe'].map((step) => [step, GRPC[step]]),
    ...['first documents', 'new document', 'first services', 'new service'].map((step) => [step, PATTERNS[step]]),
  ] as any)('of "%s" reaches no user and no saved copy in a wrong form', async (_, { push }) => {
    await expectAllSound(push.body, 15, async (body, check) => {
      const server = await scriptedGrpc({}, { abilities });
      const pushToAll = (message: any) => server.streams.forEach((stream) => stream.write(message));
      const endFirstList = (step: string) => () => (pushToAll(PATTERNS[step].push), {});
      Object.assign(server.handlers, {
        ConfigQueryRequest: () => GRPC['query'].reply.body,
        SubscribeServiceRequest: () => GRPC['query a service'].reply.body,
        ConfigFuzzyWatchRequest: endFirstList('end of the first documents'),
        NamingFuzzyWatchRequest: endFirstList('end of the first services'),
      });
      const options = { ...server.options, namespace: 'nacos-nest-recording', cacheDir: tempDir(), cacheName: 'odd' };
      const app = await startApp(options);
      const watches = watchAll(app);
      await eventually(() => watches.every(({ values }) => values.length > 0));
      const connections = server.streams.length;
      pushToAll({ type: push.type, body });
      pushToAll({ type: 'ClientDetectionRequest', body: { requestId: 'last' } });
      const acks = () => server.streamed.filter((message) => message.body.requestId === 'last').length;
      await eventually(() => acks() >= connections || server.streams.length > connections);
      await check(app, async () => watches.flatMap(({ values }) => values));
      expect(watches.map(({ error }) => error)).toEqual(watches.map(() => undefined));
      await app.app.close();
      if (push.type !== 'NotifySubscriberRequest') return;
      const offline = await startApp({
        ...options,
        serverAddr: await deadAddress(),
        grpcPort: undefined,
        requestTimeoutMs: 50,
      });
      await check(offline, ({ naming }) => first(naming.watch('stock')));
      await offline.app.close();
    });
  });
});

describe('a reply over HTTP', () => {
  const getPath = ({ request }: any) => request.call.split(' ')[1];
  const V3_ONLY = {
    '/operator/metrics': ({ response }: HttpCall) => response.writeHead(410).end(),
    '/readiness': () => V3['ask for readiness'].reply.body,
    '/liveness': () => V3['ask for liveness'].reply.body,
  };
  const beat: Use = async ({ naming }) => {
    await naming.registerInstance('stock', { ...address, metadata: { 'preserved.heart.beat.interval': '10' } });
  };
  const admin =
    (use: (admin: NacosAdmin) => Promise<unknown>): Use =>
    ({ app }) =>
      use(app.get(NacosAdmin));
  const ADMIN_USES: [string, Use][] = [
    ['list namespaces', admin((one) => one.listNamespaces())],
    ['list documents', admin((one) => one.listDocuments())],
    ['read a row', admin((one) => one.getDocument('a.yaml'))],
    ['read a beta', admin((one) => one.getGray('a.yaml'))],
    ['list the history', admin((one) => one.history('a.yaml'))],
    ['read a revision', admin(async (one) => one.getRevision('a.yaml', (await one.history('a.yaml'))[0]!.id))],
    ['list listeners', admin((one) => one.listeners('a.yaml'))],
    ['list services', admin((one) => one.listServices())],
    ['read a service', admin((one) => one.listInstances('stock'))],
    ['list instances', admin((one) => one.listInstances('stock'))],
    ['list subscribers', admin((one) => one.subscribers('stock'))],
  ];

  test.each<[string, string, any, Use]>([
    ['v1', 'list', V1, instances],
    ['v1', 'list services', V1, services],
    ['v3', 'get', V3, read],
    ['v3', 'list all clusters', V3, instances],
    ['v3', 'deregister', V3, register],
    ['v3', 'publish', V3, publish],
    ...ADMIN_USES.map(([step, use]) => ['v1', step, ADMIN_V1, use]),
    ...ADMIN_USES.map(([step, use]) => ['v3', step, ADMIN_V3, use]),
  ] as any)('of the %s API to "%s"', async (generation, step, recording, use) => {
    const recorded = recording[step];
    const server = await scriptedHttp(generation === 'v3' ? V3_ONLY : {});
    const app = await startApp({ ...server.options, cacheDir: false });
    await expectAllSound(JSON.parse(recorded.reply.body), 60, (body, check) => {
      for (const other of Object.values<any>(recording)) {
        if (other.request?.call?.startsWith('GET') && other.reply.status === 200)
          server.routes[getPath(other)] ??= () => other.reply.body;
      }
      // On the v1 API, the list of a history and one of its changes have one path.
      const isList = ({ params }: HttpCall) => step === 'read a revision' && !params.has('nid');
      server.routes[getPath(recorded)] = (call) => (isList(call) ? recording['list the history'].reply.body : body);
      return check(app, use);
    });
  });

  test.each<[string, Use]>([
    ['log in', services],
    ['ask for the status', services],
    ['ask for the version', ({ config }) => config.publishConfig('a', 'x', { betaIps: '127.0.0.9' })],
    ['send a light beat for an unknown instance', beat],
  ])('to "%s", at the start', async (step, use) => {
    await expectAllSound(JSON.parse(V1[step].reply.body), 15, async (body, check) => {
      const server = await scriptedHttp({
        '/v1/auth/users/login': () => V1['log in'].reply.body,
        '/service/list': () => V1['list services'].reply.body,
        '/configs': ({ request, response }) =>
          request.method === 'POST' ? 'true' : response.writeHead(404).end('config data not exist'),
        '/instance': () => 'ok',
      });
      delete server.routes['/operator/metrics'];
      Object.assign(server.routes, {
        '/v1/ns/operator/metrics': () => ({ status: 'UP' }),
        [getPath(V1[step])]: () => body,
      });
      const app = await startApp({ ...server.options, username: 'nacos', password: 'secret', requestTimeoutMs: 300 });
      await check(app, async (each) => {
        await use(each);
        await eventually(() => server.received(getPath(V1[step])).length > 0);
      });
      await app.app.close();
    });
  });
});

test('a bad entry of a list is skipped, and the others are used', async () => {
  const hosts = [{ port: 1 }, null, { ...address, metadata: { secure: null, zone: 'a' } }, { ...address, port: '2' }];
  const server = await scriptedGrpc({ SubscribeServiceRequest: () => ({ serviceInfo: { name: 'stock', hosts } }) });
  const found = await (await startApp(server.options)).naming.getAllInstances('stock');
  expect(found.map(({ ip, port, metadata }) => ({ ip, port, metadata }))).toEqual([
    { ...address, metadata: { zone: 'a' } },
  ]);
});

test('a page of bad entries does not end a list', async () => {
  const pages = [Array.from({ length: 200 }, () => ({})), [{ dataId: 'last', group: 'G' }]];
  const server = await scriptedHttp({
    '/configs': ({ params }) => ({ totalCount: 201, pageItems: pages[Number(params.get('pageNo')) - 1] }),
  });
  const { app } = await startApp(server.options);
  expect(await app.get(NacosAdmin).listDocuments()).toMatchObject([{ dataId: 'last' }]);
});

test('a list that an earlier release saved with a bad entry is used without it', async () => {
  const options = { serverAddr: await deadAddress(), cacheDir: tempDir(), cacheName: 'odd', requestTimeoutMs: 50 };
  const earlier = await startApp(options);
  earlier.parts.cache.save(['services', 'public', 'DEFAULT_GROUP@@stock'], [{ port: 1 }, address]);
  await earlier.app.close();
  expect(await (await startApp(options)).naming.getAllInstances('stock')).toMatchObject([address]);
});
