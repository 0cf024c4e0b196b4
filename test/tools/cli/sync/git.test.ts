import { expect, test } from '@jest/globals';
import fs from 'node:fs';
import { join } from 'node:path';
import { nacosNest } from '../support.js';
import { adminOf, createClone, cutPush, setUp } from './support.js';

async function setUpRepository(documents: Record<string, string> = { a: 'good', b: 'good' }, options = {}) {
  const tools = await setUp(documents, options);
  const main = createClone(tools.env);
  await main.run('pull');
  main.commit();
  const clone = (...flags: string[]) => createClone(tools.env, main.root, flags);
  /** A fresh clone, which is thrown away. */
  const ci = async () => (await clone().run('push', '--prune')).code;
  const edit = (name: string, text: string) => (main.save(name, text), main.commit());
  return { ...tools, main, clone, ci, edit };
}

test.each(['before', 'after'])('a revert is published, with the push %s the commit', async (order) => {
  const { main, served } = await setUpRepository();
  main.save('a', 'bad');
  main.save('.a.meta.yaml', 'description: bad');
  if (order === 'after') main.commit();
  expect((await main.run('push')).code).toBe(0);
  if (order === 'before') main.commit();
  main.git('revert', '--no-edit', 'HEAD');
  expect([(await main.run('push')).code, await served('a'), main.git('status', '--short')]).toEqual([0, 'good', '']);
  expect((await main.run('pull')).stdout).toBe('unchanged: 2\n');
});

test("a branch's text is a conflict for main until the branch is merged, also by a squash", async () => {
  const { main, edit, ci, served } = await setUpRepository();
  main.git('switch', '-c', 'feature');
  edit('a', 'feature');
  await main.run('push');
  main.git('switch', 'main');
  expect([await ci(), await served('a')]).toEqual([6, 'feature']);
  main.git('merge', '--squash', 'feature');
  main.commit();
  edit('a', 'next');
  expect([await ci(), await served('a')]).toEqual([0, 'next']);
});

test('a stale clone undoes neither a push nor a revert', async () => {
  const { main, clone, edit, ci, served } = await setUpRepository();
  const beforeEdit = clone();
  edit('a', 'bad');
  await ci();
  const beforeRevert = clone();
  expect((await beforeEdit.run('push')).code).toBe(6);
  main.git('revert', '--no-edit', 'HEAD');
  await ci();
  expect([(await beforeRevert.run('push')).code, await served('a')]).toEqual([6, 'good']);
});

test('no push undoes a rollback, and a pull brings it', async () => {
  const { main, clone, env, edit, ci, served } = await setUpRepository();
  const stale = clone();
  edit('a', 'bad');
  await ci();
  await nacosNest('config rollback a', { env });
  await stale.run('push');
  expect([await ci(), await served('a')]).toEqual([6, 'good']);
  expect([(await main.run('pull')).code, main.read('a')]).toEqual([0, 'good']);
  edit('a', 'mended');
  expect([await ci(), await served('a')]).toEqual([0, 'mended']);
});

test('the revert of a push that was cut restores every document', async () => {
  const names = Array.from({ length: 40 }, (_, n) => `d${n}`);
  const { nacos, main, env, ci } = await setUpRepository(Object.fromEntries(names.map((name) => [name, 'good'])));
  const admin = await adminOf(nacos);
  for (const name of names) main.save(name, 'bad');
  main.commit();
  await cutPush(main.dir, env, 5);
  const texts = async () =>
    new Set(await Promise.all(names.map(async (one) => (await admin.getDocument(one))?.content)));
  expect(await texts()).toEqual(new Set(['good', 'bad']));
  main.git('revert', '--no-edit', 'HEAD');
  expect([await ci(), await texts()]).toEqual([0, new Set(['good'])]);
});

test('a hotfix that is pulled, edited and merged is published, and so is the next merge', async () => {
  const { nacos, main, edit, ci, served } = await setUpRepository();
  await nacos.publish('a', 'hotfix');
  await main.run('pull');
  for (const text of ['hotfix, edited', 'later']) {
    edit('a', text);
    expect([await ci(), await served('a')]).toEqual([0, text]);
  }
});

test('pushes of different documents, and pulls of the same edit, merge with no conflict', async () => {
  const { nacos, main, clone, ci } = await setUpRepository({ a: '1', b: '1', c: '1' });
  const other = clone();
  for (const [one, name] of [
    [main, 'a'],
    [other, 'b'],
  ] as const) {
    await nacos.publish('c', 'between');
    await nacos.publish('c', 'console');
    await one.run('pull', '--only c');
    one.save(name, '2');
    expect((await one.run('push', `--only ${name}`)).code).toBe(0);
    one.commit();
  }
  main.git('pull', '--no-rebase', '--no-edit', other.root, 'main');
  expect([await ci(), (await main.run('diff')).code]).toEqual([0, 0]);
});

test("a prune spares ignored files and another repository's documents", async () => {
  const { nacos, main, env, ci, served } = await setUpRepository({ a: '1', b: '1', untracked: '1', moved: '1' });
  fs.writeFileSync(join(main.root, '.gitignore'), 'secret\nuntracked\n');
  await nacos.publish('secret', '1');
  await main.run('pull');
  main.git('rm', '--cached', 'config/untracked');
  for (const name of ['b', 'moved']) main.remove(name);
  main.commit();
  const second = createClone(env);
  for (const name of ['theirs', 'moved']) second.save(name, '1');
  second.commit();
  await second.run('push');
  expect(await ci()).toBe(0);
  const left = await Promise.all(['b', 'secret', 'untracked', 'theirs', 'moved'].map(served));
  expect(left).toEqual([undefined, '1', '1', '1', '1']);

  await nacosNest('config rollback b', { env });
  expect([await ci(), await served('b')]).toEqual([6, '1']);
});

test('a shallow clone says what it lacks', async () => {
  const { clone, edit, ci } = await setUpRepository();
  edit('a', 'two');
  await ci();
  edit('a', 'three');
  const shallow = clone('--depth', '1');
  expect(await shallow.run('push')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('git fetch --unshallow'),
  });
  shallow.git('fetch', '--unshallow');
  expect((await shallow.run('push')).code).toBe(0);
});

test('files with a byte order mark and mixed line ends are found in the history', async () => {
  const { edit, ci, served } = await setUpRepository();
  for (const text of ['one', 'two']) {
    edit('a', `\uFEFF${text}\r\nb\n`);
    expect([await ci(), await served('a')]).toEqual([0, `${text}\nb\n`]);
  }
});

test('pull, diff and a dry run write nothing to the server', async () => {
  const { nacos, main, edit } = await setUpRepository();
  edit('a', 'two');
  await main.run('pull');
  await main.run('diff');
  expect((await main.run('push', '--dry-run')).stdout).toMatch(/would update .*\/a\n +- line 1: \*\*\*/);
  expect(await (await adminOf(nacos)).listDocuments()).toHaveLength(2);
});
