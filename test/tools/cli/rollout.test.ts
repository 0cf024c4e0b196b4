import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from '@jest/globals';
import { ConfigManager, type NacosClientOptions } from '../../../lib/index.js';
import { md5Of } from '../../../lib/transport/protocol/document.js';
import { BAD, crash, DOCUMENT, GOOD, OLD, startClient, startFleet, startMember } from '../../admin/fleet.js';
import { startApp, startNacos } from '../../support/app.js';
import { startChild } from '../../support/child.js';
import { tempDir } from '../../support/cleanup.js';
import { eventually } from '../../support/wait.js';
import { startCommand } from './support.js';

async function startWorld(count: number) {
  const nacos = await startNacos({ timings: { listCacheMs: 20 } });
  await nacos.publish(DOCUMENT, OLD);
  const options = { serverAddr: nacos.serverAddr };
  const fleet = await startFleet(options, count);
  const env = { NACOS_SERVER_ADDR: nacos.serverAddr, NACOS_ACKNOWLEDGE: 'true', PATH: process.env.PATH! };
  const start = (line: string, stdin = '', ...more: string[]) =>
    startCommand(['config', ...line.split(' '), ...more], { env, stdin });
  const run = (...args: Parameters<typeof start>) => start(...args).done;
  const untilListed = (length: number) =>
    eventually(async () => expect(await fleet.admin.acknowledgements(DOCUMENT)).toHaveLength(length));
  const add = (n: number, more: NacosClientOptions) => startMember({ ...options, ...more }, n);
  const expectOldBase = async () =>
    expect([(await fleet.admin.getDocument(DOCUMENT))?.content, await fleet.admin.getGray(DOCUMENT)]).toEqual([
      OLD,
      undefined,
    ]);
  return { ...fleet, nacos, options, env, start, run, add, untilListed, expectOldBase };
}

/** A Nest app with a factory that reads the limit. */
async function addAppThatNeedsRestart({ options }: Awaited<ReturnType<typeof startWorld>>) {
  const pool = { provide: 'pool', inject: [ConfigManager], useFactory: (config: ConfigManager) => config.get('limit') };
  const config = { imports: [DOCUMENT], acknowledge: true };
  await startApp({ ...options, appName: 'pools', clientIp: '127.0.1.9', config }, { providers: [pool] });
}

describe('config status', () => {
  it('shows each process, the beta, and other clients apart', async () => {
    const { nacos, options, run, admin } = await startWorld(2);
    await startClient({ ...options, clientIp: '127.0.2.1', config: { imports: [DOCUMENT] } });
    await nacos.publish(DOCUMENT, BAD, { betaIps: '127.0.1.2' });
    await eventually(async () => (await admin.acknowledgements(DOCUMENT))[1]!.state === 'rejected');
    await eventually(() => nacos.listenerCount(DOCUMENT) === 3);

    const { stdout } = await run(`status ${DOCUMENT}`);
    expect(stdout).toMatch(/goes to 127.0.1.2\. .*gray stop shop.yaml/);
    expect(stdout).toMatch(
      /orders +127.0.1.1 +\d+ +\w{32} +base +applied\norders +127.0.1.2 +\d+ +\w{32} +beta +rejected +.*limit/,
    );
    expect(stdout).toMatch(/1 received, 0 behind/);
    expect(stdout).not.toContain('hunter2');
    expect((await run(`status ${DOCUMENT} --json`)).jsonLines()).toMatchObject([
      {
        md5: md5Of(OLD),
        beta: { md5: md5Of(BAD) },
        processes: [{ state: 'applied' }, { state: 'rejected', variant: 'beta' }],
        others: [{ address: '127.0.2.1', state: 'received' }],
      },
    ]);
    expect((await run('status typo.yaml')).code).toBe(5);
  });
});

