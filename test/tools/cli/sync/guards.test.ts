import { describe, expect, test } from '@jest/globals';
import fs from 'node:fs';
import { join } from 'node:path';
import { aesCipher } from '../../../../lib/index.js';
import { startApp, startNacos } from '../../../support/app.js';
import { nacosNest, startCommand } from '../support.js';
import { adminOf, ORDERS, pulled, setUp } from './support.js';

test('two clusters that one folder is pushed to each get every edit, and the output names the target', async () => {
  const { run, save, served } = await pulled({ a: '1' });
  const other = await startNacos();
  for (const text of ['1', '2', '3']) {
    save('a', text);
    await run('push');
    const { code, stderr } = await run('push', `-s ${other.serverAddr}`);
    expect([code, stderr]).toEqual([0, `Server ${other.serverAddr}, namespace public.\n`]);
    expect([await served('a'), await served(`a -s ${other.serverAddr}`)]).toEqual([text, text]);
  }
});

test.each(['namespace=prod', 'namespace=prod/', 'namespace=prod/group=A', 'namespace=prod/group=A/..'])(
  'the inner folder %s is not taken for one of public',
  async (inner) => {
    const { dir, env, save, served } = await setUp({});
    save('namespace=prod/a', '1');
    save('namespace=prod/group=A/a', '1');
    for (const verb of ['push', 'pull', 'diff']) {
      const { code, stderr } = await nacosNest(`config ${verb} ${dir}/${inner}`, { env });
      expect([code, stderr]).toEqual([2, expect.stringContaining('the folder above')]);
    }
    expect(await served('a')).toBeUndefined();
  },
);

test('a flag that names nothing is an error, and a removed namespace a warning', async () => {
  const { nacos, dir, env, run } = await setUp();
  await nacos.publish('a', '1', { namespace: 'dev' });
  await run('pull', '--all-namespaces');
  for (const flags of ['--only order.yaml', '-g SHOP']) expect((await run('push', flags)).code).toBe(5);
  for (const flag of ['--only', '-g', '-n']) {
    expect([flag, (await nacosNest(['config', 'push', dir, flag, ''], { env })).code]).toEqual([flag, 2]);
  }
  fs.rmSync(join(dir, 'namespace=dev'), { recursive: true });
  expect((await run('push', '--all-namespaces --prune')).stderr).toContain('no longer has the namespace dev');
  expect((await nacosNest('config push --help')).stdout).toMatch(/--group.*all groups/);
});

test.each([
  ['n\n', 2, 'theirs', '1'],
  ['y\n', 0, '1', undefined],
])('on a terminal, --force and --prune ask, and get %j', async (stdin, ...expected) => {
  const { nacos, dir, env, served } = await pulled({ a: '1', b: '1' });
  await nacos.publish('a', 'theirs');
  fs.rmSync(join(dir, 'b'));
  const command = startCommand(`config push ${dir} --force --prune`, { env, stdin });
  for (const stream of [command.io.stdin, command.io.stderr]) Object.assign(stream, { isTTY: true });
  const { code, stderr } = await command.done;
  expect(stderr).toMatch(/update .*\/a .*\ndelete .*\/b\n.*\[y\/N\]/);
  expect([code, await served('a'), await served('b')]).toEqual(expected);
});

test('diff and push tell of a gray release, and a prune leaves none behind', async () => {
  const { nacos, dir, env, run, save } = await pulled({ a: '1', b: '1' });
  await nacosNest('config gray start a - --beta-ips 127.0.0.9', { env, stdin: 'beta' });
  const warning = /gray release.*beta/;
  expect((await run('diff')).stderr).toMatch(warning);
  save('a', '2');
  expect(await run('push')).toMatchObject({ code: 0, stderr: expect.stringMatching(warning) });
  fs.rmSync(join(dir, 'a'));
  expect(await run('push', '--prune')).toMatchObject({
    code: 6,
    stdout: expect.stringContaining('gray release'),
    stderr: expect.stringContaining('config gray stop'),
  });
  expect((await run('push', '--prune --force')).code).toBe(0);
  expect(await (await adminOf(nacos)).getGray('a')).toBeUndefined();
});

