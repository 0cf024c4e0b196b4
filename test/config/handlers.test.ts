import { describe, expect, test } from '@jest/globals';
import { Controller, Injectable, Scope, UseGuards } from '@nestjs/common';
import { LazyModuleLoader } from '@nestjs/core';
import { Cron, ScheduleModule, SchedulerRegistry } from '@nestjs/schedule';
import { Test } from '@nestjs/testing';
import { setTimeout as delay } from 'node:timers/promises';
import {
  type ConfigChange,
  NacosHealthIndicator,
  NacosModule,
  NacosStatus,
  NacosValue,
  OnConfigChange,
  refreshable,
} from '../../lib/index.js';
import { closeAfterTest, moduleOf, startContext } from '../support/app.js';
import { RecordingLog } from '../support/recording-log.js';
import { eventually } from '../support/wait.js';
import { boot, nacosWith } from './support.js';

test('an immediate handler has finished when the app has started, and then gets each change once', async () => {
  @Injectable()
  class Levels {
    readonly calls: unknown[] = [];
    @OnConfigChange('log', { immediate: true }) async apply(changes: ConfigChange[]) {
      await delay(10);
      this.calls.push(changes);
    }
    @OnConfigChange('absent', { immediate: true }) absent(changes: ConfigChange[]) {
      this.calls.push(changes);
    }
  }
  const { app, edit } = await boot(
    { 'orders.yaml': 'log.level: ${wanted}\nwanted: warn' },
    {},
    { providers: [Levels] },
  );
  const { calls } = app.get(Levels);
  expect(calls).toEqual([[], [{ key: 'log.level', type: 'added', newValue: 'warn' }]]);

  await edit('log.level: debug');
  await eventually(() => calls.length > 2);
  expect(calls.slice(2)).toEqual([[{ key: 'log.level', type: 'modified', oldValue: 'warn', newValue: 'debug' }]]);
});

test.each(['before', 'after'])('an immediate handler finds the jobs of a scheduler imported %s', async (place) => {
  @Injectable()
  class Reports {
    @NacosValue('cron') declare readonly expression: string;
    constructor(private readonly registry: SchedulerRegistry) {}
    @Cron('0 0 1 1 *', { name: 'report' }) send() {}
    @OnConfigChange('cron', { immediate: true }) reschedule() {
      const job = this.registry.getCronJob('report');
      job.setTime(Reflect.construct(job.cronTime.constructor, [this.expression]));
    }
  }
  const { serverAddr } = await nacosWith({ 'orders.yaml': 'cron: 0 0 2 2 *' });
  const imports = [ScheduleModule.forRoot(), NacosModule.forRoot({ serverAddr, appName: 'orders' })];
  const app = await startContext({ imports: place === 'before' ? imports : imports.reverse(), providers: [Reports] });

  expect(app.get(SchedulerRegistry).getCronJob('report').cronTime.source).toBe('0 0 2 2 *');
});

test('handlers run on a controller, its guard and each instance of a transient provider', async () => {
  const heard: string[] = [];
  class Listener {
    @OnConfigChange('n', { immediate: true }) on() {
      heard.push(this.constructor.name);
    }
  }
  @Injectable({ scope: Scope.TRANSIENT })
  class Transient extends Listener {}
  @Injectable()
  class Guard extends Listener {
    constructor(readonly own: Transient) {
      super();
    }
    canActivate = () => true;
  }
  @Controller()
  @UseGuards(Guard)
  class Shop extends Listener {
    constructor(readonly own: Transient) {
      super();
    }
  }
  await boot({ 'orders.yaml': 'n: 1' }, {}, { controllers: [Shop], providers: [Transient] });

  expect(heard.sort()).toEqual(['Guard', 'Shop', 'Transient', 'Transient']);
});

test('the start says so if Nest does not let it follow lazy loads', async () => {
  const { serverAddr } = await nacosWith({});
  const log = new RecordingLog();
  const builder = Test.createTestingModule({ imports: [NacosModule.forRoot({ serverAddr })] }).setLogger(log);
  const loader = Object.freeze({ load: () => {} });
  closeAfterTest(await builder.overrideProvider(LazyModuleLoader).useValue(loader).compile());

  expect(log.lines('error')).toEqual([expect.stringContaining('never called in a lazily loaded module')]);
});

test('a handler that fails is a problem until it next succeeds, with no value of any key', async () => {
  @Injectable()
  class Pool {
    @NacosValue('db.host') readonly host!: string;
    @NacosValue('vault.password') readonly password!: string;
    @OnConfigChange('db', { immediate: true }) async reconnect() {
      if (this.host !== 'good') throw new Error(`cannot reach app:${this.password}@${this.host}`);
    }
  }
  const content = (host: string, other = 0) => `db.host: ${host}\nvault.password: s3cr3t\nother: ${other}`;
  const { app, edit, log } = await boot({ 'orders.yaml': content('first') }, {}, { providers: [Pool] });
  const status = app.get(NacosStatus);
  expect(status.summary()).toMatchObject({
    state: 'degraded',
    problems: [{ reason: 'Pool.reconnect failed at the start.' }],
  });

  await edit(content('good'));
  expect(status.summary()).toMatchObject({ state: 'up', problems: [] });

  await edit(content('wrong'));
  await edit(content('wrong', 1));
  expect(status.summary()).toMatchObject({ state: 'degraded', problems: [{ kind: 'handler' }] });
  expect(JSON.stringify(app.get(NacosHealthIndicator).isHealthy('nacos'))).toContain('degraded');
  expect(log.lines('error').at(-1)).toContain('Pool.reconnect failed on a config change. cannot reach app:… ');
  expect(log.text).not.toContain('s3cr3t');
});

