import { describe, expect, it, jest } from '@jest/globals';
import { NacosAdmin, NacosError } from '../../lib/index.js';
import { ACKNOWLEDGEMENT_GROUP } from '../../lib/transport/protocol/acknowledgement.js';
import { RESTRICTED, setAccess, startRestricted } from '../support/access.js';
import { startApp, startNacos, TRANSPORTS } from '../support/app.js';
import { setEnv } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';
import { crash, DOCUMENT, GOOD, OLD, startClient, startFleet, startMember } from './fleet.js';

async function startWorld(count: number) {
  const nacos = await startNacos({ timings: { listCacheMs: 20 } });
  await nacos.publish(DOCUMENT, OLD);
  const options = { serverAddr: nacos.serverAddr };
  return { nacos, options, ...(await startFleet(options, count)) };
}

describe('config.acknowledge', () => {
  it.each([
    [undefined, {}, false],
    [undefined, { NACOS_ACKNOWLEDGE: 'TRUE\r' }, true],
    [true, {}, true],
    [false, { NACOS_ACKNOWLEDGE: 'true' }, false],
    [true, { NACOS_ACKNOWLEDGE: 'false' }, false],
    [true, { NACOS_REGISTER: 'false' }, false],
    [undefined, { NACOS_ACKNOWLEDGE: 'true', NACOS_REGISTER: '0' }, false],
  ])('as %s, with %j, opens a naming connection: %s', async (acknowledge, env, isOn) => {
    const { nacos, options, admin } = await startWorld(0);
    setEnv(env);
    const { config, status } = await startMember({ ...options, config: { acknowledge } }, 1);
    await nacos.publish(DOCUMENT, GOOD);
    await eventually(() => config.get('limit') === 2);
    await eventually(async () => expect(await admin.acknowledgements(DOCUMENT)).toHaveLength(Number(isOn)));
    expect(status.summary().connections.naming.state).toBe(isOn ? 'connected' : 'idle');
  });

  it('refuses a misspelt variable by its name', async () => {
    setEnv({ NACOS_ACKNOWLEDGE: 'flase' });
    await expect(startMember({ serverAddr: '127.0.0.1:1' }, 1)).rejects.toThrow(
      /NACOS_ACKNOWLEDGE must be true or false/,
    );
  });

  it.each(TRANSPORTS)('tells an address that a beta reaches, also with no clientIp, over %s', async (transport) => {
    const { options, admin } = await startWorld(0);
    await startMember({ ...options, transport, clientIp: undefined }, 1);
    await eventually(async () => (await admin.acknowledgements(DOCUMENT)).length);
    expect(await admin.rollout(DOCUMENT, GOOD, { bakeMs: 0 })).toMatchObject({ outcome: 'promoted' });
  });

  it.each(TRANSPORTS)('is only a problem in the status if the account may not register, over %s', async (transport) => {
    const nacos = await startRestricted('r');
    await nacos.publish(DOCUMENT, OLD);
    const options = { serverAddr: nacos.serverAddr, ...RESTRICTED, transport, clientIp: '127.0.1.1' };
    const { app, config, status } = await startApp({ ...options, config: { imports: [DOCUMENT], acknowledge: true } });
    await eventually(() => expect(status.summary().problems).toMatchObject([{ kind: 'acknowledgement' }]));
    await nacos.publish(DOCUMENT, GOOD);
    await eventually(() => config.get('limit') === 2);

    setAccess(nacos, 'rw');
    await eventually(async () => expect(await app.get(NacosAdmin).acknowledgements(DOCUMENT)).toHaveLength(1), 50_000);
    await eventually(() => expect(status.summary().problems).toEqual([]));
  });

  it('shows in no list of services, unless its group is asked for', async () => {
    const { admin, members } = await startWorld(1);
    expect([await admin.listServices(), members[0]!.status.report().instances]).toEqual([[], []]);
    expect(await admin.listServices({ group: ACKNOWLEDGEMENT_GROUP })).not.toEqual([]);
  });
});

