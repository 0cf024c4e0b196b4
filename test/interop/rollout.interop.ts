import { setTimeout as delay } from 'node:timers/promises';
import { expect, it } from '@jest/globals';
import { NacosHttpService } from '../../lib/index.js';
import { chooseServer, uniqueService } from '../registration/deploy-helpers.js';
import { startApp } from '../support/app.js';
import { startChild } from '../support/child.js';
import { cleanup } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';
import { nacosNest } from '../tools/cli/support.js';
import { JAVA_CLIENTS, startDriver } from './drivers.js';

const PROCESSES = 20;

it('among 20 processes and a Java client, under calls, bad texts reach one process and a good one all', async () => {
  const { requestTimeoutMs, ...given } = await chooseServer();
  // On Nacos 2, the default namespace of a Java client 3 is not the server's.
  const server: Record<string, string> = { namespace: 'interop', ...JSON.parse(JSON.stringify(given)) };
  const service = uniqueService();
  const dataId = `${service}.yaml`;
  const { app, config, naming } = await startApp({
    ...server,
    requestTimeoutMs,
    naming: { calls: { timeoutMs: 30_000 } },
  });
  await config.publishConfig(dataId, 'limit: 1');
  cleanup(() => config.removeConfig(dataId));
  await eventually(async () => (await config.getConfig(dataId)) !== undefined);

  // A rollout takes the lowest address first, so each transport gets its turn.
  const members = Array.from({ length: PROCESSES }, (_, n) => {
    const own = { appName: 'orders', clientIp: `127.0.1.${10 + n}`, transport: n % 2 ? 'http' : 'grpc' };
    const MEMBER = JSON.stringify({
      options: { ...server, requestTimeoutMs, startupTimeoutMs: 120_000, ...own },
      dataId,
      service,
    });
    return startChild('test/apps/rollout-member.ts', { env: { MEMBER, NACOS_ACKNOWLEDGE: 'true' } });
  });
  const java = await startDriver(JAVA_CLIENTS.at(-1)!, server);
  await java.run('get', dataId);
  await java.run('listen', dataId);
  for (const member of members) await member.printed(/listens on/);
  await eventually(async () => (await naming.getAllInstances(service)).length === PROCESSES, 120_000);

  const env = Object.fromEntries(
    Object.entries(server).map(([name, value]) => [`NACOS_${name.replace('Addr', '_addr').toUpperCase()}`, value]),
  );
  const run = async (stdin: string, ...args: string[]) => {
    const line = ['config', ...args, '--json', '--timeout', `${requestTimeoutMs}`];
    const { code, stdout, jsonLines } = await nacosNest(line, { env: { ...env, PATH: process.env.PATH! }, stdin });
    expect(stdout).not.toContain('hunter2');
    return { code, lines: jsonLines(), ...jsonLines().at(-1) };
  };
  const rollOut = (text: string, ...flags: string[]) =>
    run(text, 'rollout', dataId, '-', '--steps', '1,25%', '--bake', '3s', ...flags);
  const expectAllAtRest = (count: number) =>
    eventually(async () => {
      const { md5, beta, processes, others } = await run('', 'status', dataId);
      expect([beta, others]).toMatchObject([undefined, [{ state: 'received' }]]);
      expect(processes).toMatchObject(Array(count).fill({ md5, state: 'applied' }));
    }, 60_000);
  const countReached = (limit: number) => members.filter(({ output }) => output.includes(`limit ${limit}\n`)).length;
  await expectAllAtRest(PROCESSES);

  const calls = { answered: 0, failed: [] as string[], isOver: false };
  const calling = (async () => {
    for (; !calls.isOver; await delay(10)) {
      const reply = app
        .get(NacosHttpService)
        .fetch(`http://${service}/`)
        .then((response) => response.text());
      await reply.then(
        () => calls.answered++,
        (error) => calls.failed.push(String(error)),
      );
    }
  })();
  cleanup(() => ((calls.isOver = true), calling));

  const rejected = await rollOut('limit: hunter2');
  expect(rejected).toMatchObject({ code: 1, outcome: 'stopped', reason: expect.stringMatching(/rejected.*limit/) });
  expect(members.filter(({ output }) => output.includes('Rejected'))).toHaveLength(1);
  await expectAllAtRest(PROCESSES);

  const checked = await rollOut('limit: 3', '--check', 'exit 1');
  expect([checked.outcome, checked.reason, countReached(3)]).toEqual([
    'stopped',
    expect.stringContaining('check failed'),
    1,
  ]);
  await expectAllAtRest(PROCESSES);

  for (const deaths of [1, 2]) {
    const crashed = await rollOut('limit: 4\ncrash: true');
    expect([crashed.outcome, crashed.reason, countReached(4)]).toEqual([
      'stopped',
      expect.stringContaining('has died'),
      deaths,
    ]);
    await expectAllAtRest(PROCESSES - deaths);
  }
  expect(await config.getConfig(dataId)).toBe('limit: 1');

  const good = await rollOut('limit: 2', '--check', 'true');
  expect([good.code, good.outcome, countReached(2)]).toEqual([0, 'promoted', PROCESSES - 2]);
  expect(
    good.lines
      .filter(({ event, phase }) => event === 'phase' && phase === 'bake')
      .map(({ processes }) => processes.length),
  ).toEqual([1, 5]);
  await expectAllAtRest(PROCESSES - 2);

  expect(await run('limit: 5', 'publish', dataId, '-', '--wait')).toMatchObject({
    code: 0,
    others: [{ state: 'received' }],
  });
  await eventually(() =>
    expect(java.heard.content.filter((text) => text !== 'limit: 1')).toEqual(['limit: 2', 'limit: 5']),
  );
  expect(calls.failed).toEqual([]);
  expect(calls.answered).toBeGreaterThan(100);
}, 480_000);
