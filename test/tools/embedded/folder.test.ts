import { describe, expect, it } from '@jest/globals';
import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { EmbeddedNacos } from '../../../tools/embedded/index.js';
import { md5Of } from '../../../lib/transport/protocol/document.js';
import { tempDir } from '../../support/cleanup.js';
import { eventually } from '../../support/wait.js';
import { connect, DOCUMENT, http, listen, register, startServer } from './helpers.js';

const SETTLE_MS = 20;

async function serve(files: Record<string, string | Buffer> = {}, dir = tempDir(), fileSettleMs = SETTLE_MS) {
  const path = (name: string) => join(dir, name);
  const save = (name: string, content: string | Buffer) => {
    fs.mkdirSync(dirname(path(name)), { recursive: true });
    fs.writeFileSync(path(name), content);
  };
  for (const [name, content] of Object.entries(files)) save(name, content);
  const warnings: string[] = [];
  const server = await startServer({ dir, timings: { fileSettleMs }, onWarning: (text) => warnings.push(text) });
  const client = await connect(server);
  const query = async (key = {}) => (await client.call('ConfigQueryRequest', { ...DOCUMENT, ...key })).body;
  const publish = async (fields: object) =>
    (await client.call('ConfigPublishRequest', { ...DOCUMENT, ...fields })).body;
  let marks = 0;
  /** Resolves when all that was saved before has had its chance to be published, and pushed. */
  const settled = async () => {
    // Twice, because a new file can be published one scan sooner than a changed one.
    for (let round = 0; round < 2; round++) {
      save('mark', `${++marks}`);
      await eventually(async () => (await query({ dataId: 'mark' })).content === `${marks}`);
    }
  };
  const restart = () => server.close().then(() => serve({}, dir));
  const pushCount = () => client.pushed('ConfigChangeNotifyRequest').length;
  return { dir, path, save, warnings, server, client, query, publish, settled, restart, pushCount };
}

function filesIn(dir: string) {
  const names = fs.readdirSync(dir, { recursive: true }) as string[];
  return names
    .filter((name) => fs.statSync(join(dir, name)).isFile())
    .map((name) => name.replaceAll('\\', '/'))
    .sort();
}

