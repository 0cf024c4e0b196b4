import { describe, expect, test } from '@jest/globals';
import { strToU8, zipSync } from 'fflate';
import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { startApp, startNacos } from '../../../support/app.js';
import { tempDir } from '../../../support/cleanup.js';
import { nacosNest, startCommand } from '../support.js';
import { adminOf, ORDERS, pulled, setUp } from './support.js';
import { NacosAdmin } from '../../../../lib/index.js';

function zipOf(entries: Record<string, string>) {
  const path = join(tempDir(), 'export.zip');
  fs.writeFileSync(
    path,
    zipSync(Object.fromEntries(Object.entries(entries).map(([name, text]) => [name, strToU8(text)]))),
  );
  return path;
}

describe('config pull', () => {
  test('writes a folder that serve reads, and that a push copies to another server, with every attribute', async () => {
    const { nacos, dir, run } = await setUp({});
    const { transport } = await startApp({ serverAddr: nacos.serverAddr });
    const documents = [
      { dataId: 'rules', group: 'a:b', namespace: 'dev', content: '\uFEFFa: 1\r\n', type: 'yaml', description: '规则' },
      { dataId: 'cipher-aes-db', group: '..', namespace: 'public', content: 'ff', type: 'text', encryptedDataKey: 'k' },
      { dataId: '..', group: 'DEFAULT_GROUP', namespace: 'public', content: 'up', type: 'text' },
      { dataId: 'App.yaml', group: 'DEFAULT_GROUP', namespace: 'public', content: 'a: 1', type: 'text' },
      { dataId: 'app.yaml', group: 'DEFAULT_GROUP', namespace: 'public', content: 'a: 2', type: 'yaml' },
    ];
    for (const one of documents) await transport.config.publish(one, { ...one, attributes: { desc: one.description } });
    expect((await run('pull', '--all-namespaces')).stdout).toContain('created: 5, unchanged: 0');
    expect(fs.readdirSync(dirname(dir))).toEqual(['config']);

    const other = await startNacos();
    expect((await run('push', `--all-namespaces -s ${other.serverAddr}`)).stderr).toMatch(/"dev".*--create-namespace/);
    expect((await run('push', `--all-namespaces --create-namespace -s ${other.serverAddr}`)).code).toBe(0);
    for (const server of [other, await startNacos({ dir })]) {
      const admin = await adminOf(server);
      for (const one of documents) expect(await admin.getDocument(one.dataId, one)).toMatchObject(one);
    }
  });

  test('takes an edit from the server, and overwrites no local change unasked', async () => {
    const { nacos, dir, run, save, local } = await pulled({ a: '1', b: '1', c: '1', d: '1' });
    await nacos.publish('a', '2');
    await nacos.remove('c');
    save('b', 'mine');
    save('new', 'mine');
    fs.rmSync(join(dir, 'd'));
    expect((await run('pull')).stdout).toContain('updated: 1, kept: 4');
    expect([local('a'), local('b'), local('c'), fs.existsSync(join(dir, 'd'))]).toEqual(['2', 'mine', '1', false]);
    await run('pull', '--prune');
    expect(fs.readdirSync(dir).toSorted()).toEqual(['.nacos', 'a', 'b', 'new']);

    await nacos.publish('a', '3');
    await nacos.publish('b', 'theirs');
    expect(await run('pull')).toMatchObject({
      code: 6,
      stdout: expect.stringMatching(/conflict +public\/DEFAULT_GROUP\/b/),
    });
    expect([local('a'), local('b')]).toEqual(['2', 'mine']);
    await run('pull', '--force --only b');
    expect([local('a'), local('b')]).toEqual(['2', 'theirs']);
  });

  test('keeps a file that it has never seen, and writes nothing in a dry run', async () => {
    const { dir, run, save } = await setUp();
    expect((await run('pull', '--dry-run')).stdout).toContain('would create: 1');
    expect(fs.existsSync(dir)).toBe(false);
    save('orders.yaml', 'mine: 1');
    expect((await run('pull')).code).toBe(6);
  });

  test("leaves out the groups that hold programs' state unless they are named, and ours always", async () => {
    const { nacos, dir, run } = await pulled();
    const groups =
      'mcp-tools mcp-resources agent agent-version nacos-ai-prompt skill_a agentspec_a nacos_internal dubbo mapping NACOS_NEST_LEASES nacos-nest-pushes';
    for (const group of groups.split(' ')) await nacos.publish('state.json', '{}', { group });
    expect((await run('pull')).stdout).toBe('unchanged: 1\n');
    expect((await run('pull', '-g dubbo')).stdout).toContain('created: 1');
    fs.rmSync(join(dir, 'group=dubbo/state.json'));
    expect((await run('push', '--prune --force')).stdout).toBe('unchanged: 1\n');
    expect((await run('pull', '-g nacos-nest-pushes')).code).toBe(2);
  });

  test('keeps the scope of its first pull', async () => {
    const { nacos, run, save, served } = await setUp({ 'orders.yaml': ORDERS, 'stock.yaml': 'a: 1' });
    await run('pull', '--only orders*');
    await nacos.publish('orders-prod.yaml', 'a: 1');
    expect((await run('pull')).stdout).toMatch(/orders-prod.yaml\ncreated: 1, unchanged: 1/);
    save('common.yaml', 'a: 1');
    expect([(await run('push')).code, await served('common.yaml'), (await run('diff')).code]).toEqual([0, 'a: 1', 0]);
  });

  test.each(['\0a', '\0', '\0long enough', '\uFEFFa\r\n'])('reads the text %j that it wrote', async (text) => {
    const { run } = await pulled({ a: text });
    const other = await startNacos();
    expect([(await run('diff')).code, (await run('push', `-s ${other.serverAddr}`)).code]).toEqual([0, 0]);
    expect((await (await adminOf(other)).getDocument('a'))?.content).toBe(text);
  });

  test('reads an export with a binary description, and one with no metadata inside a folder', async () => {
    const { run, local } = await setUp({});
    const metadata =
      'metadata:\n- appName: shop\n  dataId: a\n  desc: !!binary |-\n    YQFi\n  group: G\n  type: text\n';
    expect((await run('pull', `--zip ${zipOf({ 'G/a': '1', '.metadata.yml': metadata })}`)).code).toBe(0);
    expect(local('group=G/.a.meta.yaml')).toBe('type: text\ndescription: "a\\x01b"\nappName: shop\n');
    expect((await run('pull', `--zip ${zipOf({ 'export/G/b': '2', 'export/H/c': '3' })}`)).code).toBe(0);
    expect(local('group=H/c')).toBe('3');
  });

  test("reads the console's export, which a push then compares with the server", async () => {
    const { nacos, run, save, served } = await setUp({});
    const zip = zipOf({
      'export/DEFAULT_GROUP/007': 'a: 1',
      'export\\SHOP\\b.json': '{}',
      'export/SHOP/cipher-aes-db': 'ff',
      '__MACOSX/export/._x': 'x',
      'export/.metadata.yml': 'metadata:\n- dataId: 007\n  desc: 规则\n  group: DEFAULT_GROUP\n  type: yaml\n',
    });
    const { stdout, stderr } = await run('pull', `--zip ${zip} -s 127.0.0.1:1`);
    expect([stdout, stderr]).toEqual([expect.stringContaining('created: 2'), expect.stringContaining('no data keys')]);
    await nacos.publish('b.json', '{}', { group: 'SHOP' });
    save('group=SHOP/b.json', '{"b":1}');
    expect((await run('push')).stdout).toContain('created: 1, updated: 1');
    expect(await (await adminOf(nacos)).getDocument('007')).toMatchObject({ type: 'yaml', description: '规则' });
    expect(await served('b.json -g SHOP')).toBe('{"b":1}');
  });

  test.each(['../evil', '../../evil', '/tmp/evil', 'G/../../evil', 'G/..', '..\\evil', 'evil', 'G/a\nb'])(
    'refuses a zip with the entry %j, and writes nothing',
    async (name) => {
      const dir = tempDir();
      const { code, stderr } = await nacosNest(`config pull ${dir}/in --zip ${zipOf({ 'G/ok': 'x', [name]: 'x' })}`);
      expect([code, stderr, fs.readdirSync(dir)]).toEqual([2, expect.stringContaining('GROUP/DATA_ID'), []]);
    },
  );

  test('refuses a zip with an oversized entry, and a file that is no zip', async () => {
    const pull = (zip: string) => nacosNest(`config pull ${tempDir()} --zip ${zip}`);
    const bytes = Buffer.from(zipSync({ 'G/a': strToU8('x') }, { level: 0 }));
    bytes.writeUInt32LE(11 * 2 ** 20, bytes.indexOf('PK\x01\x02', 0, 'latin1') + 24);
    const path = join(tempDir(), 'bomb.zip');
    fs.writeFileSync(path, bytes);
    expect(await pull(path)).toMatchObject({ code: 2, stderr: expect.stringContaining('10 MiB') });
    expect(await pull('package.json')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('Cannot read the zip'),
    });
  });
});

