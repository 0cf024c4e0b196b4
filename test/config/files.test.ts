import { describe, expect, test } from '@jest/globals';
import { Test } from '@nestjs/testing';
import { appendFileSync, mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { z } from 'zod';
import { ConfigManager, type NacosModuleOptions } from '../../lib/index.js';
import { NacosTestingModule } from '../../tools/testing/index.js';
import { closeAfterTest, startApp } from '../support/app.js';
import { tempDir } from '../support/cleanup.js';
import { deadAddress } from '../support/fault-proxy.js';
import { collect, eventually } from '../support/wait.js';
import { boot, failureOf } from './support.js';

/** Writes the files into a new folder, and gives a function that makes paths in it. */
function folderWith(files: Record<string, string | Buffer>) {
  const folder = tempDir();
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  return (name: string) => join(folder, name);
}

const startWith = (config: NacosModuleOptions['config'], more?: NacosModuleOptions) =>
  startApp({ enabled: false, config, ...more });

const SAMPLES = {
  'a.yaml': 'db:\n  host: 主机\n  port: 5432\n',
  'a.YML': 'db.host: 主机\ndb.port: 5432\n',
  'a.properties': 'db.host=主机\ndb.port=5432\n',
  'a.json': '{\n"db": {"host": "主机", "port": 5432}\n}\n',
  'a.xml': '<?xml version="1.0"?>\n<db>\n<host>主机</host>\n<port>5432</port>\n</db>\n',
  '.env': 'db.host=主机\ndb.port=5432\n',
  'cipher-a.yaml': 'db: {host: 主机, port: 5432}',
};

test.each(Object.entries(SAMPLES))('%s is read, also as Windows saves it', async (name, text) => {
  for (const content of [text, `\ufeff\r\n${text.replaceAll('\n', '\r\n')}\r\n`.replace('\r\n<?xml', '<?xml')]) {
    const path = folderWith({ [name]: content })(name);
    const { config } = await startWith({ files: [path] });

    expect([config.get('db.host'), config.getNumber('db.port')]).toEqual(['主机', 5432]);
    expect(config.explain('db.host')).toEqual({ layer: path, source: 'file', hides: [] });
  }
});

test.each([
  ['UTF-16', Buffer.from('\ufeffa=1', 'utf16le'), /a\.properties.*not UTF-8.*save it as UTF-8/],
  ['UTF-16 with no BOM', Buffer.from('a=1', 'utf16le'), /not UTF-8/],
  ['GBK', Buffer.from([0x61, 0x3d, 0xd4, 0xe7]), /not UTF-8/],
  ['a bad escape', 'b=1\na=\\u12', /a\.properties.*line 2/],
])('a file with %s fails the start, and the error names the cause', async (_, content, message) => {
  const path = folderWith({ 'a.properties': content });

  await expect(startWith({ files: [path('a.properties')] })).rejects.toThrow(message);
});

test('a missing file, a folder and an unknown extension fail the start, without a wait for Nacos', async () => {
  const path = folderWith({});
  mkdirSync(path('folder.yaml'));
  const online = { enabled: true, appName: 'orders', serverAddr: await deadAddress(), startupTimeoutMs: 600_000 };

  expect(await failureOf(startWith({ files: [path('a.yaml')] }, online))).toMatchObject({
    code: 'DOCUMENT_NOT_FOUND',
    message: expect.stringContaining(`${path('a.yaml')} does not exist`),
  });
  await expect(startWith({ files: [path('folder.yaml')] })).rejects.toThrow(/folder\.yaml.*not a file/);
  await expect(startWith({ files: ['a.toml'] })).rejects.toThrow(/config\.files\[0\] must end in \.yaml/);
});

test('each file brings its variants for the profiles, and parts for other profiles are skipped', async () => {
  const names = ['application.yaml', 'application-dev.yaml', 'application-eu.yaml', '.env', '.env.eu'];
  const path = folderWith({
    ...Object.fromEntries(names.map((name) => [name, name.startsWith('.env') ? 'a=1' : 'a: 1'])),
    'application.yaml': 'a: 1\n---\nspring.config.activate.on-profile: prod\nb: 1',
    'application-prod.yaml': 'c: 1',
  });
  const { config } = await startWith({ files: [path('application.yaml'), path('.env')] }, { profiles: 'dev,eu' });
  const { layer, hides } = config.explain('a')!;

  expect([layer, ...hides.map((origin) => origin.layer)].reverse()).toEqual(names.map(path));
  expect([config.get('b'), config.get('c')]).toEqual([undefined, undefined]);
});

test('files lie between the defaults and Nacos, or with override above Nacos', async () => {
  const path = folderWith({ 'base.yaml': '{a: base, b: base, c: base}', 'mine.yaml': '{c: mine, d: mine}' });
  const files = [{ path: path('mine.yaml'), override: true }, path('base.yaml')];
  const { config, edit, status } = await boot(
    { 'orders.yaml': '{b: nacos, c: nacos}' },
    { config: { files, defaults: { a: 'default' }, overrides: { d: 'fixed' } } },
  );
  expect(config.get('')).toEqual({ a: 'base', b: 'nacos', c: 'mine', d: 'fixed' });
  await edit('{b: edited, c: edited}');

  expect(config.get('')).toEqual({ a: 'base', b: 'edited', c: 'mine', d: 'fixed' });
  expect(status.report()).toMatchObject({
    state: 'up',
    documents: [{ source: 'file' }, { dataId: 'orders' }, { dataId: 'orders.yaml' }, { dataId: path('mine.yaml') }],
  });
});

describe('a save is a live edit', () => {
  test('in place, and by an editor that first moves the file away', async () => {
    const path = folderWith({ 'a.yaml': 'n: 1' });
    const { config, log } = await startWith({ files: [path('a.yaml')] });
    const seen = collect(config.watch('n'));
    writeFileSync(path('a.yaml'), '');
    await delay(250);
    appendFileSync(path('a.yaml'), 'n: 2');
    await eventually(() => config.get('n') === 2);
    renameSync(path('a.yaml'), path('a.yaml~'));
    await delay(250);
    writeFileSync(path('a.yaml'), 'n: 3');
    await eventually(() => config.get('n') === 3);

    expect([seen.values, log.lines('error')]).toEqual([[1, 2, 3], []]);
  });

  test('when Kubernetes swaps the link to the folder', async () => {
    const path = folderWith({});
    const mount = (n: number) => {
      mkdirSync(path(`..${n}`));
      writeFileSync(path(`..${n}/a.yaml`), `n: ${n}`);
      symlinkSync(`..${n}`, path('..data_tmp'));
      renameSync(path('..data_tmp'), path('..data'));
      rmSync(path(`..${n - 1}`), { recursive: true, force: true });
    };
    mount(1);
    symlinkSync('..data/a.yaml', path('a.yaml'));
    const { config } = await startWith({ files: [path('a.yaml')] });
    const seen = collect(config.watch('n'));
    for (const n of [2, 3]) {
      mount(n);
      await eventually(() => config.get('n') === n);
    }

    expect(seen.values).toEqual([1, 2, 3]);
  });

  test('that passes the same checks, and a bad one shows in the status', async () => {
    const path = folderWith({ 'a.yaml': 'n: 1' });
    const { config, status } = await startWith({ files: [path('a.yaml')], schema: z.object({ n: z.number() }) });
    const problemAfter = (content: string | Buffer, reason: RegExp) => {
      writeFileSync(path('a.yaml'), content);
      return eventually(() =>
        expect(
          status
            .summary()
            .problems.map((problem) => problem.reason)
            .join(),
        ).toMatch(reason),
      );
    };
    await problemAfter('n: many', /Rejected an edit of the file .*a\.yaml.*expected number/);
    await problemAfter(Buffer.from('n: 2', 'utf16le'), /not UTF-8/);
    expect(config.get('n')).toBe(1);

    await problemAfter('n: 3', /^$/);
    expect(config.get('n')).toBe(3);
  });

  test('an optional file may come and go, and the values of another outlive it', async () => {
    const path = folderWith({ 'a.yaml': 'a: 1' });
    const { config, status } = await startWith({ files: [path('a.yaml'), { path: path('b.json'), optional: true }] });
    writeFileSync(path('b.json'), '{"b": 1}');
    await eventually(() => config.get('b') === 1);
    for (const name of ['a.yaml', 'b.json']) rmSync(path(name));

    await eventually(() => expect([config.get(''), status.summary().rejectedEdits]).toEqual([{ a: 1 }, 1]));
  });
});

test("the testing module reads the files, below the test's values", async () => {
  const files = [{ path: folderWith({ 'a.yaml': '{a: 1, b: 1}' })('a.yaml'), override: true }];
  const testing = NacosTestingModule.forRoot({ options: { enabled: false, config: { files } }, config: { b: 2 } });
  const app = closeAfterTest(await Test.createTestingModule({ imports: [testing] }).compile());
  await NacosTestingModule.fakeOf(app).setConfig({ c: 3 });

  expect(app.get(ConfigManager).get('')).toEqual({ a: 1, b: 2, c: 3 });
});