describe('a file in the folder', () => {
  it('is a document of the namespace and group that its folders name', async () => {
    const { query, warnings } = await serve({
      'app.yaml': 'a: 1',
      'group=PAY/app.yaml': 'a: 2',
      'namespace=dev/app.yaml': 'a: 3',
      'Namespace=dev2/Group=PAY/app.YML': 'a: 4',
    });
    expect(await query()).toMatchObject({ content: 'a: 1', contentType: 'yaml' });
    expect(await query({ group: 'PAY' })).toMatchObject({ content: 'a: 2' });
    expect(await query({ tenant: 'dev' })).toMatchObject({ content: 'a: 3' });
    expect(await query({ tenant: 'dev2', group: 'PAY', dataId: 'app.YML' })).toMatchObject({
      content: 'a: 4',
      contentType: 'yaml',
    });
    expect(warnings).toEqual([]);
  });

  it.each<[string, (path: string) => unknown]>([
    ['writes in place', (path) => fs.writeFileSync(path, 'a: 2\n')],
    [
      'renames a new file over it',
      (path) => (fs.writeFileSync(`${path}.tmp`, 'a: 2\n'), fs.renameSync(`${path}.tmp`, path)),
    ],
    ['renames it to a backup first', (path) => (fs.renameSync(path, `${path}~`), fs.writeFileSync(path, 'a: 2\n'))],
    [
      'truncates it long before it writes',
      (path) => (fs.truncateSync(path), delay(5 * SETTLE_MS).then(() => fs.writeFileSync(path, 'a: 2\n'))),
    ],
    ['adds a BOM and CRLF', (path) => fs.writeFileSync(path, '\uFEFFa: 2\r\n')],
  ])('is published once by an editor that %s', async (_, edit) => {
    const { path, client, query, settled, pushCount } = await serve({ 'app.yaml': 'a: 1\n' });
    await listen(client);
    await edit(path('app.yaml'));
    await eventually(() => pushCount() > 0);
    await settled();
    expect(pushCount()).toBe(1);
    expect(await query()).toMatchObject({ content: 'a: 2\n', md5: md5Of('a: 2\n') });
  });

  // The waits in these two are timers of the server's own process and shorter than its pause, so under any load
  // each ends before the server has looked twice.
  it('is not published while it grows', async () => {
    const { path, client, query, pushCount } = await serve({ 'app.yaml': 'a: 1' }, tempDir(), 60);
    await listen(client);
    for (let line = 0; line < 20; line++) {
      fs.appendFileSync(path('app.yaml'), `\nk${line}: 1`);
      await delay(15);
    }
    await eventually(async () => (await query()).content.endsWith('k19: 1') && pushCount() > 0);
    expect(pushCount()).toBe(1);
  });

  it('is not removed while it is away for a moment', async () => {
    const { path, client, settled, pushCount } = await serve({ 'app.yaml': 'a: 1' }, tempDir(), 60);
    await listen(client);
    for (let round = 0; round < 3; round++) {
      fs.renameSync(path('app.yaml'), path('app.yaml~'));
      await delay(50);
      fs.renameSync(path('app.yaml~'), path('app.yaml'));
      await settled();
      await delay(30);
    }
    expect(pushCount()).toBe(0);
  });

  it('causes no push when it is saved unchanged, or when the server wrote it', async () => {
    const { save, server, client, settled, pushCount } = await serve({ 'app.yaml': 'a: 1\n' });
    await listen(client);
    save('app.yaml', 'a: 1\r\n');
    await settled();
    expect(pushCount()).toBe(0);
    await server.publish('app.yaml', '\uFEFFa: 2\r\n');
    await settled();
    expect(pushCount()).toBe(1);
  });

  it('is removed when it or its folder is deleted', async () => {
    const { path, query } = await serve({ 'app.yaml': 'a: 1', 'group=PAY/app.yaml': 'a: 2' });
    fs.rmSync(path('app.yaml'));
    fs.rmSync(path('group=PAY'), { recursive: true });
    await eventually(async () =>
      expect([await query(), await query({ group: 'PAY' })]).toMatchObject([{ errorCode: 300 }, { errorCode: 300 }]),
    );
  });

  it('is no document if an editor left it', async () => {
    const leftovers = [
      '.app.yaml.swp',
      'app.yaml~',
      '#app.yaml#',
      'app.yaml.bak',
      'app.yaml___jb_tmp___',
      '4913',
      '.git/HEAD',
    ];
    const { server, warnings } = await serve(Object.fromEntries(leftovers.map((name) => [name, 'a: 1'])));
    expect((await http(server, 'GET /v1/console/namespaces')).json().data).toMatchObject([{ configCount: 0 }]);
    expect(warnings).toEqual([]);
  });

  it.each([
    ['app copy.yaml', 'a: 2', /"app copy.yaml" is not served: its name must have/],
    ['dev/app.yaml', 'a: 2', /"dev" is not served: a folder must be namespace=ID/],
    ['group=DEFAULT_GROUP/app.yaml', 'a: 2', /is not served: "app.yaml" is also app.yaml/],
    ['app.yaml', Buffer.from('\uFEFFa: 2', 'utf16le'), /"app.yaml" keeps its last content: .*utf-8/],
    ['app.yaml', ' \r\n', /keeps its last content: it is blank/],
    ['app.yaml', Buffer.alloc(10 * 2 ** 20 + 1, 'x'), /over the limit of 10 MiB/],
  ])('that cannot be served gets one warning: %s', async (name, content, warning) => {
    const { save, query, settled, warnings } = await serve({ 'app.yaml': 'a: 1' });
    save(name, content);
    await settled();
    await settled();
    expect(warnings).toEqual([expect.stringMatching(warning)]);
    expect((await query()).content).toBe('a: 1');
  });
});

