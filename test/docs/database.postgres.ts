// Run by `npm run test:postgres`, which starts the database.
import { expect, test } from '@jest/globals';
import { getRepositoryToken, TypeOrmModule } from '@nestjs/typeorm';
import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { NacosStatus } from '../../lib/index.js';
import { boot } from '../config/support.js';
import { TRANSPORTS } from '../support/app.js';
import { cleanup } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';
import { importExample } from './support.js';

const { DatabaseModule } = await importExample('recipes/src/database.module.ts');
const { Order, Orm, OrmModule } = await importExample('recipes/src/orm.module.ts');
const { Database, PoolModule } = await importExample('recipes/src/pool.module.ts');

const url = new URL(process.env.POSTGRES_URL!);

/** A user with a database of its own. */
async function createUser() {
  const admin = new pg.Client({ connectionString: url.href });
  await admin.connect();
  cleanup(() => admin.end());
  const user = `orders_${randomUUID().slice(0, 8)}`;
  await admin.query(`CREATE ROLE ${user} LOGIN PASSWORD 'first-s3cr3t'`);
  await admin.query(`CREATE DATABASE ${user} OWNER ${user}`);
  const login = { host: url.hostname, port: Number(url.port), database: user, username: user };
  return {
    login,
    content: (password: string, poolSize: number) =>
      `db: ${JSON.stringify({ ...login, password, 'pool-size': poolSize })}`,
    setPassword: (password: string) => admin.query(`ALTER ROLE ${user} PASSWORD '${password}'`),
    connections: async () => (await admin.query('SELECT 1 FROM pg_stat_activity WHERE usename = $1', [user])).rowCount,
  };
}

/** Twelve callers, of queries and of transactions, which is more than any of the pools has connections. */
function startLoad(db: { current: pg.Pool }) {
  const load = { done: 0, failures: [] as unknown[] };
  const transaction = async () => {
    const client = await db.current.connect();
    await client.query('BEGIN');
    await client.query('SELECT pg_sleep(0.02)');
    await client.query('COMMIT');
    client.release();
  };
  const stopping = new AbortController();
  const callers = Array.from({ length: 12 }, async (_, index) => {
    while (!stopping.signal.aborted && load.failures.length < 100) {
      await (index % 2 ? transaction() : db.current.query('SELECT pg_sleep(0.005)')).then(
        () => load.done++,
        (error) => load.failures.push(error),
      );
    }
  });
  const stop = () => (stopping.abort(), Promise.all(callers));
  cleanup(stop);
  const goOn = (wanted = load.done + 60) => eventually(() => load.done >= wanted || load.failures.length > 0);
  return { load, stop, goOn };
}

test.each(TRANSPORTS)(
  'over %s, the password and the pool size change under load, and no query fails',
  async (transport) => {
    const { content, setPassword, connections } = await createUser();
    const documents = { 'orders.yaml': content('first-s3cr3t', 2) };
    const { app, edit, log } = await boot(documents, { transport }, { imports: [PoolModule] });
    const [db, status] = [app.get(Database), app.get(NacosStatus)];
    const { load, stop, goOn } = startLoad(db);
    await goOn();
    expect(await connections()).toBe(2);

    // The database first.
    await setPassword('second-s3cr3t');
    await goOn();
    await edit(content('second-s3cr3t', 6));
    await eventually(() => db.current.totalCount === 6);
    await goOn();

    // Nacos first.
    await edit(content('third-s3cr3t', 3));
    await eventually(() => status.summary().problems.some(({ kind }) => kind === 'handler'));
    await goOn();
    await setPassword('third-s3cr3t');
    await eventually(() => db.current.totalCount === 3 && status.summary().state === 'up');

    // Both old pools close, after their grace period.
    await eventually(async () => (await connections()) === 3, 40_000);
    await goOn();
    await stop();
    expect(load.failures).toEqual([]);
    expect(log.text).toContain('authentication failed');
    expect(log.text).not.toContain('s3cr3t');
    await app.close();
    await eventually(async () => (await connections()) === 0);
  },
  120_000,
);

test('TypeORM follows a new password, whichever side has it first', async () => {
  const { login, setPassword, connections } = await createUser();
  const content = (password: string) => `db: ${JSON.stringify({ ...login, password })}`;
  const { app, edit, log } = await boot({ 'orders.yaml': content('first-s3cr3t') }, {}, { imports: [OrmModule] });
  const [orm, status] = [app.get(Orm), app.get(NacosStatus)];
  const orders = () => orm.current.getRepository(Order);
  const sources = [orm.current];
  const saveOnNewSource = async () => {
    await eventually(() => !sources.includes(orm.current) && status.summary().state === 'up');
    sources.push(orm.current);
    // More at once than it has connections, so it must log in again.
    await Promise.all([1, 2, 3].map(() => orders().save({ item: 'tea' })));
  };
  await orm.current.synchronize();

  await setPassword('second-s3cr3t');
  await edit(content('second-s3cr3t'));
  await saveOnNewSource();

  await edit(content('third-s3cr3t'));
  await eventually(() => status.summary().problems.some(({ kind }) => kind === 'handler'));
  await orders().save({ item: 'tea' });
  await setPassword('third-s3cr3t');
  await saveOnNewSource();

  expect(await orders().count()).toBe(7);
  expect(log.text).not.toContain('s3cr3t');
  await app.close();
  await eventually(async () => (await connections()) === 0);
});

test('TypeOrmModule logs in with the values of Nacos, and an edit of them needs a restart', async () => {
  const { content } = await createUser();
  const imports = [DatabaseModule, TypeOrmModule.forFeature([Order])];
  const { app, edit, status } = await boot({ 'orders.yaml': content('first-s3cr3t', 1) }, {}, { imports });
  const orders = app.get(getRepositoryToken(Order));
  await orders.manager.connection.synchronize();
  await orders.save({ item: 'tea' });
  expect(await orders.find()).toEqual([{ id: 1, item: 'tea' }]);

  await edit(content('second-s3cr3t', 1));
  expect(status.summary().problems).toMatchObject([{ kind: 'restart-needed' }]);
});
