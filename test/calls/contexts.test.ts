import { describe, expect, it } from '@jest/globals';
import { Body, Controller, Get, Headers, Injectable, Post } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { MessagePattern, Transport } from '@nestjs/microservices';
import fc from 'fast-check';
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { firstValueFrom as first, Observable, take } from 'rxjs';
import { z } from 'zod';
import { NacosClientTcp } from '../../lib/calls/tcp/index.js';
import {
  CallContext,
  ConfigManager,
  LeaderElection,
  LeaderOnly,
  McpRegistry,
  NacosAdmin,
  NacosHttpService,
  NacosModule,
  NacosRegistration,
  NacosStatus,
  NamingService,
  OnConfigChange,
  refreshable,
  remote,
  ReplicaManager,
  ServerListManager,
  ServiceClient,
} from '../../lib/index.js';
import { closeAfterTest, moduleOf, QUICK, startApp, startNacos } from '../support/app.js';
import { startChild } from '../support/child.js';
import { cleanup, tempDir } from '../support/cleanup.js';
import { deadAddress } from '../support/fault-proxy.js';
import { reservePort } from '../support/ports.js';
import { eventually } from '../support/wait.js';
import { startBackend } from './helpers.js';

const ACCOUNT = { username: 'app', password: 'a password' };
const NOBODY = 'nobody';
/** More than a queue of the client runs at once. */
const FLOOD = 40;
const MAX_CALLS_OF_A_KIND = 25;
const HTTP_METHODS = 'get delete head post put patch query postForm putForm patchForm'.split(' ');

/** Each public observable, by the name that the compiler finds for it. `key` is shared by many requests. */
const OBSERVABLES: Record<string, (world: World, key: number) => Observable<unknown> | Promise<Observable<unknown>>> = {
  'ConfigManager.changes$': ({ config }) => config.changes$,
  'ConfigManager.watch': ({ config }) => config.watch('n'),
  'ConfigManager.watchConfig': ({ config }, key) => config.watchConfig(`doc-${key}`),
  'ConfigManager.watchDataIds': ({ config }) => config.watchDataIds('doc-*'),
  'Election.leader$': async ({ election }) => (await election).leader$,
  'McpRegistry.watch': ({ app }, key) => app.get(McpRegistry).watch(`tools-${key}`),
  'NacosRegistration.state$': ({ registration }) => registration.state$,
  'NacosStatus.status$': ({ app }) => app.get(NacosStatus).status$,
  'NamingService.watch': ({ naming }, key) => naming.watch(`service-${key}`),
  'NamingService.watchServices': ({ naming }) => naming.watchServices('service-*'),
  'ReplicaManager.healthCheckEnabled$': ({ replicas }) => replicas.healthCheckEnabled$,
  'ServerListManager.changes$': ({ servers }) => servers.changes$,
  'ServerListManager.healthyServers$': ({ servers }) => servers.healthyServers$,
  'ServerListManager.servers$': ({ servers, replicas }, key) => (key ? servers : replicas.members).servers$,
  'NacosHttpService.request': ({ http }) => http.request({ url: 'http://stock/' }),
  ...Object.fromEntries(
    HTTP_METHODS.map((method) => [`NacosHttpService.${method}`, ({ http }) => http[method]('http://stock/')]),
  ),
  remote: ({ stock }) => stock.ask(),
};

/** The callbacks that belong to the client, and so to no request. */
const CALLBACKS = [
  '@OnConfigChange',
  'create',
  'dispose',
  'schema',
  'decrypt',
  'beforePublish',
  'afterRead',
  'encrypt',
  'decryptDocument',
  'credentials',
  'logger',
  'ready',
  'addReadinessCheck',
  'lease signal',
  'strategy',
  'classify',
  'check',
  'onProgress',
];

/** Work that a request hands us and waits for. */
const OWN_WORK = [
  'withLock',
  'runIfLeader',
  '@LeaderOnly',
  'attempt',
  'headers',
  'interceptor',
  'after next',
  'fallback',
  'stream',
  'tcp',
  'router',
];

