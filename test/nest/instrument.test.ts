import { describe, expect, it, jest } from '@jest/globals';
import { Injectable } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Test } from '@nestjs/testing';
import { inspect } from 'node:util';
import { z } from 'zod';
import {
  ConfigManager,
  LeaderElection,
  NacosAdmin,
  NacosClient,
  NacosModule,
  NacosProperties,
  NacosStatus,
  NacosValue,
  NamingService,
} from '../../lib/index.js';
import { closeAfterTest, moduleOf, startNacos } from '../support/app.js';
import { eventually } from '../support/wait.js';

@Injectable()
class Limits {
  @NacosValue('orders.max-items', { default: 20 }) readonly maxItems!: number;
}

@Injectable()
class Orders extends NacosProperties('orders', z.object({ maxItems: z.number() })) {}

describe('providers behind a Proxy', () => {
  it('read config, follow edits and print no value', async () => {
    const nacos = await startNacos();
    const { serverAddr } = nacos;
    const publisher = closeAfterTest(await NacosClient.start({ serverAddr, logger: false }));
    await publisher.config.publishConfig('orders.yaml', 'orders: { max-items: 5, token: hunter2 }');
    const app = await NestFactory.createApplicationContext(
      moduleOf({ imports: [NacosModule.forRoot({ serverAddr, appName: 'orders' })], providers: [Limits, Orders] }),
      {
        logger: false,
        abortOnError: false,
        instrument: {
          instanceDecorator: (one) =>
            Object(one) === one && !(one instanceof Map) ? new Proxy(one as object, {}) : one,
        },
      },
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

  it.each([
    ['an empty object', () => ({})],
    ['a Proxy of mocks', () => new Proxy({}, { get: (_, name) => (name === 'then' ? undefined : jest.fn()) })],
  ])('have their defaults where useMocker gives %s', async (_, mocker) => {
    const module = await Test.createTestingModule({ providers: [Limits, Orders] })
      .useMocker(mocker)
      .compile();

    expect(module.get(Limits).maxItems).toBe(20);
    expect(Object.assign(module.get(Orders), { maxItems: 3 }).maxItems).toBe(3);
  });
});