describe('publishing into the folder', () => {
  it('writes a plain file and nothing else, keeps its mode, and removes it again', async () => {
    const { dir, path, server } = await serve({ 'app.yaml': 'a: 1' });
    fs.chmodSync(path('app.yaml'), 0o640);
    const { mode } = fs.statSync(path('app.yaml'));
    await server.publish('app.yaml', 'a: 2');
    await server.publish('db.json', '{}', { namespace: 'dev', group: 'PAY' });
    expect(filesIn(dir)).toEqual(['app.yaml', 'namespace=dev/group=PAY/db.json']);
    expect([fs.readFileSync(path('app.yaml'), 'utf8'), fs.statSync(path('app.yaml')).mode]).toEqual(['a: 2', mode]);
    await server.remove('app.yaml');
    expect(filesIn(dir)).toEqual(['namespace=dev/group=PAY/db.json']);
  });

  it('keeps the exact text, the type and the data key over a restart, and the last two over an edit', async () => {
    const first = await serve();
    const content = '\uFEFF早安: 🌅\r\n';
    await first.publish({ content, additionMap: { type: 'json', encryptedDataKey: 'wrapped' } });
    const { query, save, settled, server, dir } = await first.restart();
    expect(await query()).toMatchObject({
      content,
      md5: md5Of(content),
      contentType: 'json',
      encryptedDataKey: 'wrapped',
    });
    save('app.yaml', 'edited\r\n');
    await settled();
    expect(await query()).toMatchObject({ content: 'edited\n', contentType: 'json', encryptedDataKey: 'wrapped' });
    await server.remove('app.yaml');
    expect(filesIn(dir)).toEqual(['mark']);
  });

  it('finds the old text with the old key after a crash between the record and the file', async () => {
    const first = await serve();
    await first.publish({ content: 'old', additionMap: { encryptedDataKey: 'old key' } });
    await first.publish({ content: 'new', additionMap: { encryptedDataKey: 'new key' } });
    first.save('app.yaml', 'old');
    expect(await (await first.restart()).query()).toMatchObject({ content: 'old', encryptedDataKey: 'old key' });
  });

  it('lets one of many writers with the same MD5 win, and none over an edit that was just saved', async () => {
    const { publish, save } = await serve({ 'app.yaml': 'a: 0' }, tempDir(), 60_000);
    const replies = await Promise.all([1, 2, 3, 4].map((n) => publish({ content: `a: ${n}`, casMd5: md5Of('a: 0') })));
    expect(replies.filter(({ success }) => success)).toHaveLength(1);
    const casMd5 = md5Of(`a: ${replies.findIndex(({ success }) => success) + 1}`);
    save('app.yaml', 'a: edited');
    expect((await publish({ content: 'a: 5', casMd5 })).message).toMatch(/^Cas publish fail/);
  });

  it('keeps awkward names apart and inside the folder', async () => {
    const outer = tempDir();
    const first = await serve({}, join(outer, 'store'));
    const names = ['..', '.', '.nacos', 'a:b', 'app.yaml', 'App.yaml', 'nul.yaml', 'x.bak', 'x.'];
    const keys = names.flatMap((name) => [{ dataId: name }, { group: name }]);
    for (const [index, key] of keys.entries())
      await first.publish({ ...key, content: `n: ${index}`, additionMap: { type: 'yaml' } });
    const { query, warnings } = await first.restart();
    const contents = await Promise.all(keys.map(async (key) => (await query(key)).content));
    expect(contents).toEqual(keys.map((_, index) => `n: ${index}`));
    expect([fs.readdirSync(outer), warnings]).toEqual([['store'], []]);
  });

  it('refuses what it cannot store, and serves what it had', async () => {
    const { server, path, query } = await serve({ 'app.yaml': 'a: 1' });
    await expect(server.publish(':'.repeat(100), 'a: 2')).rejects.toThrow(/too long for a file name/);
    fs.writeFileSync(path('.nacos'), 'in the way');
    await expect(server.publish('app.yaml', 'a: 2', { type: 'text' })).rejects.toMatchObject({ code: 'SERVER_ERROR' });
    expect([(await query()).content, fs.readFileSync(path('app.yaml'), 'utf8')]).toEqual(['a: 1', 'a: 1']);
  });

  it('keeps persistent instances over a restart, and no others', async () => {
    const first = await serve();
    await register(first.client, 7001, { metadata: { zone: 'east' } }, 'PersistentInstanceRequest');
    await http(first.server, 'POST /v1/ns/instance', { serviceName: 'orders', ip: '127.0.0.1', port: 7002 });
    await first.server.updateInstance('stock', { ip: '127.0.0.1', port: 7001, weight: 3 });
    const second = await first.restart();
    expect(second.server.instances('stock')).toMatchObject([
      { port: 7001, weight: 3, ephemeral: false, metadata: { zone: 'east' } },
    ]);
    expect(second.server.instances('orders')).toEqual([]);
    await http(second.server, 'DELETE /v1/ns/instance', {
      serviceName: 'stock',
      ip: '127.0.0.1',
      port: 7001,
      ephemeral: false,
    });
    expect((await second.restart()).server.instances('stock')).toEqual([]);
  });
});