describe('admin.rollout', () => {
  it('does not promote over an edit made meanwhile', async () => {
    const { nacos, admin, limits } = await startWorld(2);
    const check = () => nacos.publish(DOCUMENT, 'limit: 9').then(() => true);
    await expect(admin.rollout(DOCUMENT, GOOD, { bakeMs: 0, check })).rejects.toMatchObject({ code: 'CAS_CONFLICT' });
    expect(await admin.getGray(DOCUMENT)).toBeUndefined();
    await eventually(() => expect(limits()).toEqual([9, 9]));
  });

  it.each([{ betaIps: '127.0.9.9' }, { tag: 'blue' }])('does not start beside a gray release for %j', async (rule) => {
    const { nacos, options, admin } = await startWorld(1);
    await nacos.publish(DOCUMENT, 'limit: 9', rule);
    await startMember({ ...options, tag: 'blue' }, 2);
    await eventually(async () => (await admin.acknowledgements(DOCUMENT)).length === 2);
    await expect(admin.rollout(DOCUMENT, GOOD)).rejects.toThrow(/has a gray release/);
    expect((await admin.getGray(DOCUMENT, { tag: rule.tag }))?.content).toBe('limit: 9');
  });

  it('leaves a beta that someone has put in the place of its own', async () => {
    const { nacos, admin } = await startWorld(2);
    const check = () => nacos.publish(DOCUMENT, 'limit: 9', { betaIps: '127.0.1.1' }).then(() => false);
    expect(await admin.rollout(DOCUMENT, GOOD, { bakeMs: 0, check })).toMatchObject({ outcome: 'stopped' });
    expect((await admin.getGray(DOCUMENT))?.content).toBe('limit: 9');
  });

  it.each([
    ['beta', /beta may still be in force/, (admin: NacosAdmin) => admin.getGray(DOCUMENT)],
    ['promotion', /may still become the base/, (admin: NacosAdmin) => admin.getDocument(DOCUMENT)],
  ])('does not say that the text was taken back while its %s may still arrive', async (write, warning, read) => {
    const { options, admin } = await startWorld(2);
    const operator = await startClient(options);
    const { config } = operator.parts.transport;
    const publish = config.publish.bind(config);
    let arrive!: () => Promise<void>;
    // As when the server's database is slower than the request timeout.
    jest.spyOn(config, 'publish').mockImplementation(async (key, given) => {
      if (write !== (given.gray ? 'beta' : 'promotion')) return publish(key, given);
      arrive = () => publish(key, given);
      throw new NacosError('UNAVAILABLE', 'No answer.');
    });
    const { message } = await operator.admin.rollout(DOCUMENT, GOOD, { bakeMs: 0 }).catch((error) => error);
    await arrive();
    await eventually(async () => (await read(admin))?.content === GOOD);
    expect(message).toMatch(warning);
    expect(message).not.toContain('taken back');
  });

  it('gives a text that does not parse to no process, unless it is forced', async () => {
    const { admin } = await startWorld(2);
    await expect(admin.rollout(DOCUMENT, 'limit: [', { bakeMs: 0 })).rejects.toMatchObject({
      code: 'DOCUMENT_INVALID',
      message: expect.stringContaining('line 1'),
    });
    expect(await admin.history(DOCUMENT)).toHaveLength(1);
    expect(await admin.rollout(DOCUMENT, 'limit: [', { bakeMs: 0, force: true })).toMatchObject({ outcome: 'stopped' });
  });

  it('stops soon when someone stops its beta', async () => {
    const { nacos, admin } = await startWorld(2);
    const onProgress = ({ phase }) => void (phase === 'bake' && nacos.stopGray(DOCUMENT));
    const result = await admin.rollout(DOCUMENT, GOOD, { bakeMs: 600_000, onProgress });
    expect(result).toMatchObject({ outcome: 'stopped', reason: expect.stringContaining('has another text') });
  });

  it('refuses a first step that holds all processes because they share an address', async () => {
    const { options, admin } = await startWorld(1);
    await startMember(options, 1);
    await eventually(async () => (await admin.acknowledgements(DOCUMENT)).length === 2);
    await expect(admin.rollout(DOCUMENT, GOOD)).rejects.toThrow(/all 2 processes.*clientIp/);
  });

  it('does not offer a text that closes its processes to one after another', async () => {
    const { admin, members } = await startWorld(4);
    // Noted as it happens, since a process that is still closing may get the old text back.
    const offered = new Set<number>();
    for (const [index, member] of members.entries())
      member.config.changes$.subscribe(() => (offered.add(index), void member.close()));
    expect(await admin.rollout(DOCUMENT, GOOD)).toMatchObject({ reason: expect.stringContaining('keep closing') });
    expect([...offered]).toEqual([0, 1]);
  });

  it.each([
    ['never ends', () => new Promise<boolean>(() => {}), /did not end in time/],
    ['throws', () => Promise.reject(new Error('no metrics')), /threw: no metrics/],
    ['gives nothing', (() => {}) as any, /failed/],
  ])('stops after a check that %s', async (_name, check, reason) => {
    const { admin } = await startWorld(1);
    const result = await admin.rollout(DOCUMENT, GOOD, { bakeMs: 0, timeoutMs: 4000, check });
    expect(result).toMatchObject({ outcome: 'stopped', reason: expect.stringMatching(reason) });
  });

  it.each([
    ['has lost its connection', async (member) => crash(member), 'unconfirmed'],
    ['has closed cleanly', (member) => member.close(), 'promoted'],
  ])('knows at the promotion that a process of no step %s', async (_how, end, outcome) => {
    const { admin, members } = await startWorld(2);
    const check = async () => {
      await end(members[1]!);
      await eventually(async () => (await admin.acknowledgements(DOCUMENT)).length === 1);
      return true;
    };
    expect(await admin.rollout(DOCUMENT, GOOD, { bakeMs: 0, check })).toMatchObject({ outcome });
  });

  it('is no success if a process rejects the text after the promotion', async () => {
    const { options, admin } = await startWorld(1);
    const afterRead = (text: string) => (text === OLD ? text : 'limit: none');
    await startMember({ ...options, config: { filters: [{ afterRead }] } }, 2);
    await eventually(async () => (await admin.acknowledgements(DOCUMENT)).length === 2);
    const result = await admin.rollout(DOCUMENT, GOOD, { bakeMs: 0 });
    expect(result).toMatchObject({
      outcome: 'unconfirmed',
      processes: [{ answer: 'applied' }, { answer: 'rejected' }],
    });
  });
});
