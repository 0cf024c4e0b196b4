import { describe, expect, test } from '@jest/globals';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ConfigCipher, ConfigFilter } from '../../lib/index.js';
import { TRANSPORTS } from '../support/app.js';
import { tempDir } from '../support/cleanup.js';
import { collect, eventually } from '../support/wait.js';
import { boot, failureOf, nacosWith, startOrders } from './support.js';

const RAW = { appName: undefined };

describe.each(TRANSPORTS)('over %s', (transport) => {
  test('a document is published, read, swapped by MD5 and removed', async () => {
    const { config } = await boot({}, { ...RAW, transport });
    await config.publishConfig('rules.yml', 'a: 1', { group: 'SHOP' });
    const first = await config.getDocument('rules.yml', { group: 'SHOP' });
    await config.publishConfig('rules.yml', 'a: 2', { group: 'SHOP', casMd5: first!.md5 });

    expect(first).toMatchObject({ content: 'a: 1', type: 'yaml', source: 'server' });
    expect(await config.getConfig('rules.yml', { group: 'SHOP' })).toBe('a: 2');
    expect(await config.getConfig('rules.yml')).toBeUndefined();
    await expect(
      config.publishConfig('rules.yml', 'a: 3', { group: 'SHOP', casMd5: first!.md5 }),
    ).rejects.toMatchObject({ code: 'CAS_CONFLICT' });
    await config.removeConfig('rules.yml', { group: 'SHOP' });
    expect(await config.getConfig('rules.yml', { group: 'SHOP' })).toBeUndefined();
  });

  test('a watcher gets the exact text first, then only changes, until the app closes', async () => {
    const { config, nacos, app } = await boot({}, { ...RAW, transport });
    const watcher = collect(config.watchConfig('title'));
    const until = (count: number) => eventually(() => watcher.values.length >= count);
    await until(1);
    await nacos.publish('title', 'title: 早安 🌅\r\n');
    await until(2);
    await nacos.publish('title', 'title: 早安 🌅\r\n');
    await nacos.remove('title');
    await until(3);
    await app.close();

    expect(watcher).toMatchObject({ values: [undefined, 'title: 早安 🌅\r\n', undefined], completed: true });
    await expect(config.getConfig('title')).rejects.toMatchObject({ code: 'CLOSED' });
  });

  test('listening ends with the last watcher, and a new one gets the current text', async () => {
    const { config, nacos } = await boot({ a: '1' }, { ...RAW, transport });
    const [first, second] = [collect(config.watchConfig('a')), collect(config.watchConfig('a'))];
    await eventually(() => nacos.listenerCount('a') === 1);
    first.stop();
    await nacos.publish('a', '2');
    await eventually(() => expect([first.values, second.values]).toEqual([['1'], ['1', '2']]));
    await eventually(() => nacos.listenerCount('a') === 1);
    second.stop();
    await eventually(() => nacos.listenerCount('a') === 0);
    await nacos.publish('a', '3');

    const third = collect(config.watchConfig('a'));
    await eventually(() => expect(third.values).toEqual(['3']));
  });
});