describe('--wait', () => {
  it('succeeds once all have the text, and names those that it skips', async () => {
    const { nacos, options, run, add, untilListed, limits } = await startWorld(3);
    await nacos.publish(DOCUMENT, 'limit: 7', { betaIps: '127.0.1.3' });
    await nacos.publish(DOCUMENT, 'limit: 8', { tag: 'blue' });
    await add(4, { tag: 'blue' });
    await add(5, { config: { imports: [{ dataId: DOCUMENT, refresh: false }] } });
    const other = await startClient({ ...options, clientIp: '127.0.2.1', config: { imports: [DOCUMENT] } });
    await untilListed(5);
    await eventually(() => nacos.listenerCount(DOCUMENT) === 5);
    await eventually(() => expect(limits()).toEqual([1, 1, 7]));

    const { code, stdout } = await run(`publish ${DOCUMENT} - --wait`, GOOD);
    expect([code, limits(), other.config.get('limit')]).toEqual([0, [2, 2, 7], 2]);
    expect(stdout).toMatch(/1\.3 .*skipped, as it gets the beta\n.*1\.4 .*tag:blue\n.*1\.5 .*refresh: false/);
    expect(stdout).toContain('2 of 2 applied, and 1 of 1 other clients received.');
  });

  it('fails on a rejection and undoes nothing, and confirms the rollback', async () => {
    const { run, admin } = await startWorld(2);
    const failed = await run(`publish ${DOCUMENT} - --wait --json`, BAD);
    expect([failed.code, (await admin.getDocument(DOCUMENT))?.content]).toEqual([1, BAD]);
    expect(failed.jsonLines().at(-1)).toMatchObject({
      confirmed: false,
      reason: expect.stringMatching(/rejected.*limit/),
    });
    expect((await run(`publish ${DOCUMENT} - --wait`, BAD)).code).toBe(1);
    expect(await run(`rollback ${DOCUMENT} --wait`)).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/2 of 2/),
    });
  });

  it('on a push, waits for each document that is written', async () => {
    const { run, limits } = await startWorld(2);
    const dir = tempDir();
    await run(`pull ${dir}`);
    writeFileSync(join(dir, DOCUMENT), GOOD);
    expect([(await run(`push ${dir} --wait`)).code, limits()]).toEqual([0, [2, 2]]);
    writeFileSync(join(dir, DOCUMENT), BAD);
    writeFileSync(join(dir, 'unread.yaml'), GOOD);
    const { code, stdout } = await run(`push ${dir} --wait`);
    expect(code).toBe(1);
    expect(stdout).toMatch(/shop.yaml: 0 of 2 applied.*rejected/);
    expect(stdout).toMatch(/unread.yaml: .*No client/);
  });

  it('fails on a process that the text ends', async () => {
    const { run, members } = await startWorld(2);
    members[1]!.config.changes$.subscribe(() => crash(members[1]!));
    const { code, stdout } = await run(`publish ${DOCUMENT} - --wait`, GOOD);
    expect([code, stdout]).toEqual([1, expect.stringMatching(/127.0.1.2 .* has died/)]);
  });

  it('fails on a straggler', async () => {
    const { run, add, untilListed } = await startWorld(0);
    const afterRead = (text: string) => (text === OLD ? text : new Promise<string>(() => {}));
    await add(1, { config: { filters: [{ afterRead }] } });
    await untilListed(1);
    const { code, stdout } = await run(`publish ${DOCUMENT} - --wait-timeout 300ms`, GOOD);
    expect([code, stdout]).toEqual([1, expect.stringContaining('did not answer in time')]);
  });

  it('fails on an empty list', async () => {
    const { code, stdout } = await (await startWorld(0)).run(`publish ${DOCUMENT} - --wait`, GOOD);
    expect([code, stdout]).toEqual([1, expect.stringContaining('No client')]);
  });

  it('has an exit code for a restart, as a rollout has', async () => {
    const world = await startWorld(2);
    await addAppThatNeedsRestart(world);
    await world.untilListed(3);
    const stopped = await world.run(`rollout ${DOCUMENT} - --bake 0s`, GOOD);
    expect(stopped).toMatchObject({ code: 8, stdout: expect.stringMatching(/pools at .* needs a restart.*limit/) });
    await world.expectOldBase();
    expect((await world.run(`publish ${DOCUMENT} - --wait`, GOOD)).code).toBe(8);
  });
});

