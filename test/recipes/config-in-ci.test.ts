import { expect, test } from '@jest/globals';
import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startNacos } from '../support/app.js';
import { tempDir } from '../support/cleanup.js';
import { adminOf, createClone } from '../tools/cli/sync/support.js';

const page = readFileSync('docs/config-in-git.md', 'utf8');
const [, forPullRequest, forMerge] = /## Publish from CI.*?```sh\n(.*?)```.*?```sh\n(.*?)```/s.exec(page)!;
const build = process.env.TEST_BUILD_DIR!;

test('through npx, CI checks a pull request, publishes each merge, and stops at an edit made by hand', async () => {
  const nacos = await startNacos();
  const admin = await adminOf(nacos);
  const env = { NACOS_SERVER_ADDR: nacos.serverAddr };
  const main = createClone(env);
  const ci = async (text: string, script: string) => {
    main.save('orders.yaml', text);
    main.commit();
    const cwd = createClone(env, main.root).root;
    mkdirSync(join(cwd, 'node_modules/.bin'), { recursive: true });
    const bin = `#!/bin/sh\nexec "${process.execPath}" "${build}/tools/cli/main.js" "$@"\n`;
    writeFileSync(join(cwd, 'node_modules/.bin/nacos-nest'), bin, { mode: 0o755 });
    const line = script.replace('dist/config-schema.js', `${build}/sample/recipes/config-schema.js`);
    const npm = { HOME: tempDir(), npm_config_offline: 'true', npm_config_update_notifier: 'false' };
    const code = await new Promise((resolve) =>
      execFile('sh', ['-c', line], { cwd, env: { PATH: process.env.PATH, ...npm, ...env } }, (error) =>
        resolve(error?.code ?? 0),
      ),
    );
    return [code, (await admin.getDocument('orders.yaml'))?.content];
  };

  await nacos.publish('orders.yaml', 'db.url: pg://one');
  await main.run('pull');
  expect(await ci('db.url: no address', forPullRequest!)).toEqual([2, 'db.url: pg://one']);
  expect(await ci('db.url: pg://two', forPullRequest!)).toEqual([0, 'db.url: pg://one']);
  for (const text of ['db.url: pg://two', 'db.url: pg://three']) expect(await ci(text, forMerge!)).toEqual([0, text]);
  await nacos.publish('orders.yaml', 'db.url: pg://by-hand');
  expect(await ci('db.url: pg://four', forMerge!)).toEqual([6, 'db.url: pg://by-hand']);
}, 180_000);
