import { describe, expect, test } from '@jest/globals';
import { z } from 'zod';
import { NacosStatus } from '../../lib/index.js';
import { nacosNest } from '../tools/cli/support.js';
import { startApp, startNacos, TRANSPORTS } from '../support/app.js';
import { setEnv, tempDir } from '../support/cleanup.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { eventually } from '../support/wait.js';

const ID = 'orders.yaml';

async function nacosWithBase() {
  const nacos = await startNacos();
  await nacos.publish(ID, 'limit: 1');
  return nacos;
}

describe.each(TRANSPORTS)('over %s', (transport) => {
  const start = (serverAddr: string, options: object = {}) =>
    startApp({ serverAddr, transport, appName: 'orders', ...options });

  test.each([
    ['NACOS_REGISTER_IP', { NACOS_REGISTER_IP: '127.0.0.9' }, {}, '127.0.0.9'],
    [
      'NACOS_REGISTER_IP, with registration off',
      { NACOS_REGISTER_IP: '127.0.0.9', NACOS_REGISTER: 'false' },
      {},
      '127.0.0.9',
    ],
    ['an IPv6 address to register', {}, { naming: { register: { ip: '[::1]', auto: false } } }, '[::1]'],
    [
      'clientIp, before the address to register',
      { NACOS_REGISTER_IP: '127.0.0.8' },
      { clientIp: '127.0.0.9' },
      '127.0.0.9',
    ],
    ['the address of the socket', {}, {}, '127.0.0.1'],
  ])('a beta reaches the app by %s', async (_, env, options, betaIps) => {
    const nacos = await nacosWithBase();
    setEnv(env);
    const { config } = await start(nacos.serverAddr, options);
    await config.publishConfig(ID, 'limit: 2', { betaIps });
    await eventually(() => expect(config.get('limit')).toBe(2));
  });

  test('a variant shows in the status, is no problem, and is rejected like any bad edit', async () => {
    const nacos = await nacosWithBase();
    await nacos.publish(ID, 'limit: 2', { tag: 'blue' });
    setEnv({ NACOS_TAG: 'blue\r\n' });
    const { app, config } = await start(nacos.serverAddr, { config: { schema: z.object({ limit: z.number() }) } });
    const status = app.get(NacosStatus);
    const document = () => status.report().documents.find(({ dataId }) => dataId === ID);
    expect([status.report().state, document()?.variant]).toEqual(['up', 'tag:blue']);

    await nacos.publish(ID, 'limit: many', { betaIps: '127.0.0.1' });
    await eventually(() => expect(document()).toMatchObject({ variant: 'tag:blue', rejection: { variant: 'beta' } }));
    expect(status.report().problems).toMatchObject([{ reason: expect.stringContaining(`Rejected the beta of ${ID}`) }]);
    expect(config.get('limit')).toBe(2);

    await nacos.stopGray(ID);
    await eventually(() => expect(status.report().problems).toEqual([]));
  });

  test.each([{ betaIps: '127.0.0.1' }, { tag: 'blue' }])(
    'an app that was cut off during the promotion of %j learns that it has the base',
    async (rule) => {
      const nacos = await nacosWithBase();
      await nacos.publish(ID, 'limit: 2', rule);
      const proxy = await FaultProxy.start(nacos);
      const { config } = await start(proxy.serverAddr, { tag: 'blue' });
      expect(config.explain('limit')?.variant).toBeDefined();

      await proxy.refuse();
      await nacos.publish(ID, 'limit: 2');
      await nacos.stopGray(ID, { tag: rule.tag });
      await proxy.restore();
      await eventually(() => expect(config.explain('limit')).not.toHaveProperty('variant'));
    },
  );

  test("a variant's MD5 as casMd5 fails with the way to the base", async () => {
    const nacos = await nacosWithBase();
    await nacos.publish(ID, 'limit: 2', { betaIps: '127.0.0.1' });
    const { config } = await start(nacos.serverAddr);
    const casMd5 = (await config.getDocument(ID))!.md5;
    await expect(config.publishConfig(ID, 'limit: 3', { casMd5 })).rejects.toMatchObject({
      code: 'CAS_CONFLICT',
      message: expect.stringMatching(/that of the beta.*base: true/),
    });
  });

  test('config get, explain and doctor mark a variant, and --base gives the base', async () => {
    const nacos = await nacosWithBase();
    await nacos.publish(ID, 'limit: 2', { betaIps: '127.0.0.9' });
    const env = { NACOS_SERVER_ADDR: nacos.serverAddr, NACOS_TRANSPORT: transport, NACOS_REGISTER_IP: '127.0.0.9' };
    const run = (line: string) => nacosNest(line, { env });
    expect(await run(`config get ${ID}`)).toMatchObject({
      stdout: 'limit: 2',
      stderr: expect.stringMatching(/the beta.*--base/),
    });
    expect((await run(`config get ${ID} --json`)).jsonLines()).toMatchObject([{ variant: 'beta' }]);
    expect(await run(`config get ${ID} --base`)).toMatchObject({ stdout: 'limit: 1', stderr: '' });
    expect((await run('config explain -a orders')).stdout).toContain(`${ID} (beta)`);
    expect((await run('doctor -a orders')).stdout).toMatch(/this is the beta.*ok +gray .*a beta for 127\.0\.0\.9/s);
  });
});