test('a push that creates a document again tells of the beta that its deletion left', async () => {
  const { nacos, env, run } = await pulled({ a: '1' });
  await nacosNest('config gray start a - --beta-ips 127.0.0.9', { env, stdin: 'beta' });
  const { transport } = await startApp({ serverAddr: nacos.serverAddr });
  await transport.config.remove({ dataId: 'a', group: 'DEFAULT_GROUP', namespace: 'public' });
  expect(await run('push')).toMatchObject({ code: 0, stderr: expect.stringMatching(/gray release.*beta/) });
});

test('config list hides the groups of nacos-nest, unless one is named', async () => {
  const { env, run, save } = await setUp({});
  save('a', '1');
  await run('push');
  const listGroups = async (flags: string) =>
    (await nacosNest(`config list --json ${flags}`, { env })).jsonLines()[0].documents.map(({ group }: any) => group);
  expect(await listGroups('')).toEqual(['DEFAULT_GROUP']);
  expect(await listGroups('-g nacos-nest-pushes')).toEqual(['nacos-nest-pushes']);
});

describe('attributes', () => {
  const key = { dataId: 'rules', group: 'DEFAULT_GROUP', namespace: 'public' };
  const attributes = { desc: '规则', config_tags: 'b,a', appName: '007' };

  test('are readable, can be edited, and survive a promotion, a push and serve', async () => {
    const { nacos, dir, run, save, local } = await setUp({});
    const { transport } = await startApp({ serverAddr: nacos.serverAddr });
    await transport.config.publish(key, { content: 'a: 1', type: 'yaml', attributes });
    await run('pull');
    expect(local('.rules.meta.yaml')).toBe("type: yaml\ndescription: 规则\ntags: [a, b]\nappName: '007'\n");
    await run('promote', '--from public --to prod');
    expect((await run('push', '-n prod --create-namespace')).code).toBe(0);
    for (const server of [nacos, await startNacos({ dir })]) {
      expect(await (await adminOf(server)).documents.read({ ...key, namespace: 'prod' })).toMatchObject({
        type: 'yaml',
        attributes: { ...attributes, config_tags: 'a,b' },
      });
    }

    save('.rules.meta.yaml', "\uFEFFtype: YML\r\ndescription:\r\ntags: c， a\r\nappName: ''\r\n");
    expect((await run('diff')).stdout).toContain('~ (tags): "a,b" -> "a,c"');
    expect((await run('push')).code).toBe(0);
    expect((await (await adminOf(nacos)).documents.read(key))?.attributes).toEqual({ config_tags: 'a,c' });
  });

  test.each([
    ['tags: [a, b, c, d, e, f]', '5 tags'],
    [`tags: [${'x'.repeat(65)}]`, '64 characters'],
    [`description: ${'x'.repeat(129)}`, '128 characters'],
    [`appName: ${'x'.repeat(129)}`, '128 characters'],
  ])('past a limit of Nacos stop a dry run, and a push before its first write (%#)', async (text, limit) => {
    const { run, save, served } = await pulled({ a: '1', b: '1' });
    save('a', '2');
    save('.b.meta.yaml', text);
    for (const flags of ['--dry-run', ''])
      expect(await run('push', flags)).toMatchObject({ code: 2, stderr: expect.stringContaining(limit) });
    expect(await served('a')).toBe('1');
  });

  test('are removed by null, and keep the word in quotes', async () => {
    const { nacos, run, save } = await setUp({});
    save('rules', '1');
    save('.rules.meta.yaml', "description: null\nappName: ~\ntags: ['null', 007]");
    expect((await run('push')).code).toBe(0);
    expect((await (await adminOf(nacos)).documents.read(key))?.attributes).toEqual({ config_tags: '007,null' });
  });

  test('in a file that belongs to no document get a warning', async () => {
    const { run, save } = await pulled({ 'a.yaml': 'a: 1' });
    const strays = ['.a.meta.yaml', '.a.yaml.meta.yml', '.renamed.yaml.meta.yaml'];
    for (const name of [...strays, '.a.yaml.meta.yaml']) save(name, 'description: Limits');
    expect((await run('push')).stderr.match(/[^"]+(?=" belongs to no document)/g)?.toSorted()).toEqual(strays);
  });

  test('that the console changed are not overwritten unseen', async () => {
    const { nacos, run, save } = await setUp({});
    save('rules', 'a: 1');
    save('.rules.meta.yaml', 'description: mine');
    await run('push');
    const { transport } = await startApp({ serverAddr: nacos.serverAddr });
    await transport.config.publish(key, { content: 'a: 1', type: 'text', attributes });
    expect((await run('push')).code).toBe(6);
  });
});

