import { describe, expect, it } from '@jest/globals';
import { md5Of } from '../../lib/transport/protocol/document.js';
import { BAD, crash, GOOD, OLD, startClient, startFleet, startMember } from '../admin/fleet.js';
import { cleanup } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';
import { differs, target, transports, unique } from './target.js';

describe.each(transports)('over %s', (transport) => {
  const options = { ...target, transport, requestTimeoutMs: 10_000, intervals: { beatMs: 200 } };

  async function publish(namespace?: string) {
    const dataId = `${unique('rollout')}.yaml`;
    const { config, admin } = await startClient({ ...options, namespace });
    await config.publishConfig(dataId, OLD);
    cleanup(() => config.removeConfig(dataId));
    await eventually(async () => (await config.getConfig(dataId)) === OLD);
    return { dataId, config, admin };
  }

  it("an app acknowledges in the document's namespace, and cuts a reason to fit", async () => {
    const namespace = unique('space');
    const { dataId, config, admin } = await publish(namespace);
    const keys = Array.from({ length: 9 }, (_, n) => `${'键🌅'.repeat(60)}${n}`);
    const validate = (value: any) =>
      value.limit === 1 ? { value } : { issues: keys.map((key) => ({ message: 'is wrong', path: [key] })) };
    const schema = { '~standard': { version: 1, vendor: 'test', validate } } as any;
    const member = await startMember({ ...options, config: { imports: [{ dataId, namespace }], schema } }, 1);
    const applied = { appName: 'orders', address: '127.0.1.1', md5: md5Of(OLD), state: 'applied' };
    await eventually(async () => expect(await admin.acknowledgements(dataId)).toEqual([applied]));
    if (differs('keeps old acknowledgements', transport)) return;

    await config.publishConfig(dataId, GOOD);
    const rejected = { ...applied, md5: md5Of(GOOD), state: 'rejected', reason: expect.stringMatching(/…$/) };
    await eventually(async () => expect(await admin.acknowledgements(dataId)).toEqual([rejected]));
    await member.close();
    await eventually(async () => expect(await admin.acknowledgements(dataId)).toEqual([]));
  });

  (differs('has no gray releases', transport) || differs('fails at gray releases', transport)
    ? describe.skip
    : describe)('a rollout', () => {
    it('takes a rejected text back, and gives a good one to all, step by step', async () => {
      const { dataId } = await publish();
      const { admin, limits } = await startFleet(options, 4, dataId);
      const stopped = await admin.rollout(dataId, BAD, { bakeMs: 0 });
      expect(stopped).toMatchObject({ outcome: 'stopped', processes: [{ address: '127.0.1.1', answer: 'rejected' }] });
      expect(stopped.reason).toMatch(/limit/);
      expect(JSON.stringify(stopped)).not.toContain('hunter2');
      expect(await admin.getGray(dataId)).toBeUndefined();

      const seen: string[] = [];
      const check = () => seen.push(limits().join('')) > 0;
      const result = await admin.rollout(dataId, GOOD, { steps: [1, '75%'], bakeMs: 0, check });
      expect(result).toMatchObject({ outcome: 'promoted', md5: md5Of(GOOD) });
      expect([...seen, limits().join('')]).toEqual(['2111', '2221', '2222']);
      await eventually(async () => (await admin.acknowledgements(dataId)).every(({ variant }) => !variant));
    }, 120_000);

    (differs('has a short history', transport) ? it.skip : it)(
      'does not start beside a variant for a tag',
      async () => {
        const { dataId, config, admin } = await publish();
        await config.publishConfig(dataId, 'limit: 9', { tag: 'spring' });
        cleanup(() => admin.stopGray(dataId, { tag: 'spring' }));
        await expect(admin.rollout(dataId, GOOD)).rejects.toThrow(/the tag spring/);
      },
    );

    it('goes on with another process after a clean close', async () => {
      const { dataId } = await publish();
      const { admin, members } = await startFleet(options, 3, dataId);
      const checked: string[] = [];
      const check = async (addresses: readonly string[]) => (
        checked.push(...addresses),
        await members[0]!.close(),
        true
      );
      expect(await admin.rollout(dataId, GOOD, { bakeMs: 0, check })).toMatchObject({ outcome: 'promoted' });
      expect(checked).toEqual(['127.0.1.1', '127.0.1.2']);
    }, 120_000);

    it('stops when a process dies at the very end of the bake, although Nacos may still list it', async () => {
      const { dataId } = await publish();
      const { admin, members, limits } = await startFleet(options, 3, dataId);
      const check = () => (crash(members[0]!), true);
      const { outcome, reason } = await admin.rollout(dataId, GOOD, { bakeMs: 0, timeoutMs: 8000, check });
      expect([outcome, reason]).toEqual([
        'stopped',
        expect.stringMatching(/127\.0\.1\.1 .* (has died|did not answer)/),
      ]);
      expect(limits().slice(1)).toEqual([1, 1]);
      expect((await admin.getDocument(dataId))?.content).toBe(OLD);
    }, 120_000);
  });
});
