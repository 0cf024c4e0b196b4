import { describe, expect, jest, test } from '@jest/globals';
import type { INestApplicationContext } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import fc from 'fast-check';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readAllPages } from '../../lib/common/paging.js';
import { ConfigManager, NacosAdmin, NamingService } from '../../lib/index.js';
import { md5Of } from '../../lib/transport/protocol/document.js';
import { matchesPattern } from '../../lib/transport/protocol/names.js';
import { NacosTestingModule } from '../../tools/testing/index.js';
import { startApp, startNacos, TRANSPORTS } from '../support/app.js';
import { cleanup, tempDir } from '../support/cleanup.js';
import { scriptedHttp } from '../support/scripted-nacos.js';
import { collect, eventually } from '../support/wait.js';

describe.each(TRANSPORTS)('over %s', (transport) => {
  test('a rejection says which permission is missing', async () => {
    const permissions = [{ namespace: 'dev', group: 'A', access: 'r' as const }];
    const account = { username: 'ops', password: 'pw' };
    const nacos = await startNacos({
      auth: { username: 'root', password: 'pw', users: [{ ...account, permissions }] },
    });
    for (const text of ['1', '2']) await nacos.publish('a', text, { namespace: 'dev', group: 'A' });
    const { app } = await startApp({ serverAddr: nacos.serverAddr, transport, namespace: 'dev', ...account });
    const admin = app.get(NacosAdmin);
    const needs = (words: string) => ({ code: 'FORBIDDEN', message: expect.stringContaining(`needs ${words}`) });

    expect(await admin.listDocuments({ group: 'A' })).toHaveLength(1);
    await expect(admin.listDocuments()).rejects.toMatchObject(
      needs('read permission on all groups of the namespace dev'),
    );
    await expect(admin.listInstances('B@@s')).rejects.toMatchObject(needs('read permission on the group B'));
    await expect(admin.rollback('a', { group: 'A' })).rejects.toMatchObject(needs('write permission on the group A'));
    await expect(admin.createNamespace('new')).rejects.toMatchObject(needs('the role of an administrator'));
  });

  test('history names the author, has saved files too, and descriptions outlive a restart', async () => {
    const dir = tempDir();
    const nacos = await startNacos({ dir, timings: { fileSettleMs: 10 } });
    const { app, config } = await startApp({ serverAddr: nacos.serverAddr, transport, appName: 'tool' });
    const admin = app.get(NacosAdmin);
    await config.publishConfig('a.yaml', 'a: 1', { description: '说明' });
    writeFileSync(join(dir, 'a.yaml'), 'a: 2');
    await eventually(async () => (await admin.getDocument('a.yaml'))?.content === 'a: 2');
    expect(await admin.history('a.yaml')).toMatchObject([
      { action: 'updated', username: undefined },
      { action: 'created', username: 'tool', ip: '127.0.0.1' },
    ]);
    await nacos.close();
    const again = await startApp({ serverAddr: (await startNacos({ dir })).serverAddr, transport });
    expect(await again.app.get(NacosAdmin).getDocument('a.yaml')).toMatchObject({
      content: 'a: 2',
      description: '说明',
    });
  });
});

const DOCUMENTS = { 'a.yaml': 'n: 1' };
const OPTIONS = { config: { imports: ['a.yaml'] } };

async function appOnV3Only(): Promise<INestApplicationContext> {
  const nacos = await startNacos({ v1Api: false });
  await nacos.publish('a.yaml', DOCUMENTS['a.yaml']);
  return (await startApp({ serverAddr: nacos.serverAddr, ...OPTIONS })).app;
}

async function appOnDouble(more = {}): Promise<INestApplicationContext> {
  const imports = [NacosTestingModule.forRoot({ options: { ...OPTIONS, ...more }, documents: DOCUMENTS })];
  const app = await (await Test.createTestingModule({ imports }).compile()).init();
  cleanup(() => app.close());
  return app;
}

