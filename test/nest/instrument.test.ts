import { describe, expect, it, jest } from '@jest/globals';
import { Get, Inject, Injectable } from '@nestjs/common';
import { ConfigModule, ConfigService, registerAs } from '@nestjs/config';
import { LazyModuleLoader, NestFactory } from '@nestjs/core';
import { Test } from '@nestjs/testing';
import { inspect } from 'node:util';
import { z } from 'zod';
import {
  ConfigManager,
  LeaderElection,
  LeaderOnly,
  NacosAdmin,
  NacosClient,
  NacosModule,
  NacosProperties,
  NacosStatus,
  NacosValue,
  NamingService,
  OnConfigChange,
  Refreshable,
  refreshable,
  remote,
  ServiceClient,
  withNacosConfig,
} from '../../lib/index.js';
import { NacosTestingModule } from '../../tools/testing/index.js';
import { closeAfterTest, moduleOf, startNacos } from '../support/app.js';
import { eventually } from '../support/wait.js';

@Injectable()
class Limits {
  @NacosValue('orders.max-items', { default: 20 }) readonly maxItems!: number;
}

@Injectable()
class Orders extends NacosProperties('orders', z.object({ maxItems: z.number() })) {}

const cacheConfig = registerAs('orders.cache', () => ({ maxSize: 1 }));

class Pool extends Refreshable<string> {}

@ServiceClient('stock')
class StockClient {
  @Get('count') count(): Promise<number> {
    return remote();
  }
}

@Injectable()
class Reports {
  // Tells the instrument of test/package to leave this class alone.
  static readonly hasPrivateFields = true;
  readonly #heard: number[] = [];

  constructor(@Inject(cacheConfig.KEY) private readonly cache: ReturnType<typeof cacheConfig>) {}

  @OnConfigChange('orders', { immediate: true }) onChange() {
    this.#heard.push(this.cache.maxSize);
  }

  @LeaderOnly('reports') send() {
    return this.#heard;
  }
}

const everyFeature = () => ({
  imports: [withNacosConfig(ConfigModule.forRoot({ isGlobal: true })), ConfigModule.forFeature(cacheConfig)],
  providers: [
    Reports,
    { provide: 'alias', useExisting: Reports },
    StockClient,
    refreshable({ provide: Pool, prefix: 'orders.cache', create: (settings) => JSON.stringify(settings) }),
  ],
});

const wrapInProxy = (one: unknown) =>
  Object(one) === one && !(one instanceof Map) ? new Proxy(one as object, {}) : one;

/** As tracing instruments do: a method is wrapped anew at each read, and runs on the object itself. */
const wrapMethods = (one: unknown) =>
  typeof one !== 'object' || one === null
    ? one
    : new Proxy(one, {
        get(target, name) {
          const value = Reflect.get(target, name);
          return typeof value === 'function' && name !== 'constructor' ? value.bind(target) : value;
        },
      });

const MOCKERS = [
  ['an empty object', () => ({})],
  ['a Proxy of mocks', () => new Proxy({}, { get: (_, name) => (name === 'then' ? undefined : jest.fn()) })],
  ['a bare instance', (token: any) => Object.create(token.prototype)],
] as const;

describe('providers behind a Proxy', () => {
  it('read config, follow edits and print no value', async () => {
    const nacos = await startNacos();
    const { serverAddr } = nacos;
    const publisher = closeAfterTest(await NacosClient.start({ serverAddr, logger: false }));
    await publisher.config.publishConfig('orders.yaml', 'orders: { max-items: 5, token: hunter2 }');
    const app = await NestFactory.createApplicationContext(
      moduleOf({ imports: [NacosModule.forRoot({ serverAddr, appName: 'orders' })], providers: [Limits, Orders] }),
      { logger: false, abortOnError: false, instrument: { instanceDecorator: wrapInProxy } },
    );
    closeAfterTest(app);
    expect([app.get(Limits).maxItems, app.get(Orders).maxItems]).toEqual([5, 5]);
    for (const type of [ConfigManager, NacosClient, NacosAdmin, NacosStatus]) {
      expect(inspect(app.get(type), { depth: 20 })).not.toContain('hunter2');
    }

    await app.get(ConfigManager).publishConfig('orders.yaml', 'orders: { max-items: 6 }');
    await eventually(() => app.get(Limits).maxItems === 6 && app.get(Orders).maxItems === 6);
    expect(app.get(NacosStatus).summary().state).toBe('up');
    expect(await app.get(NamingService).getAllInstances('none')).toEqual([]);
    expect(await app.get(NacosAdmin).listNamespaces()).toHaveLength(1);
    expect((await app.get(LeaderElection).join('reports')).isLeader).toBe(true);
    expect(app.get(NacosClient).config.get('orders.max-items')).toBe(6);
  });

  it('have handlers, elections, clients, refreshed objects and namespaces, also when loaded lazily', async () => {
    const config = { 'orders.cache.max-size': '2' };
    const { imports, providers } = everyFeature();
    const nacos = NacosTestingModule.forRoot({ config, answers: { stock: () => 3 } });
    const app = await NestFactory.createApplicationContext(moduleOf({ imports: [nacos, ...imports], providers }), {
      logger: false,
      abortOnError: false,
      instrument: { instanceDecorator: wrapMethods },
    });
    closeAfterTest(app);
    const lazyModule = moduleOf({ imports: [ConfigModule.forFeature(cacheConfig)], providers: [Reports] });
    const lazy = await app.get(LazyModuleLoader).load(() => lazyModule);
    await NacosTestingModule.fakeOf(app).setConfig({ 'orders.cache.max-size': '4' });

    await eventually(() => app.get(Pool).current === '{"max-size":"4"}');
    expect([app.get('alias').send().join(), lazy.get(Reports).send().join()]).toEqual(['2,4', '2,4']);
    expect(app.get(ConfigService).get('orders')).toEqual({ cache: { maxSize: 4 } });
    expect(await app.get(StockClient).count()).toBe(3);
  });

  it.each(MOCKERS)('of every kind are built where useMocker gives %s', async (_, mocker) => {
    const module = closeAfterTest(await Test.createTestingModule(everyFeature()).useMocker(mocker).compile());
    await module.init();
    module.get(Reports).onChange();

    expect([module.get(Reports).send(), module.get(ConfigService).get('orders.cache.maxSize')]).toEqual([[1], 1]);
    expect(Object.assign(module.get(Pool), { current: 'mock' }).current).toBe('mock');
    expect(() => module.get(StockClient).count()).toThrow('StockClient.count works only');
  });

  it.each(MOCKERS)('have their defaults where useMocker gives %s', async (_, mocker) => {
    const module = await Test.createTestingModule({ providers: [Limits, Orders] })
      .useMocker(mocker)
      .compile();

    expect(module.get(Limits).maxItems).toBe(20);
    expect(Object.assign(module.get(Orders), { maxItems: 3 }).maxItems).toBe(3);
  });
});