describe('config diff', () => {
  test('shows keys, or lines where there are none, and values only on request', async () => {
    const { run, save } = await pulled({ 'orders.yaml': ORDERS, notes: 'one\nsecret-two\nthree', 'c.yaml': 'a: 1' });
    save('orders.yaml', 'db.url: secret-three\ncache: secret-four\n');
    save('notes', 'one\nsecret-five\nthree');
    save('c.yaml', '# secret-six\na: 1');
    for (const flags of ['', '--json']) {
      const { code, stdout, stderr } = await run('diff', flags);
      expect([code, stdout + stderr]).toEqual([7, expect.not.stringContaining('secret')]);
    }
    expect((await run('diff', '--values')).stdout.split('\n')).toEqual([
      '~ public/DEFAULT_GROUP/c.yaml  (changed in the folder)',
      '    + line 1: "# secret-six"',
      '~ public/DEFAULT_GROUP/notes  (changed in the folder)',
      '    - line 2: "secret-two"',
      '    + line 2: "secret-five"',
      '~ public/DEFAULT_GROUP/orders.yaml  (changed in the folder)',
      '    ~ db.url: "secret-one" -> "secret-three"',
      '    + cache: "secret-four"',
      '    - db.pool: "5"',
      'different: 3, unchanged: 0',
      '',
    ]);
  });

  test.each([
    ['a.properties', 'key=-----BEGIN KEY-----\nMIIEvSECRET\nab+SECRET/c==\nSECRET=\n-----END KEY-----\n'],
    ['a.properties', 'phrase=\nSECRET horse battery\n'],
    ['a.yaml', 'db: {password:SECRET}\n'],
    ['a.yaml', 'db: {user: a, SECRET}\n'],
    ['a.yaml', 'tokens:\n  SECRET4f9a8b7c6d5e: alice\n'],
  ])('masks a value that %s parses as a key, in %j', async (name, text) => {
    const { run, save } = await pulled();
    save(name, text);
    for (const [verb, flags] of [
      ['diff', ''],
      ['diff', '--json'],
      ['push', '--dry-run'],
    ]) {
      const { stdout, stderr } = await run(verb!, flags);
      expect([stdout.includes('***'), (stdout + stderr).includes('SECRET')]).toEqual([true, false]);
    }
    expect((await run('diff', '--values')).stdout).toContain('SECRET');
  });

  test('lists a change of quotes, or of an empty list, beside another change', async () => {
    const { run, save } = await pulled({ 'a.yaml': 'v: "1.10"\nn: "5"\nname: "a"\nb: 1\n' });
    save('a.yaml', 'v: 1.10\nn: 5\nname: a\nb: 2\nlist: []\n');
    const [{ documents }] = (await run('diff', '--values --json')).jsonLines();
    expect(documents[0].differences.map(({ name }: any) => name)).toEqual(['v', 'n', 'b', 'list']);
  });

  test('takes a byte order mark or CRLF, on either side, for no difference', async () => {
    const { nacos, run, save, local } = await pulled({
      'a.yaml': ORDERS,
      'b.yaml': `\uFEFF${ORDERS.replaceAll('\n', '\r\n')}`,
    });
    save('a.yaml', `\uFEFF${ORDERS.replaceAll('\n', '\r\n')}`);
    save('b.yaml', ORDERS);
    save('.b.yaml.meta.yaml', local('.b.yaml.meta.yaml').replaceAll('\n', '\r\n'));
    expect(await run('diff')).toMatchObject({ code: 0, stdout: 'different: 0, unchanged: 2\n' });
    await run('push');
    expect(await (await adminOf(nacos)).history('a.yaml')).toHaveLength(1);
  });
});

