import { describe, expect, test } from '@jest/globals';
import { Inject, Injectable, Scope } from '@nestjs/common';
import { z } from 'zod';
import { type ConfigChange, ConfigManager, NacosValue, OnConfigChange } from '../../lib/index.js';
import { md5Of } from '../../lib/transport/protocol/document.js';
import { TRANSPORTS } from '../support/app.js';
import { collect, eventually } from '../support/wait.js';
import { boot, nacosWith, startOrders } from './support.js';

const imports = ['common.yaml'];

test.each(TRANSPORTS)('over %s, a removed key vanishes or falls back, in one step', async (transport) => {
  const { config, edit, app } = await boot(
    { 'common.yaml': 'rates.tin: 0', 'orders.yaml': 'rates: {gold: 1, iron: 2, tin: 4}' },
    { transport, config: { imports } },
  );
  const changes = collect(config.changes$);
  const rates = collect(config.watch('rates'));
  const gold = collect(config.watch('rates.gold'));
  await edit('rates: {gold: 1, zinc: 3}');
  await app.close();

  expect(changes.values).toEqual([
    [
      { key: 'rates.tin', type: 'modified', oldValue: 4, newValue: 0 },
      { key: 'rates.zinc', type: 'added', oldValue: undefined, newValue: 3 },
      { key: 'rates.iron', type: 'removed', oldValue: 2, newValue: undefined },
    ],
  ]);
  expect(rates.values).toEqual([
    { gold: 1, iron: 2, tin: 4 },
    { gold: 1, zinc: 3, tin: 0 },
  ]);
  expect(gold.values).toEqual([1]);
  expect([changes.completed, rates.completed]).toEqual([true, true]);
  expect(collect(config.watch('rates.gold'))).toMatchObject({ values: [1], completed: true });
});

test('a deleted document is kept and reported once, unless it is optional; an emptied one drops its keys', async () => {
  const { config, edit, log, store, statusOf } = await boot(
    { 'extra.yaml': 'extra: 1', 'orders.yaml': 'own: 1' },
    { config: { imports: [{ dataId: 'extra.yaml', optional: true }] } },
  );
  await edit(undefined);
  await store.resync();
  await edit(undefined, 'extra.yaml');

  expect(config.get('')).toEqual({ own: 1 });
  expect(log.lines('error')).toEqual([
    expect.stringMatching(/Rejected the deletion of orders.yaml.*last good values stay/),
  ]);
  expect(statusOf('orders.yaml').rejection).toMatchObject({ code: 'DOCUMENT_NOT_FOUND', md5: '' });

  await edit('# nothing');
  expect([config.get(''), statusOf('orders.yaml').rejection]).toEqual([{}, undefined]);
});

test('an edit of a lower layer does not change the order', async () => {
  const { config, edit } = await boot(
    { 'common.yaml': 'ttl: 5\nsize: 5', 'orders.yaml': 'ttl: 9\nsize: 9' },
    { config: { imports, overrides: { size: 1 } } },
  );
  const changes = collect(config.changes$);
  await edit('ttl: 6\nsize: 6\nregion: east', 'common.yaml');

  expect(config.get('')).toEqual({ ttl: 9, size: 1, region: 'east' });
  expect(changes.values).toEqual([[{ key: 'region', type: 'added', oldValue: undefined, newValue: 'east' }]]);
  expect(['ttl', 'size', 'region'].map((key) => config.explain(key)!.layer)).toEqual([
    'orders.yaml',
    'overrides',
    'common.yaml',
  ]);
});

test('comments, order and spelling are no change; a placeholder follows what it names', async () => {
  const { config, edit } = await boot({ 'orders.yaml': 'max-items: 1\nl: [a, b]\nurl: /${max-items}' });
  const changes = collect(config.changes$);
  await edit('# note\nurl: /${max-items}\nl: [a, b]\nmaxItems: 1');
  await edit('maxItems: 2\nl: [a]\nurl: /${max-items}');

  expect(changes.values.map((step) => step.map(({ key }) => key))).toEqual([['maxItems', 'l[1]', 'url']]);
});