describe('config promote', () => {
  test('shows its own diff, masked, and writes nothing in a dry run', async () => {
    const { run, save, local } = await pulled();
    save('namespace=prod/orders.yaml', 'db:\n  url: secret-two\n  pool: 5\n');
    const diff = '~ prod/DEFAULT_GROUP/orders.yaml\n    ~ db.url: *** -> ***\ndifferent: 1, unchanged: 0\n';
    expect((await run('promote', '--from public --to prod --dry-run')).stdout).toBe(diff);
    expect(local('namespace=prod/orders.yaml')).not.toBe(ORDERS);
    expect((await run('promote', '--from public --to prod')).stdout).toBe(diff);
    expect(local('namespace=prod/orders.yaml')).toBe(ORDERS);
    expect((await run('promote', '--from dve --to prod')).code).toBe(5);
  });

  test('takes along a type that only the extension gives', async () => {
    const { nacos, env, run } = await pulled();
    await nacosNest('config publish orders.yaml - -n prod --create-namespace --type text', { env, stdin: ORDERS });
    await run('pull', '-n prod');
    expect((await run('promote', '--from public --to prod')).stdout).toContain('(type)');
    expect((await run('push', '-n prod')).code).toBe(0);
    const stored = await (await adminOf(nacos)).getDocument('orders.yaml', { namespace: 'prod' });
    expect(stored?.type).toBe('yaml');
  });

  test('takes the data key along, where a bare copy or typed text is refused', async () => {
    const { nacos, run, save, local } = await setUp({});
    const name = 'cipher-aes-db.yaml';
    const start = (namespace: string) =>
      startApp({ serverAddr: nacos.serverAddr, namespace, config: { cipher: aesCipher() } });
    const [dev, prod] = [await start('dev'), await start('prod')];
    await dev.config.publishConfig(name, 'password: dev');
    await prod.config.publishConfig(name, 'password: prod');
    await run('pull', '--all-namespaces');

    const refused = { code: 2, stderr: expect.stringContaining('no data key') };
    for (const text of [local(`namespace=dev/${name}`), 'password: typed']) {
      save(`namespace=prod/${name}`, text);
      expect(await run('push', '-n prod --force')).toMatchObject(refused);
    }
    save('cipher-aes-new', 'password: typed');
    expect(await run('push')).toMatchObject(refused);

    expect((await run('promote', '--from dev --to prod')).code).toBe(0);
    expect((await run('push', '-n prod')).code).toBe(0);
    expect(await (await start('prod')).config.getConfig(name)).toBe('password: dev');
  });
});

test('with no rights on the push log, the notes alone carry one push to the next', async () => {
  const permissions = [{ namespace: 'public', group: 'A', access: 'rw' }];
  const auth = { username: 'root', password: 'pw', users: [{ username: 'ci', password: 'pw', permissions }] };
  const { nacos, run, save } = await setUp({}, { auth });
  const push = () => run('push', '-g A', { NACOS_USERNAME: 'ci', NACOS_PASSWORD: 'pw' });
  for (const text of ['1', '2', '1']) {
    save('group=A/a', text);
    expect(await push()).toMatchObject({ code: 0, stderr: expect.stringContaining('no rights') });
  }
  await nacos.publish('a', 'theirs', { group: 'A' });
  expect((await push()).code).toBe(6);
});
