import { describe, expect, test } from '@jest/globals';
import { Controller, Get, Inject, Injectable, Scope, type Type } from '@nestjs/common';
import { ConfigModule, ConfigService } from '@nestjs/config';
import { NestFactory } from '@nestjs/core';
import { IsInt, IsString, Min } from 'class-validator';
import { inspect } from 'node:util';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { z } from 'zod';
import {
  ConfigManager,
  getNacosToken,
  NacosModule,
  NacosProperties,
  NacosValue,
  OnConfigChange,
  refreshable,
  withNacosConfig,
} from '../../lib/index.js';
import { closeAfterTest, moduleOf, startContext } from '../support/app.js';
import { setEnv } from '../support/cleanup.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { eventually } from '../support/wait.js';
import { boot, failureOf, nacosWith, startOrders } from './support.js';

@Injectable()
class Limits {
  @NacosValue('max-items') readonly maxItems!: number;
}

describe('@NacosValue', () => {
  test('converts to the type from the option, else the metadata, else the default', async () => {
    @Injectable()
    class Typed {
      @NacosValue('pin') readonly text!: string;
      @NacosValue('pin') readonly number!: number;
      @NacosValue('pin', { type: String }) readonly byOption!: number;
      @NacosValue('pin', { default: 0 }) readonly byDefault!: unknown;
      @NacosValue('version') readonly untyped!: unknown;
      @NacosValue('flag') readonly flag!: boolean;
      @NacosValue('id', { type: BigInt }) readonly id!: bigint;
      @NacosValue('wait', { type: 'duration' }) readonly waitMs!: number;
      @NacosValue('none', { type: 'duration', default: '2s' }) readonly defaultMs!: number;
      @NacosValue('none', { default: undefined }) readonly optional?: string;
      @NacosValue('csv') readonly names!: string[];
      @NacosValue('csv', { type: [Number] }) readonly ports!: number[];
      @NacosValue('list', { default: ['x'] }) readonly codes!: string[];
      @NacosValue('map') readonly map!: Record<string, number>;
    }
    const content =
      'pin: 012345\nversion: 1.10\nflag: "off"\nid: 1745302981234567169\nwait: 1m\ncsv: 80, 443\nlist: [1.10]\nmap.a: 1';
    const typed = (await boot({ 'orders.yaml': content }, {}, { providers: [Typed] })).app.get(Typed);

    expect(Object.fromEntries(Object.getOwnPropertyNames(typed).map((name) => [name, typed[name]]))).toEqual({
      text: '012345',
      number: 12345,
      byOption: '012345',
      byDefault: 12345,
      untyped: 1.1,
      flag: false,
      id: 1745302981234567169n,
      waitMs: 60_000,
      defaultMs: 2000,
      optional: undefined,
      names: ['80', '443'],
      ports: [80, 443],
      codes: ['1.10'],
      map: { a: 1 },
    });
  });

  test.each(['8080', '1.10', 'NO'])('does not guess whether %s in a list is text', async (item) => {
    class Guessed {
      @NacosValue('list') readonly items!: string[];
    }
    class Declared {
      @NacosValue('list', { type: [String] }) readonly texts!: string[];
      @NacosValue('list', { type: Array }) readonly mixed!: unknown[];
    }
    const documents = { 'orders.yaml': `list: [012345, ${item}]` };
    const { app, config } = await boot(documents, {}, { providers: [Declared] });

    expect([app.get(Declared).texts, app.get(Declared).mixed]).toEqual([['012345', item], config.get('list')]);
    await expect(boot(documents, {}, { providers: [Guessed] })).rejects.toMatchObject({
      code: 'VALUE_INVALID',
      message: expect.stringMatching(/"list\[1]" in orders.yaml.*type: \[String].*Guessed.items/),
    });
  });

  test('is live on controllers and on singleton, transient and request-scoped providers', async () => {
    @Injectable({ scope: Scope.TRANSIENT })
    class Transient extends Limits {}
    @Injectable({ scope: Scope.REQUEST })
    class PerRequest extends Limits {}
    @Controller()
    class Shop {
      @NacosValue('maxItems') readonly own!: number;
      constructor(
        private readonly singleton: Limits,
        private readonly transient: Transient,
        private readonly perRequest: PerRequest,
      ) {}
      @Get() all() {
        return [this.own, this.singleton.maxItems, this.transient.maxItems, this.perRequest.maxItems];
      }
    }
    const nacos = await nacosWith({ 'orders.yaml': 'max-items: 1' });
    const imports = [NacosModule.forRoot({ serverAddr: nacos.serverAddr, appName: 'orders' })];
    const module = moduleOf({ imports, controllers: [Shop], providers: [Limits, Transient, PerRequest] });
    const app = closeAfterTest(await NestFactory.create(module, { logger: false, forceCloseConnections: true }));
    await app.listen(0, '127.0.0.1');
    const ask = async () => (await fetch(await app.getUrl())).json();

    expect(await ask()).toEqual([1, 1, 1, 1]);
    await nacos.publish('orders.yaml', 'max-items: 2');
    await eventually(async () => expect(await ask()).toEqual([2, 2, 2, 2]));
  });

  test("can be read in a dependant's constructor, be redeclared by a subclass, and sit on a factory's product", async () => {
    class Other extends Limits {
      @NacosValue('other') override readonly maxItems: number = 0;
    }
    const providers = [
      Limits,
      Other,
      { provide: 'early', inject: [Limits], useFactory: (limits: Limits) => limits.maxItems },
      { provide: 'made', useFactory: () => new Limits() },
    ];
    const { app } = await boot({ 'orders.yaml': 'max-items: 1\nother: 2' }, {}, { providers });

    expect([app.get('early'), app.get(Other).maxItems, app.get('made').maxItems]).toEqual([1, 2, 1]);
  });

  test.each([Scope.DEFAULT, Scope.REQUEST, Scope.TRANSIENT])(
    'a missing value stops the start in scope %s',
    async (scope) => {
      const nacos = await nacosWith({ 'orders.yaml': 'a: 1' });
      const providers = [{ provide: Limits, useClass: Limits, scope }];
      const error = await failureOf(startOrders({ serverAddr: nacos.serverAddr }, { providers }));

      expect(error).toMatchObject({
        code: 'KEY_NOT_FOUND',
        message: expect.stringMatching(/"max-items".*Limits\.maxItems/),
      });
      await eventually(() => nacos.listenerCount('orders.yaml') === 0);
    },
  );

  test('an edit that breaks or removes a bound key is rejected whole', async () => {
    const { app, config, edit, log } = await boot({ 'orders.yaml': 'max-items: 1\nb: 1' }, {}, { providers: [Limits] });
    await edit('max-items: lots\nb: 2');
    await edit('b: 3');

    expect([app.get(Limits).maxItems, config.get('b')]).toEqual([1, 1]);
    expect(log.lines('error')).toEqual([
      expect.stringMatching(/"max-items" in orders.yaml must be a number.*Limits\.maxItems/),
      expect.stringMatching(/"max-items" has no value.*Limits\.maxItems/),
    ]);
  });

  test('gives its default on an object that no app has built, where a test can assign it', async () => {
    class Orders {
      @NacosValue('max-items', { default: 20 }) declare readonly maxItems: number;
      @NacosValue('timeout', { type: 'duration', default: '5s' }) declare readonly timeoutMs: number;
      @NacosValue('size', { default: 3 }) readonly size: number = 3;
    }
    const read = ({ maxItems, timeoutMs, size }: Orders) => [maxItems, timeoutMs, size];
    const providers = [Orders, { provide: 'made', useFactory: () => new Orders() }];
    const { app } = await boot({ 'orders.yaml': 'max-items: 1\nsize: 2' }, {}, { providers });

    expect([app.get(Orders), app.get('made')].flatMap(read)).toEqual([1, 5000, 2, 1, 5000, 2]);
    expect(read(Object.assign(new Orders(), { maxItems: 7 }))).toEqual([7, 5000, 3]);
    expect(read(new Orders())).toEqual([20, 5000, 3]);
  });

  test('logging a provider shows no value', async () => {
    @Injectable()
    class Db {
      @NacosValue('password') readonly password!: string;
      constructor(readonly config: ConfigManager) {}
    }
    const db = (await boot({ 'orders.yaml': 'password: s3cr3t' }, {}, { providers: [Db] })).app.get(Db);

    expect(db.password).toBe('s3cr3t');
    expect(inspect(db, { depth: 20 }) + JSON.stringify(db)).not.toContain('s3cr3t');
  });

  test.each([
    ['${a.b:1}', {}, 'the key must be bare'],
    ['a', { defualt: 1 }, 'the option defualt is unknown'],
    ['a', 20, 'the options must be an object'],
    ['a', { type: Date }, 'type must be'],
    ['a', { type: Number, default: 'x' }, 'the default must be a number'],
  ])('refuses (%j, %j)', (key, options, message) => {
    expect(() => NacosValue(key, options as never)(Limits.prototype, 'p')).toThrow(message);
  });
});

