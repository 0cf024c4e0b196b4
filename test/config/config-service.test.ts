import { describe, expect, test } from '@jest/globals';
import { type DynamicModule, Inject, Injectable, type ModuleMetadata } from '@nestjs/common';
import { ConfigModule, ConfigService, registerAs } from '@nestjs/config';
import { LazyModuleLoader, NestFactory } from '@nestjs/core';
import { Test } from '@nestjs/testing';
import { setTimeout as delay } from 'node:timers/promises';
import { NacosModule, OnConfigChange, withNacosConfig } from '../../lib/index.js';
import { NacosTestingModule } from '../../tools/testing/index.js';
import { closeAfterTest, moduleOf, startContext } from '../support/app.js';
import { cleanup, setEnv } from '../support/cleanup.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { RecordingLog } from '../support/recording-log.js';
import { collect, eventually } from '../support/wait.js';
import { boot, failureOf, nacosWith } from './support.js';

const dbConfig = () =>
  registerAs('db', () => ({ host: 'local', user: 'app', port: 1, pin: '0', pool: { maxSize: 1, minSize: 0 } }));
const DB = 'db: {host: a, port: "2", pin: 012345, extra: x, pool: {max-size: 5}}';
const MERGED = { host: 'a', user: 'app', port: 2, pin: '012345', extra: 'x', pool: { maxSize: 5, minSize: 0 } };

const root = (options = {}) =>
  withNacosConfig(ConfigModule.forRoot({ isGlobal: true, ignoreEnvFile: true, ...options }));

/** A provider that keeps what a factory saw when it ran, as a database module does. */
/** The spread is for an instrument's Proxy, which cannot be cloned. */
const copy = (value: object) => structuredClone({ ...value });
const snapshot = (provide: string, token: string) => ({ provide, inject: [token], useFactory: copy });
const reading = (provide: string, key: string) => ({
  provide,
  inject: [ConfigService],
  useFactory: (service: ConfigService) => service.get(key),
});

