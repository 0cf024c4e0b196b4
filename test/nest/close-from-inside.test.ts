import { expect, it } from '@jest/globals';
import { type INestApplicationContext, Injectable } from '@nestjs/common';
import { defer, lastValueFrom } from 'rxjs';
import { deferred } from '../../lib/common/waiting.js';
import { LeaderElection, LeaderOnly, NacosClient, OnConfigChange, refreshable } from '../../lib/index.js';
import { startApp, startNacos } from '../support/app.js';
import { cleanup } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';

const LONG = { leaseMs: 600_000 };
const NEVER_OVER = { drainTimeoutMs: 600_000 };

/** An app whose code can close it, after an `await` of its own. */
async function startClosingApp(providersFor: (close: () => Promise<void>) => any[] = () => []) {
  const nacos = await startNacos();
  await nacos.publish('app.yaml', 'pool: { size: 1 }');
  const closed = deferred();
  const close = async () => {
    await Promise.resolve();
    await started.app.close();
    closed.resolve();
  };
  const options = { serverAddr: nacos.serverAddr, config: { imports: ['app.yaml'] }, naming: NEVER_OVER };
  const started: { app: INestApplicationContext; log: { text: string } } = await startApp(options, {
    providers: providersFor(close),
  });
  const edit = () => nacos.publish('app.yaml', 'pool: { size: 2 }');
  return { ...started, nacos, close, closed: closed.promise, edit };
}

it('does not wait for the change handler that closes the app, but for the others', async () => {
  const [otherBegan, otherMayEnd] = [deferred(), deferred()];
  const events: string[] = [];
  const { app, edit, closed, log } = await startClosingApp((close) => {
    @Injectable()
    class Handlers {
      @OnConfigChange('pool')
      async stop() {
        await otherBegan.promise;
        await close();
        events.push('closed');
      }

      @OnConfigChange('pool')
      async resize() {
        otherBegan.resolve();
        await otherMayEnd.promise;
        events.push('resized');
      }
    }
    return [Handlers];
  });
  app.get(NacosClient).parts.context.lifetime.signal.addEventListener('abort', () => setImmediate(otherMayEnd.resolve));
  await edit();
  await closed;
  await eventually(() => events.length === 2);
  expect(events).toEqual(['resized', 'closed']);
  expect(log.text).not.toContain('has not finished');
});

it('does not wait for the create that closes the app, and disposes of both objects', async () => {
  const disposed: unknown[] = [];
  const { edit, closed, log } = await startClosingApp((close) => [
    refreshable({
      provide: 'pool',
      prefix: 'pool',
      create: async ({ size }: any) => (size === 2 && (await close()), size),
      dispose: (size) => disposed.push(size),
    }),
  ]);
  await edit();
  await closed;
  await eventually(() => disposed.length === 2);
  expect(disposed).toEqual([1, 2]);
  expect(log.text).not.toContain('has not finished');
});

it('does not wait for the dispose that closes the app', async () => {
  const { edit, closed, log } = await startClosingApp((close) => [
    refreshable({
      provide: 'pool',
      prefix: 'pool',
      graceMs: 0,
      create: ({ size }: any) => size,
      dispose: (size) => size === 1 && close(),
    }),
  ]);
  await edit();
  await closed;
  expect(log.text).not.toContain('has not finished');
});

it.each<[string, (close: () => Promise<void>) => any, (result: any) => unknown]>([
  ['a promise', (close) => close(), (promise) => promise],
  ['an observable', (close) => defer(close), lastValueFrom],
])('does not wait for the leader that closes the app in %s', async (_, work, consume) => {
  const { app, log } = await startClosingApp((close) => {
    @Injectable()
    class Job {
      @LeaderOnly('jobs', LONG)
      run() {
        return work(close);
      }
    }
    return [{ provide: 'job', useClass: Job }];
  });
  await consume(app.get('job').run());
  expect(app.get(NacosClient).parts.context.lifetime.signal.aborted).toBe(true);
  expect(log.text).not.toContain('work still runs');
});

it("waits for the leader's other work, and gives the lease to nobody while the closing work runs", async () => {
  const events: string[] = [];
  const teardown = { provide: 'database', useValue: { onModuleDestroy: () => events.push('teardown') } };
  const { app, nacos, close } = await startClosingApp(() => [teardown]);
  const election = await app.get(LeaderElection).join('jobs', LONG);
  const next = await NacosClient.start({ serverAddr: nacos.serverAddr, logger: false });
  cleanup(() => next.close());
  const askNext = async () => (await next.elections.join('jobs', LONG)).isLeader;

  void election.runIfLeader(async ({ signal }) => {
    await eventually(() => signal.aborted);
    await askNext();
    events.push('other work');
  });
  expect(await election.runIfLeader(() => close().then(askNext))).toBe(false);
  expect(events).toEqual(['other work', 'teardown']);
});

it('does not wait for the work under a lock that closes the app, and reports the lost lock', async () => {
  const { app, close, log } = await startClosingApp();
  await expect(app.get(LeaderElection).withLock('migrate', close, LONG)).rejects.toMatchObject({ code: 'LEASE_LOST' });
  expect(log.text).not.toContain('work still runs');
});

it('lets a leader await leave() in its work, and hands over when that ends', async () => {
  const { app } = await startClosingApp();
  const elections = app.get(LeaderElection);
  const [first, second] = [await elections.join('jobs', LONG), await elections.join('jobs', LONG)];
  const nextTurn = () => new Promise((resolve) => setImmediate(resolve, 'waits'));
  expect(await first.runIfLeader(() => Promise.race([first.leave(), nextTurn()]))).toBeUndefined();
  await eventually(() => second.isLeader);
});
