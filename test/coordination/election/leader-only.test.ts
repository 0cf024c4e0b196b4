import { expect, it, jest } from '@jest/globals';
import { Injectable, Logger, Scope } from '@nestjs/common';
import { LazyModuleLoader } from '@nestjs/core';
import { Cron, ScheduleModule, SchedulerRegistry } from '@nestjs/schedule';
import { Test } from '@nestjs/testing';
import { setTimeout as delay } from 'node:timers/promises';
import { from, lastValueFrom } from 'rxjs';
import { deferred } from '../../../lib/common/waiting.js';
import { LeaderElection, LeaderOnly } from '../../../lib/index.js';
import { NacosTestingModule } from '../../../tools/testing/index.js';
import { closeAfterTest, moduleOf, startApp, startNacos } from '../../support/app.js';
import { cleanup } from '../../support/cleanup.js';
import { FaultProxy } from '../../support/fault-proxy.js';
import { eventually } from '../../support/wait.js';
import { LONG, startClient } from './helpers.js';
import { importExample } from '../../docs/support.js';

const { Invoices } = await importExample('replicas/src/invoices.ts');

@Injectable()
class Jobs {
  runs = 0;

  @LeaderOnly(undefined, LONG)
  @Cron('0 0 1 1 *', { name: 'below', disabled: true })
  below() {
    return ++this.runs;
  }

  @Cron('0 0 1 1 *', { name: 'above', disabled: true })
  @LeaderOnly(undefined, LONG)
  above() {
    this.runs++;
  }
}

it('runs a job on one replica, above or below @Cron, and on the next after a close', async () => {
  const { serverAddr } = await startNacos();
  const start = () =>
    startApp({ serverAddr, appName: 'orders' }, { imports: [ScheduleModule.forRoot()], providers: [Jobs] });
  const [a, b] = [(await start()).app, (await start()).app];
  for (const app of [a, b]) for (const job of app.get(SchedulerRegistry).getCronJobs().values()) await job.fireOnTick();
  expect([a.get(Jobs).below(), b.get(Jobs).below(), b.get(Jobs).runs]).toEqual([3, undefined, 0]);
  await a.close();
  await eventually(() => b.get(Jobs).below() === 1);
});

it('hands over when the close begins, while locks still work for the teardown', async () => {
  const nacos = await startNacos();
  const teardown = deferred();
  const slow = { provide: 'database', useValue: { onModuleDestroy: () => teardown.promise } };
  const { app } = await startApp({ serverAddr: nacos.serverAddr, appName: 'orders' }, { providers: [Jobs, slow] });
  cleanup(teardown.resolve);
  const next = await (await startClient(nacos)).elections.join('orders', LONG);
  void app.close();
  await eventually(() => next.isLeader);
  expect(app.get(Jobs).below()).toBeUndefined();
  expect(await app.get(LeaderElection).withLock('flush', () => 'ran')).toBe('ran');
});

it('finishes a running method and a lock before the teardown, and keeps their leases meanwhile', async () => {
  const nacos = await startNacos();
  const [report, migration] = [deferred(), deferred()];
  const events: string[] = [];
  @Injectable()
  class Reports {
    @LeaderOnly('reports', { leaseMs: 3000 })
    async send() {
      await report.promise;
      events.push('sent');
    }

    onModuleDestroy() {
      events.push('teardown');
    }
  }
  const { app } = await startApp({ serverAddr: nacos.serverAddr }, { providers: [Reports] });
  cleanup(() => (report.resolve(), migration.resolve()));
  const next = await (await startClient(nacos)).elections.join('reports', LONG);
  const migrate = async () => (events.push('locked'), await migration.promise, events.push('migrated'));
  const work = [app.get(Reports).send(), app.get(LeaderElection).withLock('migrate', migrate, LONG)];
  await eventually(() => events.length > 0);

  const closing = app.close();
  // Longer than the lease.
  await delay(3500);
  expect(next.isLeader).toBe(false);
  report.resolve();
  await eventually(() => next.isLeader);
  migration.resolve();
  await Promise.all([closing, ...work]);
  expect(events).toEqual(['locked', 'sent', 'migrated', 'teardown']);
});

it.each<[string, (work: Promise<void>) => any, (result: any) => unknown]>([
  // oxlint-disable-next-line unicorn/no-thenable
  ['a query that is no promise', (work) => ({ then: work.then.bind(work) }), (query) => query],
  ['an observable', (work) => from(work), lastValueFrom],
])('keeps the lease and holds the teardown while a method gives %s', async (_, wrap, consume) => {
  const nacos = await startNacos();
  const work = deferred();
  const events: string[] = [];
  @Injectable()
  class Reports {
    @LeaderOnly('reports', LONG)
    send() {
      return wrap(work.promise.then(() => void events.push('sent')));
    }

    onModuleDestroy() {
      events.push('teardown');
    }
  }
  const { app } = await startApp({ serverAddr: nacos.serverAddr }, { providers: [Reports] });
  cleanup(work.resolve);
  const next = await (await startClient(nacos)).elections.join('reports', LONG);
  const running = Promise.all([consume(app.get(Reports).send()), app.close()]);
  await delay(500);
  expect([next.isLeader, events]).toEqual([false, []]);
  work.resolve();
  await running;
  expect(events).toEqual(['sent', 'teardown']);
  await eventually(() => next.isLeader);
});