/** What else a request does: it sets callbacks off, changes what others watch, and fills the queues. */
const ACTIONS: Record<string, (world: World, key: number, user: string) => unknown> = {
  edit: ({ config, next }) => config.publishConfig('orders.yaml', `n: ${next()}\nsecret: ENC(${next()})`),
  publish: ({ config, next }, key) => config.publishConfig(`doc-${key}`, `text ${next()}`),
  async encrypted({ config }, key) {
    await config.publishConfig(`cipher-${key}`, 'text');
    await config.getConfig(`cipher-${key}`);
  },
  async rollOut({ app, note }, key) {
    // Once only: a document has one beta.
    if (key !== 0) return;
    const admin = app.get(NacosAdmin);
    await eventually(async () => (await admin.acknowledgements('staged.yaml')).length);
    const check = () => (note('check'), true);
    await admin.rollout('staged.yaml', 'stage: 2', { bakeMs: 0, check, onProgress: () => note('onProgress') });
  },
  list: ({ naming, next }, key) => naming.registerInstance(`service-${key}`, { ip: '127.0.0.1', port: next() }),
  flood({ config, naming, next }) {
    const names = Array.from({ length: FLOOD }, () => `flood-${next()}`);
    return Promise.all(names.flatMap((name) => [first(naming.watch(name)), first(config.watchConfig(name))]));
  },
  async login({ nacos, config }, key) {
    // Once only: the client does not log in for each token that a server keeps refusing.
    if (key === 0) nacos.revokeTokens();
    await config.getConfig('doc-0');
  },
  register: ({ registration }) => registration.deregister().then(() => registration.register()),
  switch: ({ replicas, next }) => replicas.setHealthCheckEnabled(next() % 2 === 0),
  async lead({ elections, note }, _key, user) {
    const election = await elections.join(user);
    election.runIfLeader(({ signal }) => {
      note('runIfLeader', user);
      signal.addEventListener('abort', () => note('lease signal'));
    });
    await election.leave();
  },
  lock: ({ elections, note }, key, user) => elections.withLock(`lock-${key}`, () => note('withLock', user)),
  job: ({ jobs }, _key, user) => jobs.run(user),
  async balance({ naming, note }, _key, user) {
    const balancer = await naming.balancer('stock', { strategy: ([one]) => (note('strategy'), () => one!) });
    const attempt = () => (note('attempt', user), Promise.reject(new Error('no')));
    await balancer.call(attempt, { classify: () => (note('classify'), 'rejected') }).catch(() => undefined);
  },
  fallBack: ({ missing }, _key, user) => missing.ask(user),
  async stream({ http, note }, _key, user) {
    const { data } = await first(http.get('http://stock/', { responseType: 'stream' }));
    await once(data.on('end', () => note('stream', user)).resume(), 'end');
  },
  tcp: ({ tcp, note }, _key, user) => tcp.send('ping', 1).forEach(() => note('tcp', user)),
  forward: ({ url }, _key, user) =>
    fetch(`${url}/forwarded`, { headers: { authorization: user } }).then((r) => r.text()),
};

type World = Awaited<ReturnType<typeof startWorld>>;