test('bad arguments are refused before anything is sent', async () => {
  const { config, transport } = await boot({}, RAW);

  await expect(config.getConfig('a/b')).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
  await expect(config.publishConfig('a', ' \n')).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
  await expect(config.publishConfig('a', {} as never)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
  await expect(config.publishConfig('a', '早'.repeat(4 << 20))).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
  expect(() => config.watchConfig('a', { group: '' })).toThrow('The group');
  expect(transport.config.connection.state.state).toBe('idle');
});

test.each(['public', '', undefined])(
  'the namespace %j is the default one, and is read only once',
  async (namespace) => {
    const { config, transport, edit, nacos, store } = await boot({ 'orders.yaml': 'a: 1' }, { namespace });
    await eventually(() => nacos.listenerCount('orders.yaml') === 1);
    const requests = collect(transport.requests$);
    await edit('a: 2');
    for (let round = 0; round < 3; round++) {
      const before = requests.values.length;
      await store.resync();
      await eventually(() => requests.values.length > before);
    }

    expect(config.get('a')).toBe(2);
    expect(await config.getConfig('orders.yaml', { namespace })).toBe('a: 2');
    expect(requests.values.filter(({ operation }) => operation === 'config.read')).toHaveLength(2);
  },
);

test("a missing import names namespace, group and dataId, and hints at a namespace's display name", async () => {
  const nacos = await nacosWith({});
  await nacos.publish('db.yaml', 'a: 1', { namespace: '7f3a' });
  const error = await failureOf(
    startOrders({ serverAddr: nacos.serverAddr, namespace: 'staging', config: { imports: ['db.yaml'] } }),
  );

  expect(error.code).toBe('DOCUMENT_NOT_FOUND');
  expect(error.message).toMatch(/db.yaml \(group DEFAULT_GROUP, namespace staging\).*not by its display name/);
});

describe('filters', () => {
  const wrap = (mark: string): ConfigFilter => ({
    beforePublish: async (content) => mark + content,
    afterRead: (content) => (content.startsWith(mark) ? content.slice(1) : `out of order ${content}`),
  });
  const cipher: ConfigCipher = {
    encrypt: (content) => ({ content: Buffer.from(content).toString('hex'), encryptedDataKey: 'hex' }),
    decrypt: ({ content, encryptedDataKey }) => Buffer.from(content, encryptedDataKey as 'hex').toString(),
  };

  test('run in order before a publish, and in reverse after every read', async () => {
    const { config, nacos } = await boot({ 'orders.yaml': 'BAa: 1' }, { config: { filters: [wrap('A'), wrap('B')] } });
    const plain = await startOrders({ ...RAW, serverAddr: nacos.serverAddr });
    const watcher = collect(config.watchConfig('orders.yaml'));
    await eventually(() => watcher.values.length === 1);
    await config.publishConfig('orders.yaml', 'a: 2');

    await eventually(() => expect([config.get('a'), watcher.values]).toEqual([2, ['a: 1', 'a: 2']]));
    expect([await config.getConfig('orders.yaml'), await plain.config.getConfig('orders.yaml')]).toEqual([
      'a: 2',
      'BAa: 2',
    ]);
  });

  test.each(TRANSPORTS)('over %s, a cipher- document is encrypted in Nacos and on disk', async (transport) => {
    const cacheDir = tempDir();
    const { config, nacos, cache } = await boot({}, { ...RAW, transport, cacheDir, config: { cipher } });
    await config.publishConfig('cipher-db.yaml', 'password: old');
    await config.getConfig('cipher-db.yaml');
    await config.publishConfig('cipher-db.yaml', 'password: s3cr3t');
    const options = { serverAddr: nacos.serverAddr, transport, cacheDir };
    const reader = await startOrders({ ...options, config: { cipher, imports: ['cipher-db.yaml'] } });
    await Promise.all([cache.flush(), reader.cache.flush()]);

    expect(reader.config.get('password')).toBe('s3cr3t');
    const files = readdirSync(cacheDir, { recursive: true, encoding: 'utf8' }).filter((file) =>
      file.includes('cipher-db'),
    );
    const saved = files.map((file) => readFileSync(join(cacheDir, file), 'utf8'));
    expect(saved.map((text) => text.includes(Buffer.from('s3cr3t').toString('hex')))).toEqual([true, true]);
    expect(saved.join()).not.toContain('s3cr3t');
  });

  test('with no cipher, a cipher- document is neither published nor read', async () => {
    const { config, nacos } = await boot({ 'cipher-a': 'abcd' }, RAW);
    const withCipher = await startOrders({ ...RAW, serverAddr: nacos.serverAddr, config: { cipher } });

    await expect(config.publishConfig('cipher-b', 'plain')).rejects.toMatchObject({ code: 'FILTER_FAILED' });
    await expect(config.getConfig('cipher-a')).rejects.toThrow('Set config.cipher');
    expect(await withCipher.config.getConfig('cipher-b')).toBeUndefined();
  });

  test('a throwing filter fails one read, shows no content, and is tried again by the polling job', async () => {
    let isDown = false;
    const afterRead = (content: string) => {
      if (isDown) throw new Error(`vault is sealed, cannot open ${content}`);
      return content;
    };
    const { config, edit, store, log } = await boot(
      { 'orders.yaml': 'a: 1' },
      { config: { filters: [{ afterRead }] } },
    );
    isDown = true;
    await edit('a: s3cr3t');
    const error = await failureOf(config.getConfig('orders.yaml'));
    const watcher = collect(config.watchConfig('orders.yaml'));
    await eventually(() => expect(watcher.error).toMatchObject({ code: 'FILTER_FAILED' }));

    expect(error.message).toMatch(/config.filters\[0\] failed on orders.yaml.*vault is sealed/);
    expect(error.message + log.text).not.toContain('s3cr3t');
    expect(config.get('a')).toBe(1);
    isDown = false;
    await store.resync();
    await eventually(() => config.get('a') === 's3cr3t');
  });
});