test('a handler that fails is called again until it has had the changes, and no other edit ends its problem', async () => {
  const heard: string[] = [];
  let isDown = true;
  class Pool {
    @OnConfigChange('db') resize(changes: ConfigChange[]) {
      if (isDown) throw new Error('down');
      heard.push(...changes.map(({ key, oldValue, newValue }) => [key, oldValue, newValue].join(' ')));
    }
  }
  const { edit, status } = await boot({ 'orders.yaml': 'db: {a: 1, b: 1}' }, {}, { providers: [Pool] });
  await edit('db: {a: 2, b: 1}');
  await edit('db: {a: 2, b: 2}\nother: 1');
  await eventually(() => status.summary().state === 'degraded');
  isDown = false;

  await eventually(() => status.summary().state === 'up');
  expect(heard).toEqual(['db.a 1 2', 'db.b 1 2']);
});

describe('in a lazily loaded module', () => {
  class Listener {
    readonly seen: number[] = [];
    @NacosValue('n') readonly n!: number;
    @OnConfigChange('n', { immediate: true }) on() {
      this.seen.push(this.n);
    }
  }

  test('handlers, values and refreshable providers work, once, however often it is loaded', async () => {
    const { app, edit } = await boot({ 'orders.yaml': 'n: 1' });
    const disposed: unknown[] = [];
    const providers = [
      { provide: 'made', useFactory: () => new Listener() },
      refreshable({ provide: 'copy', prefix: 'n', create: (n) => n, dispose: (n) => disposed.push(n) }),
    ];
    const module = moduleOf({ imports: [moduleOf({ providers: [Listener] })], providers });
    const load = () => app.get(LazyModuleLoader).load(() => module);
    const lazy = await load();
    await load();
    const seen = () => [Listener, 'made'].flatMap((token) => lazy.get(token, { strict: false }).seen);
    expect(seen()).toEqual([1, 1]);

    await edit('n: 2');
    expect(seen()).toEqual([1, 2, 1, 2]);
    await app.close();
    expect(disposed).toEqual([1, 2]);
  });

  test('two modules that share an import, loaded at once and again, start each handler once', async () => {
    const { app, edit } = await boot({ 'orders.yaml': 'n: 1' });
    const shared = moduleOf({ providers: [Listener] });
    const modules = [0, 1].map(() =>
      moduleOf({ imports: [shared], providers: [{ provide: 'own', useClass: Listener }] }),
    );
    const loadAll = () => Promise.all(modules.map((module) => app.get(LazyModuleLoader).load(() => module)));
    await loadAll();
    const [first, second] = await loadAll();
    await edit('n: 2');

    const listeners = [first!.get('own'), second!.get('own'), first!.get(Listener, { strict: false })];
    expect(listeners.map(({ seen }) => seen.join())).toEqual(['1,2', '1,2', '1,2']);
  });

  test('an edit during the load is not lost, and a load during the start works too', async () => {
    const heard: unknown[] = [];
    class Late {
      @OnConfigChange('n') on([{ newValue }]: ConfigChange[]) {
        heard.push(newValue);
      }
    }
    @Injectable()
    class Loader {
      constructor(private readonly loader: LazyModuleLoader) {}
      onModuleInit() {
        return this.loader.load(() => moduleOf({ providers: [Late] }));
      }
    }
    const { app, edit } = await boot({ 'orders.yaml': 'n: 1' }, {}, { providers: [Loader] });
    const slow = { provide: 'slow', useFactory: () => edit('n: 2') };
    await app.get(LazyModuleLoader).load(() => moduleOf({ providers: [Late, slow] }));

    expect(heard).toEqual([2, 2]);
  });

  test('a missing value of a request-scoped class fails the load, until it is there', async () => {
    const { app, edit } = await boot({ 'orders.yaml': 'other: 1' });
    const module = moduleOf({ providers: [{ provide: Listener, useClass: Listener, scope: Scope.REQUEST }] });
    const load = () => app.get(LazyModuleLoader).load(() => module);
    await expect(load()).rejects.toMatchObject({ code: 'KEY_NOT_FOUND' });

    await edit('n: 1');
    expect((await (await load()).resolve(Listener)).n).toBe(1);
  });
});

test('the close waits for a running handler, which can still use the client', async () => {
  const steps: string[] = [];
  class Slow {
    @OnConfigChange('n') async on() {
      steps.push('begun');
      await eventually(() => parts.context.lifetime.signal.aborted);
      await delay(50);
      steps.push((await config.getConfig('orders.yaml'))!);
    }
  }
  const { app, edit, config, parts } = await boot({ 'orders.yaml': 'n: 1' }, {}, { providers: [Slow] });
  await edit('n: 2');
  await eventually(() => steps.length > 0);
  await app.close();

  expect(steps).toEqual(['begun', 'n: 2']);
});