test('bad edits are rejected with document and place, and readers see only good values', async () => {
  const schema = z.object({ pool: z.number() });
  const { config, edit, log, store, status } = await boot(
    { 'orders.yaml': 'pool: 10\nname: a' },
    { config: { schema } },
  );
  const all = collect(config.watch(''));
  const reports = collect(store.activity.changed$);
  const seen = [];
  for (const content of ['name: b\npool: [s3cr3t', 'name: c\npool: many', 'name: d\npool: 20']) {
    await edit(content);
    seen.push([config.get('pool'), config.get('name')]);
  }

  expect(seen).toEqual([
    [10, 'a'],
    [10, 'a'],
    [20, 'd'],
  ]);
  expect(all.values).toHaveLength(2);
  expect(log.lines('error')).toEqual([
    expect.stringMatching(/orders.yaml.* line \d+, column \d+/),
    expect.stringMatching(/"pool" in orders.yaml: .*expected number/),
  ]);
  const report = status.report();
  expect(report).toMatchObject({ watchedDocuments: 2, rejectedEdits: 2 });
  expect(report.refreshes.map(({ outcome }) => outcome)).toEqual(['rejected', 'rejected', 'applied']);
  expect(report.documents[1]).toMatchObject({ source: 'server', md5: md5Of('name: d\npool: 20'), stale: false });
  expect(log.text + JSON.stringify(report)).not.toMatch(/s3cr3t|many/);
  expect(reports.values.length).toBeGreaterThanOrEqual(2);
});

test('the report keeps the last 20 refreshes', async () => {
  const { edit, status } = await boot({ 'orders.yaml': 'n: 0' });
  for (let n = 1; n <= 22; n++) await edit(`n: ${n}`);

  expect(status.report().refreshes.map(({ md5 }) => md5)).toEqual(
    Array.from({ length: 20 }, (_, i) => md5Of(`n: ${i + 3}`)),
  );
});

test('a rejected edit holds up no other document, and is taken once another makes it valid', async () => {
  const schema = z.object({ min: z.number(), max: z.number() }).refine(({ min, max }) => min <= max);
  const { config, edit, store } = await boot(
    { 'common.yaml': 'max: 5', 'orders.yaml': 'min: 1' },
    { config: { imports, schema } },
  );
  await edit('min: 8');
  await edit('max: 6', 'common.yaml');
  expect(config.get('')).toEqual({ min: 1, max: 6 });

  await edit('max: 9', 'common.yaml');
  expect(config.get('')).toEqual({ min: 8, max: 9 });
  expect(store.activity.rejectedEdits).toBe(1);
});

test('refresh: false keeps the first content and does not listen', async () => {
  const { config, edit, nacos, statusOf } = await boot(
    { 'common.yaml': 'fixed: 1', 'orders.yaml': 'live: 1' },
    { config: { imports: [{ dataId: 'common.yaml', refresh: false }] } },
  );
  await eventually(() => nacos.listenerCount('common.yaml') === 0);
  await nacos.publish('common.yaml', 'fixed: 2');
  await edit('live: 2');

  expect(config.get('')).toEqual({ fixed: 1, live: 2 });
  expect(statusOf('common.yaml').md5).toBe(md5Of('fixed: 1'));
});

test('a watcher outlives a cycle in the value that it follows', async () => {
  const { config, edit } = await boot({ 'orders.yaml': 'a: 1' });
  const watcher = collect(config.watch('a'));
  await edit('a: ${a}');
  await edit('a: 2');

  expect(watcher).toMatchObject({ values: [1, 2], error: undefined });
});