async function startWorld() {
  const nacos = await startNacos({ auth: ACCOUNT });
  await nacos.publish('orders.yaml', 'n: 0\nsecret: ENC(0)');
  await nacos.publish('staged.yaml', 'stage: 1');
  const clusterConf = join(tempDir(), 'cluster.conf');
  writeFileSync(clusterConf, nacos.serverAddr);

  /** How often each kind of callback has made a call, and each time that one had the wrong header. */
  const calls = new Map<string, number>();
  const wrong = new Set<string>();
  const pending: Promise<unknown>[] = [];
  const compare = (kind: string, owner: string, carried = NOBODY) =>
    carried === owner || wrong.add(`${kind} of ${owner === NOBODY ? owner : 'a request'} had the wrong header`);
  let context: CallContext | undefined;
  let http: NacosHttpService | undefined;
  const note = (kind: string, owner = NOBODY) => {
    if (!context) return;
    compare(kind, owner, context.headers.authorization);
    const count = calls.get(kind) ?? 0;
    if (!http || count === MAX_CALLS_OF_A_KIND) return;
    calls.set(kind, count + 1);
    const reply = http.fetch('http://stock/').then((response) => response.json() as any);
    pending.push(reply.then(({ headers }) => compare(kind, owner, headers.authorization)));
  };
  const noting =
    (kind: string, result: (given: any) => any = (given) => given) =>
    (given?: any) => (note(kind), result(given));

  @ServiceClient('stock')
  class StockClient {
    @Get()
    ask(): Observable<unknown> {
      return remote();
    }
  }

  class Fallback {
    ask = (user: string) => note('fallback', user);
  }

  let asker = '';
  const noteAround = (request, next) => {
    const user = request.headers['x-user'];
    note('interceptor', user);
    return next(request).finally(() => note('after next', user));
  };
  @ServiceClient('missing', {
    interceptors: [noteAround],
    fallback: Fallback,
    headers: () => (note('headers', asker), {}),
  })
  class MissingClient {
    @Get()
    ask(@Headers('x-user') user: string): Promise<unknown> {
      asker = user;
      return remote();
    }
  }

  @Injectable()
  class Jobs {
    @OnConfigChange('n')
    onChange() {
      note('@OnConfigChange');
    }

    @LeaderOnly()
    run(user: string) {
      note('@LeaderOnly', user);
    }
  }

  @Controller()
  class Steps {
    @Post()
    async run(@Body() steps: [string, number][], @Headers('authorization') user: string) {
      for (const [name, key] of steps) {
        if (ACTIONS[name]) await ACTIONS[name](world, key, user);
        else {
          const heard = () => note(name, user);
          (await OBSERVABLES[name]!(world, key)).pipe(take(5)).subscribe({ next: heard, complete: heard });
        }
      }
    }
  }

  @Controller()
  class Pong {
    @MessagePattern('ping')
    ping() {
      return 'pong';
    }
  }

  const tcpAddress = { host: '127.0.0.1', port: await reservePort() };
  const tcpOptions = { transport: Transport.TCP, options: tcpAddress, logger: false } as const;
  await closeAfterTest(await NestFactory.createMicroservice(moduleOf({ controllers: [Pong] }), tcpOptions)).listen();
  const { naming: owner } = await startApp({ serverAddr: nacos.serverAddr, ...ACCOUNT });
  await owner.registerInstance('stock', { ip: '127.0.0.1', port: (await startBackend()).port });
  await owner.registerInstance('pong', { ip: '127.0.0.1', port: tcpAddress.port });

  const nacosModule = NacosModule.forRoot({
    clusterConf,
    appName: 'orders',
    clientIp: '127.0.0.1',
    credentials: noting('credentials', () => ACCOUNT),
    requestTimeoutMs: 30_000,
    intervals: { ...QUICK, refreshMs: 50 },
    config: {
      imports: ['staged.yaml'],
      acknowledge: true,
      schema: z.object({ n: z.number(), secret: z.coerce.string() }).refine(noting('schema')),
      decrypt: noting('decrypt'),
      filters: [{ beforePublish: noting('beforePublish'), afterRead: noting('afterRead') }],
      cipher: {
        encrypt: noting('encrypt', (content) => ({ content })),
        decrypt: noting('decryptDocument', ({ content }) => content),
      },
    },
    naming: {
      drainMs: 0,
      register: { ip: '127.0.0.1', ready: noting('ready', () => true) },
      calls: { propagate: ['authorization'], timeoutMs: 60_000 },
    },
  });
  const resource = { create: noting('create', () => ({})), dispose: noting('dispose'), graceMs: 0 };
  const providers = [StockClient, MissingClient, Jobs, refreshable({ provide: 'pool', prefix: 'n', ...resource })];
  const log = noting('logger');
  const app = closeAfterTest(
    await NestFactory.create(moduleOf({ imports: [nacosModule], controllers: [Steps], providers }), {
      logger: { log, warn: log, error: log, debug: log },
      abortOnError: false,
    }),
  );
  app.get(NacosRegistration).addReadinessCheck(noting('addReadinessCheck', () => true));
  app.use(
    app.get(NacosHttpService).proxy((path, { headers }) => {
      if (path !== '/forwarded') return undefined;
      note('router', headers.authorization);
      return { service: 'stock' };
    }),
  );
  await app.listen(0, '127.0.0.1');
  context = app.get(CallContext);
  http = app.get(NacosHttpService);
  const tcp = new NacosClientTcp({ service: 'pong', naming: app.get(NamingService) });
  cleanup(() => tcp.close());

  let counter = 0;
  const world = {
    app,
    nacos,
    http,
    tcp,
    note,
    calls,
    wrong,
    url: await app.getUrl(),
    next: () => ++counter,
    config: app.get(ConfigManager),
    naming: app.get(NamingService),
    servers: app.get(ServerListManager),
    replicas: app.get(ReplicaManager),
    registration: app.get(NacosRegistration),
    elections: app.get(LeaderElection),
    election: app.get(LeaderElection).join('shared'),
    stock: app.get(StockClient),
    missing: app.get(MissingClient),
    jobs: app.get(Jobs),
    addServer: async () => writeFileSync(clusterConf, `${nacos.serverAddr}\n${await deadAddress()}`),
    /** What closes the app is a request too, and the last callbacks must not run as its work. */
    async close() {
      http = undefined;
      await Promise.all(pending);
      await app.get(CallContext).run({ authorization: 'closer' }, () => app.close());
    },
  };
  return world;
}

