import { describe, expect, test } from '@jest/globals';
import { Injectable, type ModuleMetadata, type Provider } from '@nestjs/common';
import { ConfigModule, ConfigService, registerAs } from '@nestjs/config';
import { setTimeout as delay } from 'node:timers/promises';
import { LazyModuleLoader } from '@nestjs/core';
import { z } from 'zod';
import {
  ConfigManager,
  NacosClient,
  type NacosModuleOptions,
  NacosProperties,
  NacosValue,
  OnConfigChange,
  refreshable,
  withNacosConfig,
} from '../../lib/index.js';
import { deferred } from '../../lib/common/waiting.js';
import { moduleOf } from '../support/app.js';
import { tempDir } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';
import { boot, nacosWith, startOrders } from './support.js';

const reading = (read: (config: ConfigManager) => unknown) => ({
  provide: Symbol('read'),
  inject: [ConfigManager],
  useFactory: (config: ConfigManager) => ({ kept: read(config) }),
});

function bridged(read: (service: ConfigService) => unknown): ModuleMetadata {
  const load = [registerAs('db', () => ({ password: 'local', size: 1, ssl: undefined })), () => ({ mode: 'fast' })];
  return {
    imports: [withNacosConfig(ConfigModule.forRoot({ load, ignoreEnvFile: true }))],
    providers: [{ provide: 'pool', inject: [ConfigService], useFactory: (service) => ({ kept: read(service) }) }],
  };
}

function injecting(use: (db: Record<string, any>) => unknown, ...providers: Provider[]): ModuleMetadata {
  const db = registerAs('db', async () => {
    await delay(300);
    return { password: 'local', size: 1 };
  });
  return {
    imports: [withNacosConfig(ConfigModule.forRoot({ load: [db], ignoreEnvFile: true }))],
    providers: [{ provide: 'pool', inject: [db.KEY], useFactory: (value) => ({ kept: use(value) }) }, ...providers],
  };
}

const dbSchema = z.object({ password: z.string(), size: z.number(), ssl: z.boolean().optional() });

class Connection {
  constructor(readonly password: string) {}
  get url() {
    return `pg://app:${this.password}@db`;
  }
  toOptions() {
    return { password: this.password };
  }
}
const connectionSchema = dbSchema.transform(({ password }) => new Connection(password));

function copying(use: (db: any) => unknown, schema: z.ZodType<object> = dbSchema, ...more: Provider[]) {
  class Db extends NacosProperties('db', schema) {}
  return { providers: [Db, { provide: 'pool', inject: [Db], useFactory: (db: Db) => ({ kept: use(db) }) }, ...more] };
}

describe('a restart after a rejected edit', () => {
  @Injectable()
  class Pool {
    @NacosValue('db.size') readonly size!: number;
  }
  const schema = z.object({ db: z.object({ size: z.number() }) });

  async function runOnce(options: NacosModuleOptions = {}, more = (): ModuleMetadata => ({})) {
    const nacos = await nacosWith({ 'db.yaml': 'db.size: 1', 'orders.yaml': 'own: 1' });
    const config = { imports: ['db.yaml'], ...options.config };
    const all = { appName: 'orders', serverAddr: nacos.serverAddr, cacheDir: tempDir(), config };
    const start = () => startOrders(all, more());
    await (await start()).app.close();
    return { nacos, start, all };
  }

  test.each<[string, string, NacosModuleOptions, () => ModuleMetadata]>([
    ['the syntax', 'db: [', {}, () => ({})],
    ['the schema', 'db.size: many', { config: { schema } }, () => ({})],
    ['a binding', 'other: 1', {}, () => ({ providers: [Pool] })],
    ['a registerAs namespace', 'db.size: many', {}, () => bridged(() => 0)],
    ['a slow asynchronous registerAs', 'db.size: many', {}, () => injecting(() => 0)],
  ])('that fails %s uses the copy of that document only, each time', async (_, bad, options, more) => {
    const { nacos, start } = await runOnce(options, more);
    await nacos.publish('db.yaml', bad);
    await nacos.publish('orders.yaml', 'own: 2');
    await (await start()).app.close();
    const { config, status, parts } = await start();

    expect([config.get('db.size'), config.get('own')]).toEqual([1, 2]);
    expect(status.summary().problems).toMatchObject([{ kind: 'rejected-edit' }]);
    expect(parts.layers.inNacos.map(({ outcome }) => outcome?.state).join()).toBe('rejected,applied,applied');
    await nacos.publish('db.yaml', 'db.size: 3');
    await eventually(() => expect([config.get('db.size'), status.summary().state]).toEqual([3, 'up']));
  });

  test('that fails a read in a factory leaves the copy as it was', async () => {
    const more = () => ({ providers: [reading((c) => c.getNumber('db.size'))] });
    const { nacos, start } = await runOnce({}, more);
    await nacos.publish('db.yaml', 'db.size: many');
    await expect(start()).rejects.toMatchObject({ code: 'VALUE_INVALID' });
    await eventually(() => nacos.listenerCount('db.yaml') === 0);
    await nacos.publish('db.yaml', 'db: [');

    expect((await start()).config.get('db.size')).toBe(1);
  });

  test('uses two copies if two documents are bad', async () => {
    const { nacos, start } = await runOnce({ config: { schema } });
    await nacos.publish('db.yaml', 'db.size: many');
    await nacos.publish('orders.yaml', 'own: [');
    const { config, store } = await start();

    expect([config.get('db.size'), config.get('own'), store.activity.rejectedEdits]).toEqual([1, 1, 2]);
  });

  test('still fails for a read in a factory, for a NacosClient, and if the copy fails too', async () => {
    const { nacos, start, all } = await runOnce({}, () => ({ providers: [reading((c) => c.getNumber('db.size'))] }));
    await nacos.publish('db.yaml', 'db: [');
    await expect(NacosClient.start({ ...all, logger: false })).rejects.toMatchObject({ code: 'DOCUMENT_INVALID' });
    const stricter = { ...all, config: { ...all.config, schema: z.object({ added: z.string() }) } };
    await expect(startOrders(stricter)).rejects.toMatchObject({ code: 'DOCUMENT_INVALID' });
    await nacos.publish('db.yaml', 'db.size: many');

    await expect(start()).rejects.toMatchObject({ code: 'VALUE_INVALID' });
  });
});