describe('config push', () => {
  test('checks every document before it writes any, and quotes no value', async () => {
    const { run, save, served } = await pulled();
    save('a.yaml', 'a: 1');
    save('y.json', '{"a": secret}');
    save('z.yaml', 'a: [secret');
    const { code, stderr } = await run('push');
    expect([code, await served('a.yaml')]).toEqual([2, undefined]);
    expect(stderr).toMatch(/y\.json.*\n.*z\.yaml.*\n.*Nothing was published/);
    expect(stderr).not.toContain('secret');
    expect((await run('diff')).stderr).toMatch(/warning: y\.json/);
    expect((await run('push', '--no-syntax-check --dry-run')).stdout).toContain('would create: 3');
    expect(await served('a.yaml')).toBeUndefined();
  });

  test.each([
    ['prod/a.yaml', 'a: 1', 'namespace=ID'],
    ['orders copy.yaml', 'a: 1', 'its name'],
    ['orders.yaml', ' \n', 'blank'],
    ['orders.yaml', Buffer.from('\uFEFFa: 1', 'utf16le'), 'not UTF-8'],
    ['orders.yaml', Buffer.from('a: 1', 'utf16le'), 'not UTF-8'],
    ['.nacos/synced.json', '<<<<<<< HEAD', 'damaged'],
    ['.nacos/scope.json', '{"groups":"A"}', 'such as'],
    ['.orders.yaml.meta.yaml', 'desc: a', '"desc"'],
    ['.orders.yaml.meta.yaml', 'type: word', 'must have a type of'],
    ['.orders.yaml.meta.yaml', 'tags: [a', 'not valid YAML'],
  ])('stops at %s with %j', async (path, content, cause) => {
    const { run, save, served } = await pulled();
    save(path, content);
    expect(await run('push', '--prune --force')).toMatchObject({ code: 2, stderr: expect.stringContaining(cause) });
    expect(await served('orders.yaml')).toBe(ORDERS);
  });

  test("checks the app's merged config for each profile, as it would be after the push", async () => {
    const { nacos, run, save, served } = await pulled({ 'orders.yaml': 'pool: 5', 'orders-prod.yaml': 'url: a' });
    const flags = '--schema test/fixtures/orders-schema.mjs -a orders -p dev,prod';
    save('orders.yaml', 'pool: 6');
    const { code, stderr } = await run('push', flags);
    expect([code, stderr]).toEqual([2, expect.stringMatching(/profile dev.*url/)]);
    expect([stderr.includes('profile prod'), await served('orders.yaml')]).toEqual([false, 'pool: 5']);

    await nacos.publish('common.yaml', 'url: b', { group: 'SHARED' });
    expect((await run('push', `${flags} -g DEFAULT_GROUP -i SHARED/common.yaml`)).code).toBe(0);
    save('orders-prod.yaml', 'pool: many');
    expect((await run('push', `${flags} -i SHARED/common.yaml`)).stderr).toMatch(/profile prod.*pool/);
    expect((await run('push', '--schema test/fixtures/none.mjs -a orders')).code).toBe(2);
  });

  test("stops at the server's edit unless it is forced, and prunes only what the folder had", async () => {
    const { nacos, dir, run, save, served } = await pulled({ a: '1', b: '1', c: '1', d: '1' });
    const all = () => Promise.all(['a', 'b', 'c', 'd'].map(served));
    await nacos.publish('a', 'theirs');
    await nacos.remove('d');
    save('b', '2');
    fs.rmSync(join(dir, 'c'));
    expect([(await run('push')).code, await all()]).toEqual([6, ['theirs', '1', '1', undefined]]);
    expect([(await run('push', '--force')).code, await all()]).toEqual([0, ['1', '2', '1', '1']]);

    await nacos.publish('theirs', '1');
    await nacos.publish('c', 'theirs');
    expect([(await run('push', '--prune')).code, await served('c')]).toEqual([6, 'theirs']);
    expect((await run('push', '--prune --force')).stdout).toContain('deleted: 1');
    expect([await served('c'), await served('theirs')]).toEqual([undefined, '1']);
  });

  test('does not empty a namespace that the folder has nothing of', async () => {
    const { dir, run, save, served } = await setUp();
    expect((await run('push', '--prune --force')).stderr).toContain('no folder');
    fs.mkdirSync(dir);
    expect((await run('push', '--prune --force')).stderr).toContain('no documents');
    save('namespace=dev/a', '1');
    expect((await run('push', '--prune --force')).stderr).toMatch(/It has dev.*--namespace/);
    expect(await served('orders.yaml')).toBe(ORDERS);
  });

  test("keeps the server's type and description for a plain file, and its data key from a text without one", async () => {
    const { nacos, run, save } = await setUp({});
    const { transport, app } = await startApp({ serverAddr: nacos.serverAddr });
    const key = { dataId: 'rules', group: 'DEFAULT_GROUP', namespace: 'public' };
    await transport.config.publish(key, { content: 'a: 1', type: 'yaml', attributes: { desc: 'kept' } });
    save('rules', 'a: 2');
    await run('push', '--force');
    expect(await app.get(NacosAdmin).getDocument('rules')).toMatchObject({
      content: 'a: 2',
      type: 'yaml',
      description: 'kept',
    });
    await transport.config.publish(
      { ...key, dataId: 'cipher-aes-a' },
      { content: 'ff', type: 'text', encryptedDataKey: 'k' },
    );
    save('cipher-aes-a', 'password: plain');
    expect(await run('push', '--force')).toMatchObject({ code: 2, stderr: expect.stringContaining('no data key') });
  });

  test('after a failure midway, says what was written and which permission is missing, and can go on', async () => {
    const permissions = [
      { namespace: 'public', access: 'r' },
      { namespace: 'public', group: 'A', access: 'rw' },
    ];
    const auth = { username: 'root', password: 'pw', users: [{ username: 'ci', password: 'pw', permissions }] };
    const { nacos, run, save } = await setUp({}, { auth });
    save('group=A/a', '1');
    for (let n = 10; n < 30; n++) save(`group=B/b${n}`, '1');
    const { code, jsonLines } = await run('push', '--json', { NACOS_USERNAME: 'ci', NACOS_PASSWORD: 'pw' });
    const [{ documents }, { error }] = jsonLines();
    expect([code, error.message]).toEqual([4, expect.stringContaining('write permission on the group B')]);
    expect(documents.filter(({ outcome }: any) => outcome === 'done')).toMatchObject([{ dataId: 'a' }]);
    expect([documents[1].outcome, documents.at(-1).outcome]).toEqual(['failed', 'not-tried']);
    const again = await run('push', `-s ${nacos.serverAddr}`, { NACOS_USERNAME: 'root', NACOS_PASSWORD: 'pw' });
    expect(again.stdout).toContain('created: 20, unchanged: 1');
  });
});