describe('a registerAs namespace', () => {
  const ways: Record<string, (db: ReturnType<typeof dbConfig>) => ModuleMetadata['imports'] & unknown[]> = {
    "forRoot's load": (db) => [root({ load: [db] }), moduleOf({ providers: [snapshot('early', db.KEY)] })],
    forFeature: (db) => [
      root(),
      moduleOf({ imports: [ConfigModule.forFeature(db)], providers: [snapshot('early', db.KEY)] }),
    ],
    'forFeature, imported before forRoot': (db) => ways.forFeature!(db).reverse(),
    'a wrapped forFeature': (db) => [
      root(),
      moduleOf({ imports: [withNacosConfig(ConfigModule.forFeature(db))], providers: [snapshot('early', db.KEY)] }),
    ],
    asProvider: (db) => {
      const { imports, inject, useFactory } = db.asProvider();
      const providers = [{ provide: 'options', inject, useFactory }, snapshot('early', 'options')];
      return [moduleOf({ imports, providers }), root()];
    },
  };

  test.each(Object.keys(ways))('from %s has one value, from the first factory on', async (way) => {
    const db = dbConfig();
    const imports = ways[way]!(db);
    const { app, edit } = await boot({ 'orders.yaml': DB }, {}, { imports, providers: [reading('user', 'db.user')] });
    const [injected, service] = [app.get(db.KEY), app.get(ConfigService)];
    expect([{ ...app.get('early') }, injected, service.get('db')]).toEqual([MERGED, MERGED, MERGED]);
    expect(['db.port', 'db.pin', 'db.pool.max-size'].map((key) => service.get(key))).toEqual([2, '012345', 5]);
    expect(app.get('user')).toBe('app');

    await edit('db: {host: b}');
    const edited = { ...db(), host: 'b' };
    expect([injected, service.get('db'), service.get('db.extra')]).toEqual([edited, edited, undefined]);
  });

  test('has changed when a handler runs, and an edit that breaks one of its types is rejected', async () => {
    const db = dbConfig();
    const seen: unknown[] = [];
    @Injectable()
    class Pool {
      constructor(@Inject(db.KEY) private readonly settings: ReturnType<typeof db>) {}
      @OnConfigChange('db') resize() {
        seen.push([this.settings.host, this.settings.port]);
      }
    }
    const { edit, log } = await boot({ 'orders.yaml': DB }, {}, { imports: [root({ load: [db] })], providers: [Pool] });
    await edit('db: {host: b, port: many}');
    await edit('db: {host: c, port: 3}');

    expect(seen).toEqual([['c', 3]]);
    expect(log.lines('error')).toEqual([expect.stringMatching(/"db.port".*must be a number.*registerAs\("db"\)/)]);
  });

  test('may be asynchronous, frozen, an instance, a list, a single value, or have a dotted name', async () => {
    class Mail {
      host = 'local';
      url() {
        return `smtp://${this.host}`;
      }
    }
    const shared = Object.freeze({ size: 1 });
    const slow = registerAs('app.cache', async () => (await delay(30), shared));
    const others = [registerAs('mail', () => new Mail()), registerAs('hosts', () => ['x'])];
    const single = registerAs('level', (() => 1) as never);
    const imports = [ConfigModule.forFeature(slow), root({ load: [...others, single] })];
    const content = 'app: {name: n, cache.size: "7"}\nmail.host: a\nhosts: [1.10]\nlevel: 2';
    const { app, edit } = await boot({ 'orders.yaml': content }, {}, { imports });
    const read = () => [app.get(others[0]!.KEY).url(), app.get(others[1]!.KEY), app.get(ConfigService).get('app')];

    expect(read()).toEqual(['smtp://a', ['1.10'], { name: 'n', cache: { size: 7 } }]);
    expect([app.get(single.KEY), shared.size]).toEqual([2, 1]);
    await edit('app: {cache.size: 8}\nmail.host: b\nhosts: [y, z]');
    expect(read()).toEqual(['smtp://b', ['y', 'z'], { cache: { size: 8 } }]);
  });

  test('keeps the spelling and the type of list items, objects of classes, getters and unset variables', async () => {
    class Retry {
      maxCount = 1;
      pauseMs = 5;
      total() {
        return this.maxCount * this.pauseMs;
      }
    }
    const db = registerAs('db', () => ({
      host: 'local',
      replicas: [{ hostName: 'x', port: 1 }, { readOnly: true }],
      url: new URL('pg://local/'),
      mirrors: [new URL('pg://local/')],
      since: new Date(0),
      tables: /a/,
      roles: new Set([1]),
      limits: new Map([['maxRows', 1]]),
      retry: new Retry(),
      password: process.env.NOT_SET,
      timeout: Number(process.env.NOT_SET),
      token: null,
      codes: [],
      get label() {
        return `at ${this.host}`;
      },
      get maxIdle() {
        return 1;
      },
    }));
    const content = `db:
      host: a
      replicas: [{host-name: 1.10, port: "2", read-only: "off"}, {host-name: c}]
      url: pg://a/orders
      mirrors: pg://b/, pg://c/
      since: 2020-01-02
      tables: ^t_
      roles: ["2"]
      limits: {max-rows: "3"}
      retry: {max-count: "2"}
      password: 123456
      timeout: "9"
      token: 1.10
      codes: [007, 8]
      max-idle: "4"
      synchronize: false`;
    const { app, edit, log } = await boot({ 'orders.yaml': content }, {}, { imports: [root({ load: [db] })] });
    const [injected, service] = [app.get(db.KEY), app.get(ConfigService)];
    const expected = {
      host: 'a',
      replicas: [{ hostName: '1.10', port: 2, readOnly: false }, { hostName: 'c' }],
      url: new URL('pg://a/orders'),
      mirrors: [new URL('pg://b/'), new URL('pg://c/')],
      since: new Date('2020-01-02'),
      tables: /^t_/,
      roles: new Set([2]),
      limits: new Map([['maxRows', 3]]),
      retry: { maxCount: 2, pauseMs: 5 },
      password: '123456',
      timeout: 9,
      token: '1.10',
      codes: ['007', '8'],
      label: 'at a',
      maxIdle: 4,
      synchronize: false,
    };
    expect({ ...injected }).toEqual(expected);
    expect([injected.retry.total(), service.get('db.replicas[0].host-name')]).toEqual([10, '1.10']);

    await edit('db.url: not one');
    await edit('db.replicas: [{port: many}]');
    expect(log.lines('error')).toEqual([
      expect.stringMatching(/"db.url".*must be a URL/),
      expect.stringMatching(/"db.replicas\[0].port".*must be a number/),
    ]);
    await edit('db.host: b');
    expect([service.get('db.label'), injected.maxIdle, injected.password]).toEqual(['at b', 1, undefined]);
  });

  test('keeps the parts that lie in a document beside the edited one, and follows their placeholders', async () => {
    const db = registerAs('db', () => ({ port: 1, since: new Date(0), replicas: [{ weight: 0 }], urls: [''] }));
    const { app, edit, log } = await boot(
      { 'base.yaml': 'db: {replicas: [{weight: "2"}], urls: ["pg://a:${db.port}"]}', 'orders.yaml': 'db.port: 2' },
      { config: { imports: ['base.yaml'] } },
      { imports: [root({ load: [db] })] },
    );
    const injected = app.get(db.KEY);
    const { replicas } = injected;
    await edit('db.port: 3');

    expect(injected).toMatchObject({ port: 3, replicas: [{ weight: 2 }], urls: ['pg://a:3'] });
    expect(injected.replicas).toBe(replicas);
    await edit('db.replicas: [{weight: 5}]', 'base.yaml');
    expect([injected.replicas, injected.urls, replicas]).toEqual([[{ weight: 5 }], [''], [{ weight: 2 }]]);
    await edit('db.since: 12');
    expect(log.lines('error')).toEqual([expect.stringMatching(/"db.since".*must be a date/)]);
  });

  test.each([{ hosts: ['local'] }, undefined])(
    'over %j, gives a part as Nacos has it once an override has gone',
    async (local) => {
      const { app, edit } = await boot(
        { 'base.yaml': 'db.hosts: [a, b]', 'orders.yaml': 'n: 1' },
        { config: { imports: ['base.yaml'] } },
        { imports: [root({ load: [registerAs('db', () => local!)] })] },
      );
      const service = app.get(ConfigService);
      // As a library may do with its options.
      service.get('db.hosts').shift();
      await edit('db.hosts: [c]');
      await edit('n: 2');

      expect(service.get('db.hosts')).toEqual(['a', 'b']);
    },
  );

  test.each(['db: {host: b, added: x}', 'db.host: b'])('that the app has frozen holds up no edit: %j', async (next) => {
    const db = registerAs('db', () => ({ host: 'local' }));
    const { app, edit, status } = await boot(
      { 'orders.yaml': 'db: {host: a, extra: x}' },
      {},
      { imports: [root({ load: [db] })] },
    );
    Object.freeze(app.get(db.KEY));
    await edit(next);

    expect([app.get(ConfigService).get('db.host'), status.summary().problems]).toEqual(['b', []]);
  });

  test('takes no type from a mixed list, and none from an item that is not set', async () => {
    const web = registerAs('web', () => ({
      cache: ['local', 1],
      origins: [/\.shop$/, 'https://local'],
      plugins: ['gzip', { name: 'etag' }],
      ports: [process.env.NOT_SET, 80],
    }));
    const content = 'web: {cache: [a, 6379], origins: ["https://a.shop"], plugins: [{name: b}, c], ports: ["1", 2]}';
    const { app } = await boot({ 'orders.yaml': content }, {}, { imports: [root({ load: [web] })] });
    expect({ ...app.get(web.KEY) }).toEqual({
      cache: ['a', 6379],
      origins: ['https://a.shop'],
      plugins: [{ name: 'b' }, 'c'],
      ports: [1, 2],
    });
  });

  test.each([false, true])('follows Nacos in a lazily loaded module (wrapped: %s)', async (isWrapped) => {
    const db = dbConfig();
    const { app, edit } = await boot({ 'orders.yaml': DB }, {}, { imports: [root()] });
    const feature = ConfigModule.forFeature(db);
    const module = moduleOf({
      imports: [
        isWrapped ? withNacosConfig(feature) : feature,
        moduleOf({ imports: [ConfigModule], providers: [reading('bare', 'db.extra')] }),
      ],
      providers: [snapshot('early', db.KEY), reading('host', 'db.host')],
    });
    const lazy = await app.get(LazyModuleLoader).load(() => module);
    const get = (token: string) => lazy.get(token, { strict: false });
    expect([{ ...get('early') }, get('host'), get('bare')]).toEqual([MERGED, 'a', 'x']);

    await edit('db.host: b');
    expect([get(db.KEY as string).host, app.get(ConfigService).get('db.host')]).toEqual(['b', 'b']);
  });

  test('follows the test double, and leaves a mock of ConfigService alone', async () => {
    const [db, mock] = [dbConfig(), { get: () => 'mocked' }];
    const imports = [NacosTestingModule.forRoot({ config: { 'db.port': 2 } }), root(), ConfigModule.forFeature(db)];
    const builder = Test.createTestingModule({ imports, providers: [reading('early', 'db.host')] });
    const app = closeAfterTest(
      await builder
        .overrideProvider(ConfigService)
        .useFactory({ factory: () => mock })
        .compile(),
    );
    expect([app.get(db.KEY).port, app.get('early'), app.get(ConfigService).get === mock.get]).toEqual([
      2,
      'mocked',
      true,
    ]);

    await NacosTestingModule.fakeOf(app).setConfig({ 'db.port': 3 });
    expect(app.get(db.KEY).port).toBe(3);
  });

  test.each(['load', 'asProvider'])('can give NacosModule its options, by %s, while others wait', async (way) => {
    const { serverAddr } = await nacosWith({ 'orders.yaml': DB });
    const [own, db] = [registerAs('nacos', () => ({ serverAddr, appName: 'orders' })), dbConfig()];
    const options = way === 'load' ? { inject: [own.KEY], useFactory: (given: object) => given } : own.asProvider();
    const imports = [root({ load: way === 'load' ? [own, db] : [db] }), NacosModule.forRootAsync(options)];
    const app = await startContext({ imports, providers: [snapshot('early', db.KEY)] });

    expect({ ...app.get('early') }).toEqual(MERGED);
  });

  test('can give NacosModule its options through other providers, while one beside it waits', async () => {
    const { serverAddr } = await nacosWith({ 'orders.yaml': DB });
    const [own, db] = [registerAs('nacos', () => ({ serverAddr, appName: 'orders' })), dbConfig()];
    @Injectable()
    class Settings {
      constructor(@Inject('given') readonly given: object) {}
    }
    const given = { provide: 'given', inject: [{ token: own.KEY, optional: true }], useFactory: Object };
    const settings = moduleOf({
      imports: [ConfigModule.forFeature(own), ConfigModule.forFeature(db)],
      providers: [Settings, given, snapshot('early', db.KEY)],
      exports: [Settings],
    });
    const useFactory = ({ given }: Settings) => given;
    const app = await startContext({
      imports: [root(), NacosModule.forRootAsync({ imports: [settings], inject: [Settings], useFactory })],
    });

    expect({ ...app.get('early') }).toEqual(MERGED);
  });
});

