import { describe, expect, test } from '@jest/globals';
import { startNacos } from '../../support/app.js';
import { nacosNest } from './support.js';

async function setUp() {
  const nacos = await startNacos();
  await nacos.publish('a.yaml', 'n: 1\n');
  const run = (line: string | string[], stdin?: string) =>
    nacosNest(line, { env: { NACOS_SERVER_ADDR: nacos.serverAddr }, stdin });
  const json = async (line: string, stdin?: string) => (await run(`${line} --json`, stdin)).jsonLines()[0];
  return { nacos, run, json };
}

describe('config publish', () => {
  test('to a namespace that does not exist fails, names it, and stores nothing', async () => {
    const { run } = await setUp();
    expect(await run('config publish a.yaml -n prdo', 'n: 1')).toMatchObject({
      code: 5,
      stderr: expect.stringContaining('no namespace with the id "prdo"'),
    });
    expect((await run('config get a.yaml -n prdo')).code).toBe(5);
  });

  test('of unchanged text adds nothing to the history, also with CRLF, and a new description does', async () => {
    const { json } = await setUp();
    expect(await json('config publish a.yaml', '\uFEFFn: 1\r\n')).toMatchObject({ changed: false });
    expect((await json('config history a.yaml')).revisions).toHaveLength(1);
    expect(await json('config publish a.yaml --description new', 'n: 1\n')).toMatchObject({ changed: true });
  });

  test("with the MD5 of this host's gray variant says where the edit must start", async () => {
    const { nacos, json } = await setUp();
    await nacos.publish('a.yaml', 'n: 2', { betaIps: '127.0.0.1' });
    const { md5 } = await json('config get a.yaml');
    expect((await json(`config publish a.yaml --cas-md5 ${md5}`, 'n: 3')).error.message).toContain('--base');
  });
});

describe('config gray start', () => {
  test.each([
    [['a.yaml'], 'n: 2', 2, 'either --beta-ips or --tag'],
    [['a.yaml', '--tag', 'a', '--beta-ips', '127.0.0.1'], 'n: 2', 2, 'either --beta-ips or --tag'],
    [['a.yaml', '--tag', ''], 'n: 2', 2, 'tag'],
    [['a.yaml', '--beta-ips', ' '], 'n: 2', 2, 'must not be blank'],
    [['a.yaml', '--beta-ips', '127.0.0.0/8'], 'n: 2', 2, '--beta-ips must be an IP address'],
    [['a.yaml', '--beta-ips', '127.0.0.1'], 'n: [', 2, 'does not parse'],
    [['a.yml', '--beta-ips', '127.0.0.1'], 'n: 2', 5, 'does not exist'],
  ])('with %j and %j publishes nothing', async (args, text, code, cause) => {
    const { run } = await setUp();
    expect(await run(['config', 'gray', 'start', ...args], text)).toMatchObject({
      code,
      stderr: expect.stringContaining(cause),
    });
    expect((await run('config get a.yaml')).stdout).toBe('n: 1\n');
  });
});
