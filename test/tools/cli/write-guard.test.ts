import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { describe, expect, test } from '@jest/globals';
import { startApp, startNacos } from '../../support/app.js';
import { tempDir } from '../../support/cleanup.js';
import { eventually } from '../../support/wait.js';
import { nacosNest, startCommand } from './support.js';

/** A document with two versions and a beta. The base got its second version after the beta. */
async function setUp() {
  const nacos = await startNacos();
  await nacos.publish('a.yaml', 'n: 1');
  await nacos.publish('a.yaml', 'n: 9', { betaIps: '127.0.0.9' });
  await nacos.publish('a.yaml', 'n: 2');
  const env = { NACOS_SERVER_ADDR: nacos.serverAddr };
  const run = (line: string | string[], stdin?: string) => nacosNest(line, { env, stdin });
  const history = async () => (await run('config history a.yaml')).stdout;
  return { nacos, env, run, history };
}

const WRITES = [
  'config publish a.yaml',
  'config publish a.yaml -n new --create-namespace',
  'config delete a.yaml --force',
  'config rollback a.yaml --force',
  'config gray start a.yaml --tag blue',
  'config gray promote a.yaml --force',
  'config gray stop a.yaml',
];

test.each(WRITES)('%s names its target, and with --dry-run changes nothing', async (line) => {
  const { nacos, run, history } = await setUp();
  const before = await history();
  const target = `Server ${nacos.serverAddr}, namespace ${line.includes('-n new') ? 'new' : 'public'}.`;
  const dry = await run(`${line} --dry-run`, 'n: 3');
  expect(dry).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^Would /),
    stderr: expect.stringContaining(target),
  });
  expect([await history(), (await run('config list -n new')).code]).toEqual([before, 5]);

  const real = await run(`${line} --json`, 'n: 3');
  expect(real.jsonLines()).toMatchObject([{ server: nacos.serverAddr, dryRun: false }]);
  expect([await history(), (await run('config list -n new')).code]).not.toEqual([before, 5]);
});

test('config rollout with --dry-run starts no release', async () => {
  const { run, history } = await setUp();
  const before = await history();
  expect((await run('config rollout a.yaml --dry-run --json', 'n: 3')).jsonLines()).toMatchObject([
    { dryRun: true, variants: ['beta'], processCount: 0 },
  ]);
  expect(await history()).toBe(before);
});

test('instances set names its target, and with --dry-run changes nothing', async () => {
  const { nacos, run } = await setUp();
  const { naming } = await startApp({ serverAddr: nacos.serverAddr });
  await naming.registerInstance('stock', { ip: '127.0.0.1', port: 7001 });
  expect((await run('instances set stock 127.0.0.1:7001 --offline --dry-run --json')).jsonLines()).toMatchObject([
    { server: nacos.serverAddr, namespace: 'public', dryRun: true, instances: [{ enabled: false }] },
  ]);
  expect((await run('instances stock')).code).toBe(0);
});

describe('during a gray release', () => {
  test.each([
    ['config rollback a.yaml', 'gray stop'],
    ['config delete a.yaml', 'gray stop'],
    ['config gray promote a.yaml', 'would erase'],
  ])('%s is refused', async (line, cause) => {
    const { run, history } = await setUp();
    const before = await history();
    expect(await run(line)).toMatchObject({ code: 6, stderr: expect.stringContaining(cause) });
    expect(await history()).toBe(before);
  });

  test('publish says whose text stays, and a forced deletion leaves no variant behind', async () => {
    const { nacos, run } = await setUp();
    await nacos.publish('a.yaml', 'n: 8', { tag: 'blue' });
    expect((await run('config publish a.yaml', 'n: 3')).stderr).toContain('the beta, the variant for the tag blue');
    expect((await run('config delete a.yaml --force')).code).toBe(0);
    expect((await run('config rollback a.yaml')).code).toBe(0);
    for (const flag of ['', '--tag blue']) expect((await run(`config gray show a.yaml ${flag}`)).code).toBe(5);
  });
});

describe.each([
  'config delete a.yaml',
  'config rollback a.yaml',
  'config gray promote a.yaml',
  'config publish a.yaml FILE',
])('on a terminal, %s --force asks first', (line) => {
  test.each([
    [' Yes\r\n', 0],
    ['\n', 2],
    ['', 2],
    ['SIGINT', 130],
  ])('and %j gives %d', async (answer, code) => {
    const { env, history } = await setUp();
    const before = await history();
    const stdin = Object.assign(new PassThrough(), { isTTY: true });
    const file = join(tempDir(), 'broken.yaml');
    writeFileSync(file, 'n: [');
    const command = startCommand(`${line.replace('FILE', file)} --force`, { env, stdin });
    Object.assign(command.io.stderr, { isTTY: true });
    await eventually(() => expect(command.output.stderr).toContain('[y/N]'));
    if (answer === 'SIGINT') void command.interrupt();
    else stdin.end(answer);
    expect([(await command.done).code, (await history()) === before]).toEqual([code, code !== 0]);
  });
});

test.each(['-n', '-g', '-s', '--endpoint'].flatMap((flag) => ['', ' '].map((value) => [flag, value])))(
  'a blank %s %j deletes nothing in the default place',
  async (flag, value) => {
    const { run } = await setUp();
    const refusal = { code: 2, stderr: expect.stringContaining('must not be blank') };
    expect(await run(['config', 'delete', 'a.yaml', '--force', flag, value])).toMatchObject(refusal);
    expect((await run('config get a.yaml')).code).toBe(0);
  },
);

describe('a profile that names nothing', () => {
  async function setUpApp() {
    const { nacos, env, run } = await setUp();
    await nacos.publish('orders.yaml', 'db: a\n---\nspring.config.activate.on-profile: eu\ndb: b\n');
    await nacos.publish('orders-prod.yaml', 'limit: 1');
    return { env, run };
  }
  const PROGRAM = ['--', process.execPath, '-e', ''];

  test('stops exec if it is a flag, and is a warning if it is a variable', async () => {
    const { env, run } = await setUpApp();
    const exec = ['exec', '-a', 'orders', '-e', 'DB=db'];
    const stderr = expect.stringContaining('The profile "prdo"');
    expect(await run([...exec, '-p', 'eu,prdo', ...PROGRAM])).toMatchObject({ code: 5, stderr });
    expect(await nacosNest([...exec, ...PROGRAM], { env: { ...env, NACOS_PROFILES: 'prdo' } })).toMatchObject({
      code: 0,
      stderr,
    });
    expect(await run([...exec, '-p', 'eu,prod', ...PROGRAM])).toMatchObject({ code: 0, stderr: '' });
    expect((await run([...exec, '-p', '', ...PROGRAM])).code).toBe(2);
  });

  test('is a warning of doctor and of explain', async () => {
    const { run } = await setUpApp();
    const warnings = (await run('doctor -a orders -p prod,eu,prdo')).stdout.match(/^warn +documents.*/gm);
    expect(warnings).toEqual([expect.stringContaining('"prdo"')]);
    expect((await run('config explain -a orders -p prdo')).stderr).toContain('"prdo"');
  });
});

test.each(['tool migrate -n other', 'npm run x -- --flag'])(
  'exec does not take the flags of %j for its own',
  async (program) => {
    const refusal = { code: 2, stderr: expect.stringContaining('Put -- before the program') };
    expect(await nacosNest(`exec -a orders -e A=a ${program}`)).toMatchObject(refusal);
  },
);
