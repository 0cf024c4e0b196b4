import { expect, test } from '@jest/globals';
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempDir } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';
import { nacosNest } from '../tools/cli/support.js';
import { connect, differs, forCommand, target, transports, unique } from './target.js';

const SLOW_MS = 180_000;
const transport = transports[0]!;
const unless = (...names: Parameters<typeof differs>[0][]) =>
  names.some((name) => differs(name, transport)) ? test.skip : test;

async function setUp(attributes = {}) {
  const client = await connect(transport);
  const env = {
    NACOS_SERVER_ADDR: forCommand.serverAddr,
    NACOS_USERNAME: target.username ?? '',
    NACOS_PASSWORD: target.password ?? '',
    NACOS_TRANSPORT: transport,
  };
  const key = { dataId: 'a.yaml', group: unique('G'), namespace: 'public' };
  const dir = tempDir();
  const run = (verb: string, flags = '') =>
    nacosNest(`config ${verb} ${dir} -g ${key.group} --timeout 30000 ${flags}${forCommand.flags}`, { env });
  const path = (name: string) => join(dir, `group=${key.group}`, name);
  await client.admin.documents.replace(key, { content: 'a: 1', type: 'yaml', attributes }, undefined);
  expect((await run('pull')).code).toBe(0);
  return { ...client, key, run, path };
}

unless('has no admin API')(
  'tags and an app name are pulled, copied to another document, and removed',
  async () => {
    const { admin, key, run, path } = await setUp({ config_tags: 'pay,team-a', appName: 'orders' });
    expect(readFileSync(path('.a.yaml.meta.yaml'), 'utf8')).toContain('tags: [pay, team-a]\nappName: orders\n');
    const readCopy = async () => {
      const { config_tags = '', appName = '' } =
        (await admin.documents.read({ ...key, dataId: 'b.yaml' }))!.attributes ?? {};
      return { tags: config_tags.split(',').toSorted().join(), appName };
    };

    cpSync(path('a.yaml'), path('b.yaml'));
    cpSync(path('.a.yaml.meta.yaml'), path('.b.yaml.meta.yaml'));
    expect((await run('push')).code).toBe(0);
    expect(await readCopy()).toEqual({ tags: 'pay,team-a', appName: 'orders' });

    writeFileSync(path('.b.yaml.meta.yaml'), "tags: []\nappName: ''\n");
    expect((await run('push')).code).toBe(0);
    expect(await readCopy()).toEqual({ tags: '', appName: '' });
  },
  SLOW_MS,
);

unless(
  'has no gray releases',
  'fails at gray releases',
  'ignores tags',
  'has a short history',
)(
  'a prune refuses a document with a tagged variant, and with --force leaves no variant behind',
  async () => {
    const { admin, config, key, run, path } = await setUp();
    const { dataId, group } = key;
    await config.publishConfig(dataId, 'a: 2', { group, tag: 'canary' });
    await eventually(async () => expect((await run('diff')).stderr).toContain('the tag canary'));

    writeFileSync(path('b.yaml'), 'b: 1');
    rmSync(path(dataId));
    expect((await run('push', '--prune')).code).toBe(6);
    expect(await admin.documents.read(key)).toBeDefined();
    expect((await run('push', '--prune --force')).code).toBe(0);
    expect(await admin.documents.read(key)).toBeUndefined();
    await eventually(async () => expect(await admin.listVariants(dataId, { group })).toEqual([]));
  },
  SLOW_MS,
);

unless('has no gray releases', 'fails at gray releases')(
  'a push that creates a document again warns if its beta has outlived it',
  async () => {
    const { admin, config, key, run } = await setUp();
    const { dataId, group } = key;
    await config.publishConfig(dataId, 'a: 2', { group, betaIps: ['127.0.0.9'] });
    await admin.documents.remove(key, (await admin.documents.read(key))!);
    expect(await run('push')).toMatchObject({ code: 0, stderr: expect.stringContaining('gray release (the beta)') });
    await admin.stopGray(dataId, { group });
  },
  SLOW_MS,
);