test.each([
  ['the embedded server with only the v3 API', appOnV3Only],
  ['the test double', appOnDouble],
])('every method works on %s', async (_server, start) => {
  const app = await start();
  const [admin, config, naming] = [app.get(NacosAdmin), app.get(ConfigManager), app.get(NamingService)];
  const gets = (n: number) => eventually(() => config.get('n') === n);
  await admin.createNamespace('dev');
  expect(await admin.listNamespaces()).toEqual(
    expect.arrayContaining([{ id: 'dev', name: 'dev', documentCount: 0 }, expect.objectContaining({ id: 'public' })]),
  );
  await config.publishConfig('a.yaml', 'n: 2', { description: 'two' });
  expect(await admin.listDocuments({ dataId: 'a*.yaml' })).toContainEqual(
    expect.objectContaining({ dataId: 'a.yaml', type: 'yaml', md5: md5Of('n: 2') }),
  );
  const history = await admin.history('a.yaml');
  expect(history).toMatchObject([{ action: 'updated' }, { action: 'created' }]);
  expect(await admin.getRevision('a.yaml', history[0]!.id)).toMatchObject({ content: 'n: 1' });
  await gets(2);
  await admin.rollback('a.yaml');
  await gets(1);
  await eventually(async () => expect(await admin.listeners('a.yaml')).toMatchObject([{ md5: md5Of('n: 1') }]));

  await config.publishConfig('a.yaml', 'n: 3', { tag: 'blue' });
  expect(await admin.getGray('a.yaml', { tag: 'blue' })).toMatchObject({ content: 'n: 3', variant: 'tag:blue' });
  await admin.stopGray('a.yaml', { tag: 'blue' });
  expect(await admin.getGray('a.yaml', { tag: 'blue' })).toBeUndefined();
  await config.publishConfig('a.yaml', 'n: 4', { betaIps: '127.0.0.9' });
  expect(await admin.getGray('a.yaml')).toMatchObject({ content: 'n: 4', betaIps: ['127.0.0.9'] });
  expect(await admin.promoteGray('a.yaml')).toEqual({
    variant: 'beta',
    md5: md5Of('n: 4'),
    changed: true,
  });
  expect(await admin.getDocument('a.yaml')).toMatchObject({ content: 'n: 4', description: 'two' });
  await gets(4);

  const address = { ip: '127.0.0.1', port: 7001 };
  await naming.registerInstance('stock', address);
  const lists = collect(naming.watch('stock'));
  await eventually(async () => expect(await admin.subscribers('stock')).toHaveLength(1));
  expect(await admin.listServices()).toMatchObject([{ name: 'stock', instanceCount: 1 }]);
  await admin.editInstance('stock', { ...address, enabled: false });
  expect(await admin.listInstances('stock')).toMatchObject([{ ...address, enabled: false }]);
  await eventually(() => expect(lists.values.at(-1)).toEqual([]));
  expect(await naming.getAllInstances('stock', { subscribe: false })).toEqual([]);
});

test('the test double gives a variant to the app with the tag, until it is stopped', async () => {
  const app = await appOnDouble({ tag: 'blue' });
  const [fake, config] = [NacosTestingModule.fakeOf(app), app.get(ConfigManager)];
  await fake.setDocument('a.yaml', 'n: 2', { tag: 'blue' });
  await fake.setDocument('a.yaml', 'n: 3', { tag: 'green' });
  expect(config.get('n')).toBe(2);
  await fake.stopGray('a.yaml', { tag: 'blue' });
  expect(config.get('n')).toBe(1);
});