describe('a folder in format 1', () => {
  const copy = () => {
    const dir = tempDir();
    fs.cpSync('test/fixtures/embedded-folder-1', dir, { recursive: true });
    return dir;
  };

  // Users have such folders. Never regenerate the fixture: add another for a new format.
  it('opens in this release', async () => {
    const { query, server, warnings } = await serve({}, copy());
    expect(await query()).toMatchObject({ content: 'limit: 1\n', contentType: 'yaml' });
    expect(await query({ dataId: 'App.yaml' })).toMatchObject({ content: 'limit: 2\n' });
    expect(await query({ dataId: 'rules', group: 'a:b', tenant: 'dev' })).toMatchObject({
      content: '{}',
      contentType: 'json',
    });
    expect(await query({ dataId: 'cipher-aes-db.yaml' })).toMatchObject({
      content: 'c2VhbGVk',
      encryptedDataKey: 'd3JhcHBlZA==',
    });
    expect(await query({ dataId: 'nul.bak' })).toMatchObject({ content: '\uFEFFexact' });
    expect(server.instances('mysql', { namespace: 'dev', group: 'DB' })).toEqual([
      {
        ip: '127.0.0.1',
        port: 3306,
        weight: 2,
        healthy: true,
        enabled: false,
        ephemeral: false,
        clusterName: 'east',
        metadata: { role: 'primary' },
      },
    ]);
    expect(warnings).toEqual([]);
  });

  it.each([
    [
      'a later format',
      (text: string) => text.replace('"format":1', '"format":2'),
      /a later release wrote it, in format 2/,
    ],
    ['damage', (text: string) => text.slice(0, -9), /it is damaged/],
  ])('does not start on a record with %s, and leaves it alone', async (_, spoil, message) => {
    for (const pattern of [/instances/, /documents/]) {
      const dir = copy();
      const path = join(
        dir,
        filesIn(dir).find((name) => pattern.test(name))!,
      );
      const spoilt = spoil(fs.readFileSync(path, 'utf8'));
      fs.writeFileSync(path, spoilt);
      await expect(EmbeddedNacos.start({ dir })).rejects.toThrow(message);
      expect(fs.readFileSync(path, 'utf8')).toBe(spoilt);
    }
  });
});

const describeOnPosix = process.platform === 'win32' ? describe.skip : describe;

describeOnPosix('an entry that cannot be read', () => {
  it.each<[string, (path: string) => unknown, RegExp]>([
    ['self', (path) => fs.symlinkSync('self', path), /"self" cannot be read: its links form a loop/],
    ['group=A', (path) => fs.symlinkSync('group=A', path), /"group=A" cannot be read: its links form a loop/],
    ['here', (path) => fs.symlinkSync('.', path), /"here" is not served: a folder must be/],
    ['long', (path) => fs.symlinkSync('x'.repeat(300), path), /"long" cannot be read: ENAMETOOLONG/],
    ['gone', (path) => fs.symlinkSync('nothing', path), /"gone" is not served: it is a link to nothing/],
    ['pipe', (path) => execFileSync('mkfifo', [path]), /"pipe" is not served: it is not a regular file/],
  ])('such as %s costs one warning, in a running server and in a new one', async (name, create, warning) => {
    const running = await serve();
    create(running.path(name));
    running.save('app.yaml', 'a: 1');
    await running.settled();
    await running.settled();
    const restarted = await running.restart();
    await restarted.settled();

    expect((await restarted.query()).content).toBe('a: 1');
    for (const { warnings } of [running, restarted]) expect(warnings).toEqual([expect.stringMatching(warning)]);
  });

  it('does not stop a start when it has the name of a temporary file', async () => {
    const dir = tempDir();
    fs.symlinkSync('.0123456789abcdef.tmp', join(dir, '.0123456789abcdef.tmp'));

    expect((await (await serve({ 'app.yaml': 'a: 1' }, dir)).query()).content).toBe('a: 1');
  });

  it('leaves the documents behind it as they were, and a publish replaces it', async () => {
    const dir = tempDir();
    fs.symlinkSync(tempDir(), join(dir, 'group=A'));
    const { path, query, publish, settled } = await serve({ 'app.yaml': 'a: 1', 'group=A/app.yaml': 'a: 2' }, dir);
    for (const name of ['app.yaml', 'group=A']) {
      fs.symlinkSync(name, path('.next'));
      fs.renameSync(path('.next'), path(name));
    }
    await settled();
    await settled();

    expect([(await query()).content, (await query({ group: 'A' })).content]).toEqual(['a: 1', 'a: 2']);
    expect((await publish({ content: 'a: 3' })).resultCode).toBe(200);
    expect(fs.readFileSync(path('app.yaml'), 'utf8')).toBe('a: 3');
  });
});