describe('on a Nest that builds providers in another way, the start fails', () => {
  const startWith = async (change: (provider: any) => void) => {
    const wrapped = await root();
    const [provider] = Reflect.getMetadata('providers', wrapped.imports!.at(-1)!);
    const before = { ...provider };
    cleanup(() => Object.assign(provider, { inject: undefined }, before));
    change(provider);
    const imports = [NacosTestingModule.forRoot(), ConfigModule.forFeature(dbConfig()), wrapped];
    return NestFactory.createApplicationContext(moduleOf({ imports }), { logger: false, abortOnError: false });
  };

  test.each([
    ['if a factory has no `this`', (provider: any) => (provider.useFactory = provider.useFactory.bind(undefined))],
    ['if a namespace is built before the bridge', (provider: any) => (provider.inject = [LazyModuleLoader])],
  ])('%s', async (_, change) => {
    await expect(startWith(change)).rejects.toThrow('withNacosConfig does not work with this release of Nest');
  });
});

describe('ConfigService', () => {
  const plain = () => ({ db: { host: 'local', user: 'app' } });

  test.each([
    ['a plain factory', plain],
    ['registerAs', registerAs('db', () => plain().db)],
  ])('gives what was set, whichever way it is read, over %s', async (_, factory) => {
    cleanup(() => ['db', 'db.host', 'db.pool.max'].forEach((name) => delete process.env[name]));
    const content = 'db: {host: a, port: 1, pool: {max: 1, min: 1}}';
    const { app, edit } = await boot({ 'orders.yaml': content }, {}, { imports: [root({ load: [factory] })] });
    const service = app.get(ConfigService);
    const changes = collect(service.changes$);
    service.set('db.host', 'x');
    service.set('db.pool.max', 9);
    await edit('db: {host: b, port: 2, pool: {max: 2, min: 2}}');

    expect(service.get('db')).toEqual({ host: 'x', user: 'app', port: 2, pool: { max: 9, min: 2 } });
    expect(['db.host', 'db.pool.max', 'db.port'].map((key) => service.get(key))).toEqual(['x', 9, 2]);
    expect(changes.values).toMatchObject([{ path: 'db.host', newValue: 'x' }, { path: 'db.pool.max' }]);

    service.set('db', { host: 'y' });
    expect(['db', 'db.host', 'db.port'].map((key) => service.get(key))).toEqual([{ host: 'y' }, 'y', undefined]);
  });

  test('takes only the exact name for a variable where process.env ignores case, as on Windows', async () => {
    const content = 'username: app\npath.data: /d\nconstructor: c';
    const { app } = await boot({ 'orders.yaml': content }, {}, { imports: [root()] });
    const { env } = process;
    cleanup(() => (process.env = env));
    process.env = new Proxy({ USERNAME: 'system', PATH: '/bin' } as NodeJS.ProcessEnv, {
      get: (variables, name: string) => variables[name.toUpperCase()] ?? variables[name],
    });

    const values = ['username', 'USERNAME', 'path', 'constructor'].map((key) => app.get(ConfigService).get(key));
    expect(values).toEqual(['app', 'system', { data: '/d' }, 'c']);
  });

  test('is a subclass, and merges a subtree once for each edit', async () => {
    const { app, edit } = await boot({ 'orders.yaml': 'db.host: a' }, {}, { imports: [root({ load: [plain] })] });
    const service = app.get(ConfigService);

    expect([service instanceof ConfigService, Object.hasOwn(service, 'get')]).toEqual([true, false]);
    expect(service.get('db')).toBe(service.get('db'));
    await edit('db.host: b');
    expect(service.getOrThrow('db')).toEqual({ host: 'b', user: 'app' });
    expect(() => service.getOrThrow('none')).toThrow('does not exist');
  });

  test('waits for Nacos in a module that imports the bare ConfigModule', async () => {
    const database = moduleOf({ imports: [ConfigModule], providers: [reading('early', 'db.host')] });
    const { app } = await boot({ 'orders.yaml': 'db.host: a' }, {}, { imports: [database, root({ load: [plain] })] });

    expect(app.get('early')).toBe('a');
  });

  test('keeps the options of forRoot', async () => {
    setEnv({ ONLY_A_VARIABLE: 'set' });
    const { app } = await boot({ 'orders.yaml': 'db.host: a' }, {}, { imports: [root({ skipProcessEnv: true })] });

    expect(app.get(ConfigService).get('ONLY_A_VARIABLE')).toBeUndefined();
  });

  describe("that Nacos's own options depend on", () => {
    @Injectable()
    class ByConstructor {
      constructor(readonly service: ConfigService) {}
    }
    @Injectable()
    class ByProperty {
      @Inject(ConfigService) readonly service!: ConfigService;
      constructor(@Inject('slow') _slow: unknown) {}
    }
    const start = (type: typeof ByConstructor | typeof ByProperty, imports: DynamicModule['imports'] = []) => {
      const slow = { provide: 'slow', useFactory: () => delay(50, 1) };
      const settings = moduleOf({ imports, providers: [type, slow], exports: [type] });
      const useFactory = ({ service }: ByConstructor) => ({ serverAddr: service.get('WHERE'), appName: 'orders' });
      const nacos = NacosModule.forRootAsync({ imports: [settings], inject: [type], useFactory });
      return startContext({ imports: [root({ load: [dbConfig()] }), nacos] });
    };

    test.each([ByConstructor, ByProperty])('through %p stops the start, naming the cycle', async (type) => {
      expect(await failureOf(start(type))).toMatchObject({
        code: 'INVALID_OPTIONS',
        message: expect.stringContaining(`NacosModule -> ${type.name} -> ConfigService -> NacosModule`),
      });
    });

    test('does not wait if it comes from the bare ConfigModule, and sees Nacos afterwards', async () => {
      setEnv({ WHERE: (await nacosWith({ 'orders.yaml': DB })).serverAddr });
      const app = await start(ByProperty, [ConfigModule]);

      expect(app.get(ByProperty).service.get('db.host')).toBe('a');
    });
  });
});

