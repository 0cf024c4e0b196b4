import { describe, expect, jest, test } from '@jest/globals';
import { Test } from '@nestjs/testing';
import { inspect } from 'node:util';
import { z } from 'zod';
import { deferred } from '../../lib/common/waiting.js';
import { NacosStatus, refreshable, Refreshable, type RefreshableOptions } from '../../lib/index.js';
import { NacosTestingModule } from '../../tools/testing/index.js';
import { TRANSPORTS } from '../support/app.js';
import { cleanup } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';
import { boot, failureOf } from './support.js';

const schema = z.object({ password: z.string(), size: z.number() });
type Pool = z.infer<typeof schema>;
class Database extends Refreshable<Pool> {}

const db = (size: number | string, password = 's3cr3t') => `db: {password: ${password}, size: ${size}}`;

function pools(options: Partial<RefreshableOptions<Pool, typeof schema>> = {}) {
  const events: string[] = [];
  const provider = refreshable({
    provide: Database,
    prefix: 'db',
    schema,
    graceMs: 0,
    dispose: ({ size }) => events.push(`dispose ${size}`),
    ...options,
    create: async (settings, ...injected) => {
      await options.create?.(settings, ...injected);
      events.push(`create ${settings.size}`);
      return { ...settings };
    },
  });
  return { events, provider };
}

async function start(options?: Parameters<typeof pools>[0], transport?: 'grpc' | 'http') {
  const { events, provider } = pools(options);
  const started = await boot({ 'orders.yaml': db(1) }, { transport }, { providers: [provider] });
  const problems = () => started.parts.context.problems.list().filter(({ kind }) => kind === 'handler');
  return { ...started, events, problems, database: started.app.get(Database) };
}

test.each(TRANSPORTS)('over %s, a change makes a new object, and then disposes of the old one', async (transport) => {
  const { app, edit, events, database } = await start({}, transport);
  await edit(`${db(1)}\nother: 1`);
  await edit(db('many'));
  await edit(db(2));
  await eventually(() => events.length === 3);

  expect([database.current.size, database instanceof Database]).toEqual([2, true]);
  expect(inspect(database, { depth: 9 }) + JSON.stringify(database)).not.toContain('s3cr3t');
  await app.close();
  expect(events).toEqual(['create 1', 'create 2', 'dispose 1', 'dispose 2']);
});

test('the old object lives through the grace period, which a shutdown cuts short', async () => {
  const { app, edit, events, database } = await start({ graceMs: 3_600_000 });
  await edit(db(2));
  await edit(db(3));
  await eventually(() => database.current.size === 3);
  expect(events).toEqual(['create 1', 'create 2', 'create 3']);

  await app.close();
  expect(events.slice(3).sort()).toEqual(['dispose 1', 'dispose 2', 'dispose 3']);
});

test('a newer edit does not wait for a create, whose late object is disposed of, as is one at the shutdown', async () => {
  const gates = new Map([2, 4].map((size) => [size, deferred()]));
  const { app, edit, events, database } = await start({
    create: ({ size }) => gates.get(size)?.promise as never,
  });
  for (const size of [2, 3]) await edit(db(size));
  await eventually(() => events.includes('dispose 1'));
  gates.get(2)!.resolve();
  await eventually(() => events.includes('dispose 2'));
  await edit(db(4));
  expect(database.current.size).toBe(3);

  const closing = app.close().then(() => events.join());
  await eventually(() => events.includes('dispose 3'));
  // Later still, so that a shutdown which does not wait has ended.
  setTimeout(gates.get(4)!.resolve, 20);
  expect(await closing).toBe('create 1,create 3,dispose 1,create 2,dispose 2,dispose 3,create 4,dispose 4');
});

test('a missing prefix fails the start with advice that applies', async () => {
  const providers = [refreshable({ provide: 'pool', prefix: 'db', create: () => 1 })];

  expect((await failureOf(boot({ 'orders.yaml': 'a: 1' }, {}, { providers }))).message).toBe(
    'The key "db" has no value. refreshable(pool) needs it. Set it in a document or in config.defaults.',
  );
});

