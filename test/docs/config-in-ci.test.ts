import { expect, test } from '@jest/globals';
import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import yaml from 'js-yaml';
import { startNacos } from '../support/app.js';
import { tempDir } from '../support/cleanup.js';
import { adminOf, createClone } from '../tools/cli/sync/support.js';
import { locateExample } from './support.js';

const workflow: any = yaml.load(readFileSync(locateExample('config-in-git/.github/workflows/config.yml'), 'utf8'));
const { env: jobEnv, steps } = workflow.jobs.config;
const schemaFlags = /`(--schema [^`]*)`/.exec(readFileSync('docs/config-in-git.md', 'utf8'))![1].replace(/\s+/g, ' ');
const schema = locateExample('config-in-git/src/config-schema.ts').replace(/ts$/, 'js');
const commandFor = (event: string) =>
  `${steps.find((step: any) => step.if?.endsWith(`'${event}'`)).run} ${schemaFlags.replace('dist/config-schema.js', schema)}`;
const [forPullRequest, forMerge] = [commandFor('pull_request'), commandFor('push')];
const build = process.env.TEST_BUILD_DIR!;

test('through npx, CI checks a pull request, publishes each merge, and stops at an edit made by hand', async () => {
  const nacos = await startNacos();
  const admin = await adminOf(nacos);
  const env = { NACOS_SERVER_ADDR: nacos.serverAddr, NACOS_NAMESPACE: jobEnv.NACOS_NAMESPACE };
  const scope = { namespace: env.NACOS_NAMESPACE };
  const main = createClone(env);
  const ci = async (text: string, script: string) => {
    main.save(`namespace=${scope.namespace}/orders.yaml`, text);
    main.commit();
    const cwd = createClone(env, main.root).root;
    mkdirSync(join(cwd, 'node_modules/.bin'), { recursive: true });
    const bin = `#!/bin/sh\nexec "${process.execPath}" "${build}/tools/cli/main.js" "$@"\n`;
    writeFileSync(join(cwd, 'node_modules/.bin/nacos-nest'), bin, { mode: 0o755 });
    const npm = { HOME: tempDir(), npm_config_offline: 'true', npm_config_update_notifier: 'false' };
    const code = await new Promise((resolve) =>
      execFile('sh', ['-c', script], { cwd, env: { PATH: process.env.PATH, ...npm, ...env } }, (error) =>
        resolve(error?.code ?? 0),
      ),
    );
    return [code, (await admin.getDocument('orders.yaml', scope))?.content];
  };

  await nacos.publish('orders.yaml', 'db.url: pg://one', scope);
  await main.run('pull');
  expect(await ci('db.url: pg://one', 'npx --no nacos-nest help | grep -q doctor')).toEqual([0, 'db.url: pg://one']);
  expect(await ci('db.url: no address', forPullRequest)).toEqual([2, 'db.url: pg://one']);
  expect(await ci('db.url: pg://two', forPullRequest)).toEqual([0, 'db.url: pg://one']);
  for (const text of ['db.url: pg://two', 'db.url: pg://three']) expect(await ci(text, forMerge)).toEqual([0, text]);
  await nacos.publish('orders.yaml', 'db.url: pg://by-hand', scope);
  expect(await ci('db.url: pg://four', forMerge)).toEqual([6, 'db.url: pg://by-hand']);
}, 180_000);