describe.each(['the bare ConfigModule', 'a namespace'])("when Nacos's options come from %s", (way) => {
  const isBare = way !== 'a namespace';
  type Read = (source: any) => unknown;
  const read = (field: string) => (source: any) => (isBare ? source.get(`db.${field}`) : source[field]);

  /** `build` gives the providers of another module, which inject what the options do. */
  async function start(build: (token: any) => ModuleMetadata['providers'], readForOptions: Read = () => 0) {
    const proxy = await FaultProxy.start(await nacosWith({ 'orders.yaml': DB }));
    const { serverAddr } = proxy;
    // A start that has failed must close its client too.
    cleanup(() => eventually(() => proxy.openConnections('grpc') === 0));
    const db = dbConfig();
    const [token, imports] = isBare ? [ConfigService, [ConfigModule]] : [db.KEY, []];
    const useFactory = (source: unknown) => (
      readForOptions(source),
      { serverAddr, appName: 'orders', cacheDir: false as const }
    );
    const nacos = NacosModule.forRootAsync({ imports, inject: [token], useFactory });
    const log = new RecordingLog();
    const other = moduleOf({ imports, providers: build(token) });
    return { app: await startContext({ imports: [other, root({ load: [db] }), nacos] }, log), log };
  }
  const classOf = (token: any, readEarly: Read) => {
    @Injectable()
    class Database {
      readonly kept: unknown;
      constructor(@Inject(token) readonly source: object) {
        this.kept = readEarly(source);
      }
    }
    return Database;
  };

  test('a factory that injects the same waits for Nacos, also through a class', async () => {
    const { app, log } = await start((token) => {
      const Database = classOf(token, read('user'));
      return [
        Database,
        { provide: 'direct', inject: [token], useFactory: read('host') },
        { provide: 'indirect', inject: [Database], useFactory: ({ source }) => read('host')(source) },
      ];
    });

    expect([app.get('direct'), app.get('indirect'), log.lines('warn')]).toEqual(['a', 'a', []]);
  });

  test.each(['host', 'pool'])('a constructor that reads the local value of %s stops the start', async (field) => {
    expect(await failureOf(start((token) => [classOf(token, read(field))]))).toMatchObject({
      code: 'INVALID_OPTIONS',
      message: expect.stringMatching(new RegExp(`"db.${field}".* Database .*onModuleInit`)),
    });
  });

  test('options that read a key which Nacos then changes get a warning', async () => {
    const { log } = await start(() => [], read('host'));

    expect(log.lines('warn')).toEqual([expect.stringContaining('"db.host"')]);
  });
});