describe('a create that fails', () => {
  const passwords = new Set<string>();
  const create = ({ password }: Pool) => {
    if (password !== 's3cr3t' && !passwords.has(password)) throw new Error(`cannot log in with ${password}`);
    return undefined as never;
  };

  test('leaves the old object, shows in the status with no value, and is tried again', async () => {
    const { app, edit, events, database, problems, log } = await start({ create });
    await edit(db(2, 'n3wpass'));
    await eventually(() => problems().length);

    expect(problems()).toMatchObject([{ reason: expect.stringContaining('refreshable(Database)') }]);
    expect([app.get(NacosStatus).summary().state, database.current.size, events]).toEqual([
      'degraded',
      1,
      ['create 1'],
    ]);
    expect(log.lines('error')).toEqual([expect.stringContaining('cannot log in with …')]);
    expect(log.text + JSON.stringify(problems())).not.toContain('n3wpass');

    passwords.add('n3wpass');
    await eventually(() => database.current.size === 2 && problems().length === 0);
  });

  test('is no problem once the edit is undone', async () => {
    const { edit, events, problems } = await start({ create });
    await edit(db(1, 'typo1'));
    await eventually(() => problems().length);
    await edit(db(1));

    await eventually(() => problems().length === 0);
    expect(events).toEqual(['create 1']);
  });

  test('stops the start, with no value in the error', async () => {
    const error = await failureOf(
      boot({ 'orders.yaml': db(1, 'typo1') }, {}, { providers: [pools({ create }).provider] }),
    );

    expect(error).toMatchObject({
      code: 'CREATE_FAILED',
      message: 'refreshable(Database) could not be created: cannot log in with …',
    });
  });
});

test('a dispose that fails is a problem until one succeeds', async () => {
  const dispose = ({ size, password }: Pool) => (size === 1 ? Promise.reject(new Error(password)) : undefined);
  const { edit, problems, log } = await start({ dispose });
  await edit(db(2, 'other'));
  await eventually(() => problems().length);
  expect(log.text).not.toContain('s3cr3t');

  await edit(db(3));
  await eventually(() => problems().length === 0);
});

test('a start that fails elsewhere disposes of it', async () => {
  const { events, provider } = pools();
  const broken = { provide: 'broken', inject: [Database], useFactory: () => Promise.reject(new Error('boom')) };
  await failureOf(boot({ 'orders.yaml': db(1) }, {}, { providers: [provider, broken] }));

  await eventually(() => expect(events).toEqual(['create 1', 'dispose 1']));
});

describe('under the test double', () => {
  async function compile(provider: ReturnType<typeof refreshable>) {
    const imports = [NacosTestingModule.forRoot({ config: { db: { password: 'p', size: 1 } } })];
    const providers = [provider, { provide: 'unit', useValue: 'x' }];
    const app = await Test.createTestingModule({ imports, providers }).compile();
    return { app, fake: NacosTestingModule.fakeOf(app) };
  }

  test('it needs no schema, takes other providers, and has changed when the fake says so', async () => {
    const create = (size: unknown, unit: string) => `${String(size)}${unit}`;
    const { app, fake } = await compile(refreshable({ provide: 'size', prefix: 'db.size', inject: ['unit'], create }));
    cleanup(() => app.close());
    await fake.setConfig({ 'db.size': 2 });

    expect(app.get('size').current).toBe('2x');
  });

  test('a create that hangs shows in the status, and does not hold up the shutdown for ever', async () => {
    const { events, provider } = pools({ create: ({ size }) => (size === 2 ? new Promise(() => {}) : (0 as never)) });
    const { app, fake } = await compile(provider);
    jest.useFakeTimers({ doNotFake: ['setImmediate', 'nextTick'] });
    cleanup(() => jest.useRealTimers());
    await fake.setConfig({ 'db.size': 2 });
    await jest.advanceTimersByTimeAsync(10_000);
    expect(app.get(NacosStatus).summary().problems).toMatchObject([{ kind: 'handler' }]);

    await Promise.all([app.close(), jest.advanceTimersByTimeAsync(20_000)]);
    expect(events).toEqual(['create 1', 'dispose 1']);
  });
});

test.each([
  [{ graceMS: 1 }, 'the option graceMS is unknown'],
  [{ create: undefined }, 'create must be a function'],
  [{ prefix: undefined }, 'prefix must be text'],
  [{ graceMs: -1 }, 'graceMs must be'],
])('refuses %j', (wrong, message) => {
  expect(() => refreshable({ provide: 'a', prefix: 'a', create: () => 1, ...wrong } as never)).toThrow(message);
});