test('apps that share a cache folder each start from their own variant while Nacos is down', async () => {
  const nacos = await nacosWithBase();
  await nacos.publish(ID, 'limit: 2', { betaIps: '127.0.0.9' });
  await nacos.publish(ID, 'limit: 3', { tag: 'blue' });
  await nacos.publish(ID, 'limit: 4', { tag: 'stopped' });
  const shared = { serverAddr: nacos.serverAddr, appName: 'orders', cacheDir: tempDir() };
  const run = async (options: object) => {
    const { app, config } = await startApp({ ...shared, ...options });
    const { content, variant, source } = (await config.getDocument(ID))!;
    const seen = [config.get('limit'), config.explain('limit')?.variant, content, variant, source];
    await app.close();
    return seen;
  };
  await run({ tag: 'stopped' });
  await nacos.stopGray(ID, { tag: 'stopped' });
  for (const options of [{ tag: 'stopped' }, { clientIp: '127.0.0.9' }, { tag: 'blue' }]) await run(options);
  await nacos.close();

  const base = [1, undefined, 'limit: 1', undefined, 'snapshot'];
  expect(await run({ clientIp: '127.0.0.8' })).toEqual(base);
  expect(await run({ tag: 'stopped' })).toEqual(base);
  expect(await run({ clientIp: '127.0.0.9', tag: 'blue' })).toEqual([2, 'beta', 'limit: 2', 'beta', 'snapshot']);
  expect(await run({ clientIp: '127.0.0.7', tag: 'blue' })).toEqual([
    3,
    'tag:blue',
    'limit: 3',
    'tag:blue',
    'snapshot',
  ]);
});

test('a rule that would reach everyone, or could not be undone, publishes nothing', async () => {
  const nacos = await nacosWithBase();
  const { config } = await startApp({ serverAddr: nacos.serverAddr, tag: 'blue' });
  const rules = [
    [{ betaIps: [] }, 'must have an address'],
    [{ betaIps: ' , ' }, 'must have an address'],
    [{ betaIps: null }, 'must be text'],
    [{ betaIps: '127.0.0.0/8' }, 'must be an IP address'],
    [{ tag: ' ' }, 'must not be blank'],
    [{ tag: 'thirteen-long' }, 'cannot stop a longer one'],
    [{ tag: 'blue', betaIps: '127.0.0.1' }, 'not both'],
    [{ tag: 'blue', casMd5: 'a'.repeat(32) }, 'takes no casMd5'],
  ] as const;
  for (const [rule, words] of rules) {
    const error = { code: 'INVALID_ARGUMENT', message: expect.stringContaining(words) };
    await expect(config.publishConfig(ID, 'limit: 2', rule as object)).rejects.toMatchObject(error);
  }
  expect(await config.getConfig(ID)).toBe('limit: 1');
});