describe("a request's headers", () => {
  it('are tested with every public observable', async () => {
    const { stdout } = await promisify(execFile)(process.execPath, ['test/calls/list-observables.mjs']);
    expect(new Set(Object.keys(OBSERVABLES))).toEqual(new Set(JSON.parse(stdout)));
  }, 180_000);

  it.each([1, 2])(
    'reach only the work that this request started (seed %i)',
    async (seed) => {
      const world = await startWorld();
      // Three of each, so that requests meet at every watch and queue.
      const steps = Object.keys({ ...OBSERVABLES, ...ACTIONS }).flatMap((name) => [0, 1, 1].map((key) => [name, key]));
      const [shuffled] = fc.sample(fc.shuffledSubarray(steps, { minLength: steps.length }), { seed, numRuns: 1 });
      const users = Array.from({ length: 24 }, (_, index) => `user-${index}`);
      const send = async (authorization: string, body: unknown) => {
        const headers = { authorization, 'content-type': 'application/json' };
        expect((await fetch(world.url, { method: 'POST', headers, body: JSON.stringify(body) })).status).toBe(201);
      };
      await Promise.all(
        users.map((user, index) =>
          send(
            user,
            shuffled!.filter((_, at) => at % users.length === index),
          ),
        ),
      );
      // For those that subscribed after the last change.
      await send('editor', [['edit', 0]]);
      await world.addServer();

      const kinds = [...Object.keys(OBSERVABLES), ...CALLBACKS, ...OWN_WORK];
      await eventually(() => expect(kinds.filter((kind) => !world.calls.has(kind))).toEqual([]));
      await world.close();
      expect([...world.wrong].sort()).toEqual([]);
    },
    180_000,
  );

  it('do not reach a subscriber that sets them and then hears its own change', async () => {
    const { app } = await startApp({ enabled: false, naming: { calls: { propagate: ['authorization'] } } });
    const [context, replicas] = [app.get(CallContext), app.get(ReplicaManager)];
    const seen: unknown[] = [];
    replicas.healthCheckEnabled$.pipe(take(2)).subscribe((isEnabled) => {
      seen.push(context.headers);
      context.run({ authorization: 'a' }, () => replicas.setHealthCheckEnabled(!isEnabled));
    });
    await eventually(() => expect(seen).toEqual([{}, {}]));
  });
});

it('a closed app leaves no storage of contexts that would slow each later await', async () => {
  const child = startChild('test/apps/calls-closed-apps.ts');
  await child.exited;
  expect(child.output.trim()).toBe(JSON.stringify({ carried: 'aaaaa', addedFields: 0 }));
});