describe('config rollout', () => {
  it('starts with one address of each app, and shows each step, process and answer', async () => {
    const { run, add, untilListed, limits } = await startWorld(2);
    await Promise.all([3, 4].map((n) => add(n, { appName: 'stock' })));
    await untilListed(4);
    const { code, stdout, stderr } = await run(
      `rollout ${DOCUMENT} - --bake 1s --check`,
      GOOD,
      'echo at $ROLLOUT_ADDRESSES',
    );
    expect([code, limits()]).toEqual([0, [2, 2]]);
    expect(stderr).toContain('at 127.0.1.1,127.0.1.3\n');
    expect(stdout).toMatch(
      /^Step 1: waiting for the answers of orders at 127.0.1.1 .*, stock at 127.0.1.3 .*for at most 60 s/,
    );
    expect(stdout).toMatch(
      /: applied\nStep 1: baking, for 1 s.\n.*check.*\n.*proof of life.*\nPromoted.*\n(.*: applied\n){4}Rolled out/,
    );
  });

  it('gives the same as lines of JSON', async () => {
    const { run, expectOldBase } = await startWorld(2);
    const { code, jsonLines } = await run(`rollout ${DOCUMENT} - --json`, BAD);
    expect([code, ...jsonLines()]).toMatchObject([
      1,
      { event: 'phase', step: 1, phase: 'apply', leftMs: expect.any(Number), processes: [{ address: '127.0.1.1' }] },
      { event: 'answer', answer: 'rejected', reason: expect.stringContaining('limit') },
      { event: 'phase', phase: 'take-back' },
      { event: 'end', outcome: 'stopped', dataId: DOCUMENT },
    ]);
    await expectOldBase();
  });

  it('takes the text back after a check that fails', async () => {
    const { run, limits, expectOldBase } = await startWorld(2);
    const { code, stdout } = await run(`rollout ${DOCUMENT} - --bake 0s --check false`, GOOD);
    expect([code, limits(), stdout]).toEqual([1, [1, 1], expect.stringContaining('The check failed.')]);
    await expectOldBase();
  });

  it('ends a running check at Ctrl-C, and waits for the base to be back', async () => {
    const { start, limits, expectOldBase } = await startWorld(2);
    const file = join(tempDir(), 'pid');
    const command = start(`rollout ${DOCUMENT} - --bake 0s --check`, GOOD, `sleep 100 & echo $! > ${file}; wait`);
    const pid = await eventually(() => Number(readFileSync(file, 'utf8')));
    const { code, stdout } = await command.interrupt();
    expect([code, limits(), stdout]).toEqual([130, [1, 1], expect.stringContaining('interrupted')]);
    await expectOldBase();
    await eventually(() => expect(() => process.kill(pid, 0)).toThrow('ESRCH'));
  });

  it('shows what a killed command has left, and a second run finishes it', async () => {
    const { env, run, limits } = await startWorld(2);
    const file = join(tempDir(), DOCUMENT);
    writeFileSync(file, `\uFEFF${GOOD.replace('\n', '\r\n')}`);
    const killed = startChild('tools/cli/main.ts', { env, args: ['config', 'rollout', DOCUMENT, file] });
    await killed.printed(/baking/);
    killed.process.kill('SIGKILL');
    await once(killed.process, 'exit');
    expect((await run(`status ${DOCUMENT}`)).stdout).toContain(`A beta with MD5 ${md5Of(GOOD)} goes to 127.0.1.1`);
    expect([(await run(`rollout ${DOCUMENT} ${file} --bake 0s`)).code, limits()]).toEqual([0, [2, 2]]);
  });

  it.each([
    ['--steps 100%', 2, /would hold all 2 processes/],
    ['--steps 0', 2, /flag --steps must be/],
    ['--steps 1,150%', 2, /flag --steps must be/],
    ['--steps=', 2, /--steps .* must not be blank/],
    ['--bake 30', 2, /with a unit/],
    ['--check=', 2, /--check must not be blank/],
    ['--group other', 5, /does not exist/],
  ])('refuses %s', async (flags, code, message) => {
    const { run, expectOldBase } = await startWorld(2);
    expect(await run(`rollout ${DOCUMENT} - ${flags}`, GOOD)).toMatchObject({
      code,
      stderr: expect.stringMatching(message),
    });
    await expectOldBase();
  });

  it('refuses a text that does not parse, and a document that no process acknowledges', async () => {
    const { run, expectOldBase } = await startWorld(0);
    expect((await run(`rollout ${DOCUMENT} -`, 'a: [')).code).toBe(2);
    expect(await run(`rollout ${DOCUMENT} -`, GOOD)).toMatchObject({
      code: 5,
      stderr: expect.stringMatching(/ACKNOWLEDGE/),
    });
    await expectOldBase();
  });
});