describe('@OnConfigChange', () => {
  test('a handler that throws, rejects or hangs harms no other', async () => {
    const calls = { hanging: 0, good: [] as unknown[] };
    @Injectable()
    class Handlers {
      @NacosValue('db.password') readonly password!: string;
      @OnConfigChange('db') throws() {
        throw new Error(`cannot log in with ${this.password}`);
      }
      @OnConfigChange('db') async rejects() {
        throw new Error('boom');
      }
      @OnConfigChange('db') hangs() {
        calls.hanging++;
        return new Promise(() => {});
      }
      @OnConfigChange('DB') good(changes: ConfigChange[]) {
        calls.good.push([this.password, changes.map(({ key }) => key)]);
      }
    }
    const providers = [Handlers, { provide: 'alias', useExisting: Handlers }];
    const { edit, log } = await boot({ 'orders.yaml': 'db.password: s3cr3t0' }, {}, { providers });
    await edit('db.password: s3cr3t1\ndbx: 1');
    await edit('db.password: s3cr3t1\ndbx: 2');
    await edit('db.password: s3cr3t2');

    expect(calls).toEqual({
      hanging: 1,
      good: [
        ['s3cr3t1', ['db.password']],
        ['s3cr3t2', ['db.password']],
      ],
    });
    expect(
      log.lines('error').filter((line) => /Handlers\.throws.*cannot log in|Handlers\.rejects.*boom/.test(line)),
    ).toHaveLength(2);
    expect(log.text).not.toContain('s3cr3t');
  });

  test('a slow handler gets what it missed as one change', async () => {
    const heard: unknown[] = [];
    let release = () => {};
    @Injectable()
    class Slow {
      @OnConfigChange('n') async on([{ oldValue, newValue }]: ConfigChange[]) {
        heard.push([oldValue, newValue]);
        await new Promise<void>((resolve) => (release = resolve));
      }
    }
    const { edit } = await boot({ 'orders.yaml': 'n: 0' }, {}, { providers: [Slow] });
    for (const n of [1, 2, 3, 4]) await edit(`n: ${n}`);
    release();

    await eventually(() =>
      expect(heard).toEqual([
        [0, 1],
        [1, 4],
      ]),
    );
  });

  test('an edit during the start reaches the handler afterwards', async () => {
    const nacos = await nacosWith({ 'orders.yaml': 'n: 0' });
    const heard: unknown[] = [];
    @Injectable()
    class Starting {
      constructor(private readonly config: ConfigManager) {}
      async onModuleInit() {
        await nacos.publish('orders.yaml', 'n: 1');
        await eventually(() => this.config.get('n') === 1);
        heard.push('ready');
      }
      @OnConfigChange() on([{ newValue }]: ConfigChange[]) {
        heard.push(newValue);
      }
    }
    await startOrders({ serverAddr: nacos.serverAddr }, { providers: [Starting] });

    expect(heard).toEqual(['ready', 1]);
  });

  test('each instance of a transient provider is called, and a handler that cannot be gets a warning', async () => {
    let calls = 0;
    @Injectable({ scope: Scope.TRANSIENT })
    class Transient {
      @OnConfigChange() on() {
        calls++;
      }
      @OnConfigChange('', { module: 'typo' }) lost() {}
    }
    @Injectable({ scope: Scope.REQUEST })
    class PerRequest {
      @OnConfigChange() on() {}
    }
    const users = ['a', 'b'].map((provide) => ({
      provide,
      useClass: class {
        @Inject(Transient) transient!: Transient;
      },
    }));
    const { edit, log } = await boot({ 'orders.yaml': 'n: 0' }, {}, { providers: [Transient, PerRequest, ...users] });
    await edit('n: 1');

    expect(calls).toBe(2);
    expect(log.lines('warn')).toEqual([
      expect.stringMatching(/Transient\.lost is never called: no NacosModule has the name "typo"/),
      expect.stringMatching(/PerRequest\.on is never called/),
    ]);
  });
});