it('hands over at the end of work that outlasts leave(), and waits no longer than drainTimeoutMs', async () => {
  const nacos = await startNacos();
  const close = async (name: string, drainTimeoutMs: number, workMs: number) => {
    const { app, log } = await startApp({ serverAddr: nacos.serverAddr, naming: { drainTimeoutMs } });
    const election = await app.get(LeaderElection).join(name, LONG);
    void election.runIfLeader(() => delay(workMs, undefined, { ref: false }));
    await app.close();
    const next = await (await startClient(nacos)).elections.join(name, LONG);
    return { isHandedOver: next.isLeader, hasWarned: log.text.includes('work still runs under an election') };
  };
  expect(await close('slow', 600_000, 2300)).toEqual({ isHandedOver: true, hasWarned: false });
  expect(await close('endless', 100, 600_000)).toEqual({ isHandedOver: false, hasWarned: true });
});

it('guards providers of every kind, and a call that comes before the start', async () => {
  @Injectable()
  class Early {
    hasRun = false;

    @LeaderOnly('early', LONG)
    onModuleInit() {
      this.hasRun = true;
    }
  }
  class Lazy {
    @LeaderOnly('lazy', LONG)
    run() {
      return 'ran';
    }
  }
  const { serverAddr } = await startNacos();
  const providers = [
    Early,
    { provide: 'value', useValue: new Jobs() },
    { provide: 'factory', useFactory: () => new Jobs() },
    { provide: 'request', useClass: Jobs, scope: Scope.REQUEST },
  ];
  const { app } = await startApp({ serverAddr, appName: 'orders' }, { providers });
  expect(app.get(Early).hasRun).toBe(true);
  for (const token of ['value', 'factory']) expect(app.get<Jobs>(token).below()).toBe(1);
  expect((await app.resolve<Jobs>('request')).below()).toBe(1);
  const lazy = await app.get(LazyModuleLoader).load(() => moduleOf({ providers: [Lazy] }));
  expect(lazy.get(Lazy).run()).toBe('ran');
});

it('says what is missing: a name, or an app', async () => {
  const { serverAddr } = await startNacos();
  await expect(startApp({ serverAddr }, { providers: [Jobs] })).rejects.toThrow(
    '@LeaderOnly on Jobs.below: Give it a name, or set the option appName.',
  );
  expect(() => new Jobs().below()).toThrow('Jobs.below is @LeaderOnly, but its object belongs to no app.');
});

it('leaves no job running when an election stops the start', async () => {
  const { serverAddr } = await startNacos();
  const intervals = jest.spyOn(globalThis, 'setInterval');
  cleanup(() => intervals.mockRestore());
  const start = startApp({ serverAddr, intervals: { reportMs: 12_345 } }, { providers: [Jobs] });
  await expect(start).rejects.toThrow('Give it a name');
  expect(intervals.mock.calls.map(([, periodMs]) => periodMs)).not.toContain(12_345);
});

it('opens no connection until it is used, and then only the one for config', async () => {
  const proxy = await FaultProxy.start(await startNacos());
  const { app } = await startApp({ serverAddr: proxy.serverAddr });
  expect(proxy.accepted).toEqual({ http: 0, grpc: 0 });
  await app.get(LeaderElection).join('jobs', LONG);
  await app.get(LeaderElection).withLock('jobs', () => 1, LONG);
  expect(proxy.accepted).toEqual({ http: 0, grpc: 1 });
});

it('runs under the test double with no appName', async () => {
  const builder = Test.createTestingModule({ imports: [NacosTestingModule.forRoot()], providers: [Jobs] });
  const app = closeAfterTest(await builder.compile());
  await app.init();
  expect(app.get(Jobs).below()).toBe(1);

  await NacosTestingModule.fakeOf(app).setLeader('app', false);
  expect(app.get(Jobs).below()).toBeUndefined();
});

it('leads under the test double with no timer, until the test says otherwise', async () => {
  const imports = [NacosTestingModule.forRoot({ options: { appName: 'orders' } })];
  const app = closeAfterTest(await Test.createTestingModule({ imports, providers: [Invoices] }).compile());
  const [invoices, fake] = [app.get(Invoices), NacosTestingModule.fakeOf(app)];
  const sent = jest.spyOn(Logger, 'log').mockReturnValue();
  jest.useFakeTimers();
  cleanup(() => (jest.useRealTimers(), sent.mockRestore()));

  await invoices.sendReminders();
  expect(await app.get(LeaderElection).withLock('migrate', () => 'ran')).toBe('ran');
  expect(jest.getTimerCount()).toBe(0);
  jest.advanceTimersByTime(86_400_000);
  await invoices.sendReminders();
  expect(sent).toHaveBeenCalledTimes(2);

  await fake.setLeader('orders', false);
  await expect(invoices.sendReminders()).resolves.toBeUndefined();
  expect(sent).toHaveBeenCalledTimes(2);
  await fake.setLeader('orders', true);
  await invoices.sendReminders();
  expect(sent).toHaveBeenCalledTimes(3);
});