describe('restart-needed', () => {
  const FIRST = 'db: {password: first-pw, size: 1}\nwait: 30s';
  const ROTATED = 'db: {password: second-pw, size: 1}\nwait: 30s';
  const password = (config: ConfigManager) => config.getString('db.password');

  class Bound {
    @NacosValue('DB.PASSWORD') readonly password!: string;
  }
  const handlerOf = (prefix: string) => {
    class Handler {
      @OnConfigChange(prefix) on() {}
    }
    return Handler;
  };

  test.each<[string, () => ModuleMetadata]>([
    ['a getter', () => ({ providers: [reading(password)] })],
    ['a subtree', () => ({ providers: [reading((c) => c.get('db'))] })],
    ['read', () => ({ providers: [reading((c) => c.read('db', z.object({ password: z.string() })))] })],
    ['a getter beside a handler of all keys', () => ({ providers: [reading(password), handlerOf('')] })],
    ['ConfigService', () => bridged((service) => service.getOrThrow('db.password'))],
    ['a field of what ConfigService gave', () => bridged((service) => service.get('db').password)],
    ['a field of a registerAs object', () => injecting((db) => db.password)],
    ['a field of NacosProperties', () => copying((db) => db.password)],
    ['a copy of NacosProperties', () => copying((db) => ({ ...db }))],
    ['a method of NacosProperties', () => copying((db) => db.toOptions(), connectionSchema)],
    ['a copy of a registerAs object', () => injecting((db) => ({ ...db }))],
    [
      'a subtree that registerAs has too',
      () =>
        injecting(
          () => 0,
          reading((c) => c.get('db')),
        ),
    ],
  ])('names a key that a factory read with %s, until the value returns', async (_, more) => {
    const { edit, status, parts, log } = await boot({ 'orders.yaml': FIRST }, {}, more());
    const states = () => parts.layers.inNacos.map(({ outcome }) => outcome?.state);
    await edit(ROTATED);
    await edit(`${ROTATED}\nother: 1`);

    const reason = expect.stringMatching(/orders.yaml .* changed "db.password", which/);
    expect(status.summary()).toMatchObject({ state: 'degraded', problems: [{ kind: 'restart-needed', reason }] });
    expect([states(), log.lines('warn').filter((line) => line.includes('Restart'))]).toEqual([
      ['applied', 'restart-needed'],
      [reason],
    ]);
    expect(log.text).not.toContain('-pw');
    await edit(FIRST);
    expect([states(), status.summary().state]).toEqual([['applied', 'applied'], 'up']);
  });

  test.each<[string, () => ModuleMetadata]>([
    ['a binding has the key', () => ({ providers: [reading(password), Bound] })],
    ['a handler has the key', () => ({ providers: [reading(password), handlerOf('db.password')] })],
    [
      'refreshable() has the prefix',
      () => ({
        providers: [reading((c) => c.get('db')), refreshable({ provide: 'a', prefix: 'db', create: () => 1 })],
      }),
    ],
    ['the key is watched', () => ({ providers: [reading((c) => c.watch('db.password').subscribe())] })],
    [
      'the schema leaves the key out',
      () => ({ providers: [reading((c) => c.read('db', z.object({ size: z.number() })))] }),
    ],
    [
      'the result is the same',
      () => ({ providers: [reading((c) => [c.getDuration('wait'), c.getNumber('retries', 3)])] }),
    ],
    ['registerAs has the prefix', () => bridged((service) => service.get('db'))],
    ['a registerAs object is kept, or another field is read', () => injecting((db) => [db, db.size])],
    ['a handler has the prefix of a registerAs object', () => injecting((db) => ({ ...db }), handlerOf('db'))],
    ['NacosProperties is kept, or another field is read', () => copying((db) => [db, db.size, db.ssl])],
    ['a handler has the prefix of NacosProperties', () => copying((db) => ({ ...db }), dbSchema, handlerOf('db'))],
    [
      'refreshable() has the prefix of NacosProperties',
      () => copying((db) => db.password, dbSchema, refreshable({ provide: 'a', prefix: 'db', create: () => 1 })),
    ],
    [
      'NacosProperties has the prefix',
      () =>
        copying(
          () => 0,
          dbSchema,
          reading((c) => c.get('db')),
        ),
    ],
    ['ConfigService gives the same', () => bridged((service) => [service.get('mode'), service.get('retries', 3)])],
  ])('does not arise if %s, or from a later read', async (_, more) => {
    const { edit, status, config } = await boot({ 'orders.yaml': FIRST }, {}, more());
    config.get('');
    await edit('db: {password: second-pw, size: 1}\nwait: 30000\nretries: 3\nmode: fast');

    expect([password(config), status.summary().problems]).toEqual(['second-pw', []]);
  });

  test.each([
    ['an optional field that was absent', 'ssl', dbSchema],
    ['a getter', 'url', connectionSchema],
  ])('names %s, if a factory read it from NacosProperties', async (_, name, schema) => {
    const { edit, status } = await boot(
      { 'orders.yaml': FIRST },
      {},
      copying((db) => db[name], schema),
    );
    await edit(`${ROTATED}\ndb.ssl: true`);

    const reason = expect.stringContaining(`changed "db.${name}", which`);
    expect(status.summary().problems).toMatchObject([{ kind: 'restart-needed', reason }]);
  });

  test('names a field of NacosProperties that a lazy module read, and none that was read after the start', async () => {
    const { app, edit, status } = await boot(
      { 'orders.yaml': FIRST },
      {},
      copying((db) => db),
    );
    const db = app.get('pool').kept;
    expect([db.size, 'ssl' in db]).toEqual([1, false]);
    const lazy = moduleOf({ providers: [{ provide: 'copy', useFactory: () => db.password }] });
    await app.get(LazyModuleLoader).load(() => lazy);
    await edit('db: {password: second-pw, size: 2}');

    const reason = expect.stringContaining('changed "db.password", which');
    expect(status.summary().problems).toMatchObject([{ kind: 'restart-needed', reason }]);
  });

  test('names a key that a factory of a lazy module read, and none that a request read meanwhile', async () => {
    const { app, edit, status, config } = await boot({ 'orders.yaml': 'a: 1\nb: 1\nc: 1\nd: 1' });
    const [begun, mayEnd] = [deferred(), deferred()];
    const readSlowly = async () => {
      begun.resolve();
      await mayEnd.promise;
      return [config.get('a'), config.get('d')];
    };
    const lazy = moduleOf({ providers: [{ provide: 'pool', useFactory: readSlowly }, handlerOf('d')] });
    const loading = app.get(LazyModuleLoader).load(() => lazy);
    await begun.promise;
    config.get('b');
    mayEnd.resolve();
    await loading;
    config.get('c');
    await edit('a: 2\nb: 2\nc: 2\nd: 2');

    const reason = expect.stringContaining('changed "a", which');
    expect(status.summary().problems).toMatchObject([{ kind: 'restart-needed', reason }]);
  });
});

test('a registerAs object has plain fields after the start, with what a factory assigned', async () => {
  const { app } = await boot(
    { 'orders.yaml': 'db.size: 2' },
    {},
    injecting((db) => Object.assign(db, { password: 'own' })),
  );

  expect(Object.getOwnPropertyDescriptors(app.get('pool').kept)).toMatchObject({
    password: { value: 'own' },
    size: { value: 2 },
  });
});

test.each([
  ['false', false],
  ['True', true],
  ['"false"', 'false'],
  ['NO', 'NO'],
  ['123456', '123456'],
])('a namespace key with no local value reads %s as %j', async (typed, value) => {
  const { app } = await boot(
    { 'orders.yaml': `db.ssl: ${typed}` },
    {},
    bridged(() => 0),
  );

  expect(app.get(ConfigService).get('db.ssl')).toBe(value);
});