test('a promotion needs force where the history cannot tell whether it erases an edit', async () => {
  const nacos = await startNacos();
  await nacos.publish('a.yaml', 'n: 1');
  await nacos.publish('a.yaml', 'n: 2', { betaIps: '127.0.0.9' });
  await nacos.publish('a.yaml', 'n: 1\nfix: 1');
  const admin = (await startApp({ serverAddr: nacos.serverAddr })).app.get(NacosAdmin);
  // As after the 30 days for which Nacos keeps it.
  const history = jest
    .spyOn(Object.getPrototypeOf(admin.documents.api.config), 'listRevisions')
    .mockResolvedValue({ items: [], total: 0 });
  cleanup(() => history.mockRestore());
  await expect(admin.promoteGray('a.yaml')).rejects.toMatchObject({ code: 'CAS_CONFLICT' });
  expect((await admin.getDocument('a.yaml'))?.content).toContain('fix');
  expect(await admin.promoteGray('a.yaml', { force: true })).toMatchObject({ erasesEdit: 'unknown', changed: true });
});

test('a host in the beta does not promote the beta in place of a tagged variant', async () => {
  const nacos = await startNacos();
  for (const options of [{}, { tag: 'blue' }, { betaIps: '127.0.0.1' }])
    await nacos.publish('a', JSON.stringify(options), options);
  const admin = (await startApp({ serverAddr: nacos.serverAddr })).app.get(NacosAdmin);
  await expect(admin.promoteGray('a', { tag: 'blue' })).rejects.toThrow(/is in the beta/);
  expect((await admin.getDocument('a'))?.content).toBe('{}');
});

test("a gateway's error on the way to the version never turns a rollback into an unconditional write", async () => {
  const row = { id: 1, opType: 'U', content: 'old' };
  const server = await scriptedHttp({
    '/server/state': ({ response }) => response.writeHead(502).end(),
    '/history': () => ({ ...row, totalCount: 1, pageItems: [row] }),
    '/configs': ({ params }) => (params.has('beta') ? { code: 200 } : { content: 'new', md5: md5Of('new') }),
  });
  const admin = (await startApp(server.options)).app.get(NacosAdmin);
  await expect(admin.rollback('a')).rejects.toMatchObject({ code: 'UNAVAILABLE' });
  expect(server.received('/configs').filter(({ request }) => request.method === 'POST')).toEqual([]);
});

test('a wrong argument is named, and a closed client says so', async () => {
  const nacos = await startNacos();
  await nacos.publish('a', '1');
  const { app } = await startApp({ serverAddr: nacos.serverAddr });
  const admin = app.get(NacosAdmin);
  const address = { ip: '127.0.0.1', port: 1 };
  await expect(admin.editInstance('s', { ...address, weight: -1 })).rejects.toThrow(/weight must be a number/);
  await expect(admin.editInstance('s', address)).rejects.toThrow(/must have weight/);
  await expect(admin.history('a', { limit: 0 })).rejects.toThrow(/limit/);
  await expect(admin.rollback('a')).rejects.toThrow(/nothing to undo/);
  await app.close();
  await expect(admin.listDocuments()).rejects.toMatchObject({ code: 'CLOSED' });
});

test('a list misses no item that stays, though others go while it is paged through', async () => {
  await fc.assert(
    fc.asyncProperty(fc.integer({ min: 0, max: 900 }), fc.nat(4), fc.nat(250), async (size, atRequest, count) => {
      const items = Array.from({ length: size }, (_, n) => String(n));
      let requests = 0;
      const found = await readAllPages(async ({ pageNo, pageSize }) => {
        if (requests++ === atRequest) items.splice(0, count);
        return { total: items.length, items: items.slice((pageNo - 1) * pageSize, pageNo * pageSize) };
      }, String);
      expect(found).toEqual(items);
    }),
    { seed: 1, numRuns: 60 },
  );
});

test('a name pattern matches as its regular expression would', () => {
  const text = (...units: string[]) => fc.string({ unit: fc.constantFrom(...units), maxLength: 6 });
  fc.assert(
    fc.property(text('a', 'b'), text('a', 'b', '*'), (name, pattern) => {
      expect(matchesPattern(name, pattern)).toBe(new RegExp(`^${pattern.replaceAll('*', '.*')}$`).test(name));
    }),
    { seed: 1, numRuns: 500 },
  );
});