test('a whole prefix is injected as a live, checked object', async () => {
  const schema = z.object({ host: z.string(), maxPool: z.number(), replica: z.string().optional() });
  class DbConfig extends NacosProperties('db', schema) {}
  @Injectable()
  class Repository {
    @NacosValue('db', { schema }) readonly snapshot!: z.infer<typeof schema>;
    constructor(readonly db: DbConfig) {}
  }
  const { app, edit } = await boot(
    { 'orders.yaml': 'db: {host: a, max-pool: 1}' },
    {},
    { providers: [DbConfig, Repository] },
  );
  const repository = app.get(Repository);
  const first = repository.snapshot;

  await edit('db: {host: a, max-pool: 1}\nother: 1');
  expect(repository.snapshot).toBe(first);
  await edit('db: {host: b, max-pool: "2", replica: r}');
  await edit('db: {host: c, max-pool: many}');

  expect({ ...(repository.db as object) }).toEqual({ host: 'b', maxPool: 2, replica: 'r' });
  expect([first.host, repository.snapshot.host]).toEqual(['a', 'b']);
});

describe.each([Scope.DEFAULT, Scope.REQUEST])('NacosProperties in scope %s', (scope) => {
  class Address {
    readonly #scheme = 'pg';
    constructor(fields: object) {
      Object.assign(this, fields);
    }
    declare readonly host: string;
    get upper() {
      return this.host.toUpperCase();
    }
    url(path = '') {
      return `${this.#scheme}://${this.host}${path}`;
    }
  }
  const schema = z.object({ host: z.string(), user: z.string().optional() }).transform((fields) => new Address(fields));
  class Db extends NacosProperties('db', schema) {
    override url = undefined as never;
  }
  class Plain extends NacosProperties('db', schema) {
    // Tells the instrument of test/package to leave this class alone.
    static readonly hasPrivateFields = true;
    readonly #suffix = '/orders';
    ordersUrl() {
      return this.url(this.#suffix);
    }
  }
  const providers = [Db, Plain].map((type) => ({ provide: type, useClass: type, scope }));

  test('has the methods and getters of an instance that the schema gives, and keys that come and go', async () => {
    const { app, edit } = await boot({ 'orders.yaml': 'db.host: a' }, {}, { providers });
    const instances = [await app.resolve(Plain), await app.resolve(Plain)];
    await edit('db: {host: b, user: u}');

    for (const db of instances) {
      expect([{ ...(db as object) }, db.upper, db.ordersUrl()]).toEqual([
        { host: 'b', user: 'u' },
        'B',
        'pg://b/orders',
      ]);
      expect(db).toBeInstanceOf(Plain);
    }
    expect((await app.resolve(Db)).url).toBeUndefined();
  });
});

test('a class-validator class works for NacosProperties, @NacosValue and refreshable', async () => {
  class Pool {
    @IsInt() @Min(1) maxSize!: number;
    @IsString() name = 'main';
    label() {
      return `${this.name}:${this.maxSize}`;
    }
  }
  class PoolConfig extends NacosProperties('pool', Pool) {}
  class Holder {
    @NacosValue('pool', { schema: Pool }) readonly pool!: Pool;
  }
  const label = refreshable({ provide: 'label', prefix: 'pool', schema: Pool, create: (pool) => pool.label() });
  const { app, edit } = await boot(
    { 'orders.yaml': 'pool.max-size: 1' },
    {},
    { providers: [PoolConfig, Holder, label] },
  );
  await edit('pool.max-size: "2"');
  await edit('pool.max-size: 0');

  const labels = [app.get(PoolConfig).label(), app.get(Holder).pool.label(), app.get('label').current];
  expect(labels).toEqual(['main:2', 'main:2', 'main:2']);
});

test('nothing holds the NacosProperties of a finished request', async () => {
  @Injectable({ scope: Scope.REQUEST })
  class Db extends NacosProperties('db', z.object({ host: z.string() })) {
    readonly state = {};
  }
  const { app } = await boot({ 'orders.yaml': 'db.host: a' }, {}, { providers: [Db] });
  const states: WeakRef<object>[] = [];
  for (let count = 0; count < 200; count++) states.push(new WeakRef((await app.resolve(Db)).state));
  setFlagsFromString('--expose-gc');

  await eventually(() => {
    runInNewContext('gc')();
    expect(states.filter((state) => state.deref()).length).toBeLessThan(5);
  });
});

test.each(['first', 'last'])("factories and main.ts see a slow server's values with NacosModule %s", async (place) => {
  const proxy = await FaultProxy.start(await nacosWith({ 'orders.yaml': 'db.host: db1\nhttp.port: 3100' }));
  proxy.delayMs = 100;
  const nacos = NacosModule.forRoot({ serverAddr: proxy.serverAddr, appName: 'orders' });
  const useFactory = async (config: ConfigManager) => config.read('db', z.object({ host: z.string() }));
  const database = moduleOf({ providers: [{ provide: 'db', inject: [ConfigManager], useFactory }] });
  const app = await startContext({ imports: place === 'first' ? [nacos, database] : [database, nacos] });

  expect([app.get('db'), app.get(ConfigManager).getNumber('http.port')]).toEqual([{ host: 'db1' }, 3100]);
});

test('a named module has its own values, bindings and handlers', async () => {
  @Injectable()
  class Both {
    @NacosValue('colour') readonly main!: string;
    @NacosValue('colour', { module: 'green' }) readonly other!: string;
    readonly heard: unknown[] = [];
    constructor(@Inject(getNacosToken(ConfigManager, 'green')) readonly green: ConfigManager) {}
    @OnConfigChange('colour', { module: 'green' }) onGreen() {
      this.heard.push(this.other);
    }
  }
  const nacos = await nacosWith({ 'orders.yaml': 'colour: blue' });
  await nacos.publish('orders.yaml', 'colour: green', { namespace: 'green' });
  const options = { serverAddr: nacos.serverAddr, appName: 'orders' };
  const imports = [NacosModule.forRoot({ ...options, name: 'green', namespace: 'green' })];
  const both = (await startOrders(options, { imports, providers: [Both] })).app.get(Both);

  await nacos.publish('orders.yaml', 'colour: navy');
  await nacos.publish('orders.yaml', 'colour: lime', { namespace: 'green' });

  await eventually(() => expect([both.main, both.green.get('colour'), both.heard]).toEqual(['navy', 'lime', ['lime']]));
});

describe('ConfigService', () => {
  const load = [() => ({ db: { host: 'local', user: 'app' }, local: 1 })];

  test('sees the live values over its own, from the first factory on', async () => {
    setEnv({ PORT: '9' });
    const imports = [withNacosConfig(ConfigModule.forRoot({ isGlobal: true, cache: true, ignoreEnvFile: true, load }))];
    const providers = [
      {
        provide: 'early',
        inject: [ConfigService],
        useFactory: (service: ConfigService) => service.getOrThrow('db.host'),
      },
    ];
    const { app, edit } = await boot({ 'orders.yaml': 'db.host: a\nport: 1' }, {}, { imports, providers });
    const service = app.get(ConfigService);
    await edit('db.host: b\nport: 1');

    expect(app.get('early')).toBe('a');
    expect(['db', 'local', 'PORT', 'port'].map((key) => service.get(key))).toEqual([
      { host: 'b', user: 'app' },
      1,
      '9',
      1,
    ]);
    expect(service.get('none', 'fallback')).toBe('fallback');
    expect(process.env['db.host']).toBeUndefined();
  });

  test('can also give NacosModule its options', async () => {
    const nacos = await nacosWith({ 'orders.yaml': 'db.host: a' });
    setEnv({ WHERE: nacos.serverAddr });
    const useFactory = (service: ConfigService) => ({ serverAddr: service.getOrThrow('WHERE'), appName: 'orders' });
    const start = (imports: Type[]) =>
      startContext({
        imports: [
          withNacosConfig(ConfigModule.forRoot({ isGlobal: true, ignoreEnvFile: true, load })),
          NacosModule.forRootAsync({ imports, inject: [ConfigService], useFactory }),
        ],
        providers: [
          { provide: 'early', inject: [ConfigService], useFactory: (service: ConfigService) => service.get('db.host') },
        ],
      });

    expect((await start([ConfigModule])).get('early')).toBe('a');
    const passingOn = moduleOf({ imports: [ConfigModule], exports: [ConfigModule] });
    expect((await start([passingOn])).get('early')).toBe('a');
    await expect(start([])).rejects.toThrow('circular dependency');
  });
});