test('progress goes to a terminal only, and is cleared', async () => {
  const { dir, env, run } = await setUp();
  const command = startCommand(`config pull ${dir}`, { env });
  Object.assign(command.io.stderr, { isTTY: true });
  const { stderr } = await command.done;
  expect([stderr.includes('Reading the server: 1 of 1'), stderr.endsWith('\r\u001b[K')]).toEqual([true, true]);
  expect((await run('pull')).stderr).toBe(`Server ${env.NACOS_SERVER_ADDR}, namespace public.\n`);
});

// Users have such folders in Git. Never regenerate the fixture: add another for a new format.
test('a pulled folder in format 1 opens in this release', async () => {
  const { nacos, dir, run, save, local } = await setUp({});
  fs.cpSync('test/fixtures/pulled-folder-1', dir, { recursive: true });
  const { transport, app } = await startApp({ serverAddr: nacos.serverAddr });
  const key = { dataId: 'rules', group: 'DEFAULT_GROUP', namespace: 'public' };
  await transport.config.publish(key, { content: 'limit: 1\n', type: 'yaml', attributes: { desc: '规则' } });
  save('rules', 'limit: 2\n');
  expect((await run('push')).stdout).toContain('updated: 1');
  const expected = { content: 'limit: 2\n', type: 'yaml', description: '规则' };
  expect(await app.get(NacosAdmin).getDocument('rules')).toMatchObject(expected);
  const readServed = async () => (await adminOf(await startNacos({ dir }))).getDocument('rules');
  expect(await readServed()).toMatchObject(expected);

  expect((await run('pull')).code).toBe(0);
  expect(local('.rules.meta.yaml')).toBe("type: yaml\ndescription: 规则\ntags: []\nappName: ''\n");
  expect(fs.existsSync(join(dir, '.nacos/synced.json'))).toBe(false);
  expect(await readServed()).toMatchObject(expected);
});
