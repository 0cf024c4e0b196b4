import { expect, test } from '@jest/globals';
import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startApp, startNacos } from '../support/app.js';
import { tempDir } from '../support/cleanup.js';

const [, recipe] = /## Publish config from CI.*?```sh\n(.*?)```/s.exec(readFileSync('docs/recipes.md', 'utf8'))!;
const build = process.env.TEST_BUILD_DIR!;

test('the CI script checks a branch, publishes each merge, and stops at an edit made by hand', async () => {
  const nacos = await startNacos();
  const { config } = await startApp({ serverAddr: nacos.serverAddr });
  const [cwd, home] = [tempDir(), tempDir()];
  const env = { PATH: process.env.PATH, HOME: home, TMPDIR: home, NACOS_SERVER_ADDR: nacos.serverAddr };
  const sh = (script: string, more = {}) =>
    new Promise((resolve) =>
      execFile('sh', ['-c', script], { cwd, env: { ...env, ...more } }, (error) => resolve(error?.code ?? 0)),
    );
  const commit = (text: string) => {
    writeFileSync(join(cwd, 'config/orders.yaml'), text);
    return sh('git add -A && git -c user.name=ci -c user.email=ci@localhost commit -qm edit');
  };
  const script = recipe!
    .replaceAll('npx nacos-nest', `"${process.execPath}" "${build}/tools/cli/main.js"`)
    .replace('dist/config-schema.js', `${build}/sample/recipes/config-schema.js`);
  const ci = (BRANCH: string) => sh(script, { BRANCH });

  await nacos.publish('orders.yaml', 'db.url: pg://one');
  mkdirSync(join(cwd, 'config'));
  await sh('git init -q . && git init -q --bare "$HOME/origin" && git remote add origin "$HOME/origin"');
  await commit('db.url: pg://one');
  await sh('git tag config-published');

  await commit('db.url: no address');
  expect(await ci('feature')).toBe(2);
  for (const text of ['db.url: pg://two', 'db.url: pg://three']) {
    await commit(text);
    expect([await ci('main'), await config.getConfig('orders.yaml')]).toEqual([0, text]);
  }
  await nacos.publish('orders.yaml', 'db.url: pg://by-hand');
  await commit('db.url: pg://four');
  expect([await ci('main'), await config.getConfig('orders.yaml')]).toEqual([6, 'db.url: pg://by-hand']);
}, 120_000);
