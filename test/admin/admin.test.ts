import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readAllPages } from '../../lib/admin/paging.js';
import { History } from '../../lib/embedded/history.js';
import { NacosAdmin } from '../../lib/index.js';
import { matchesPattern } from '../../lib/protocol/name-pattern.js';
import { startApp, startNacos, TRANSPORTS } from '../support/app.js';
import { tempDir } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';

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

test("the embedded server's history drops its oldest changes, by count and by size", () => {
  const history = new History();
  const [busy, large] = ['busy', 'large'].map((dataId) => ({ dataId, group: 'G', namespace: 'public' }));
  for (let n = 0; n < 1005; n++) history.add({ key: busy!, author: {}, before: { content: `${n}`, type: 'text' } });
  expect([history.of(busy!).length, history.of(busy!).at(-1)?.before?.content]).toEqual([1000, '5']);
  const before = { content: 'x'.repeat(10 * 1024 * 1024), type: 'text' };
  for (let n = 0; n < 5; n++) history.add({ key: large!, author: {}, before });
  expect([history.of(busy!).length, history.of(large!).length]).toEqual([0, 3]);
  expect(history.get(busy!, history.of(large!)[0]!.id)).toBeUndefined();
});
