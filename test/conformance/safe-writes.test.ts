import { describe, expect, it } from '@jest/globals';
import { md5Of } from '../../lib/transport/protocol/document.js';
import { eventually } from '../support/wait.js';
import { connect, differs, transportsAndDouble, unique } from './target.js';

const CONFLICT = { code: 'CAS_CONFLICT' };
const byText = (a: string, b: string) => a.localeCompare(b);
const SLOW_MS = 180_000;

describe.each(transportsAndDouble)('writes over %s', (transport) => {
  const unless = (...names: Parameters<typeof differs>[0][]) =>
    names.some((name) => differs(name, transport)) ? it.skip : it;

  async function setUp(...texts: string[]) {
    const client = await connect(transport);
    const key = { dataId: `${unique('doc')}.yaml`, group: 'DEFAULT_GROUP', namespace: 'public' };
    const publish = (text: string, options = {}) => client.config.publishConfig(key.dataId, text, options);
    for (const text of texts) await publish(text);
    const stored = async () => (await client.admin.getDocument(key.dataId))?.content;
    return { ...client, key, dataId: key.dataId, publish, stored };
  }

  unless('ignores casMd5')(
    'of writers with one casMd5, one wins, the others are told, and every client gets the winner',
    async () => {
      const { dataId, stored } = await setUp('n: 0');
      const writers = await Promise.all([1, 2, 3].map(() => connect(transport)));
      for (let round = 1; round <= 10; round++) {
        const casMd5 = md5Of((await stored())!);
        const texts = writers.map((_, writer) => `n: ${round}${writer}`);
        const outcomes = await Promise.all(
          writers.map(({ config }, writer) =>
            config.publishConfig(dataId, texts[writer], { casMd5 }).then(
              () => 'won',
              (error) => error.code,
            ),
          ),
        );
        expect(outcomes.toSorted(byText)).toEqual(['CAS_CONFLICT', 'CAS_CONFLICT', 'won']);
        const winner = texts[outcomes.indexOf('won')];
        expect(await stored()).toBe(winner);
        for (const { config } of writers)
          await eventually(async () => expect(await config.getConfig(dataId)).toBe(winner));
      }
    },
    SLOW_MS,
  );

  unless('ignores casMd5')(
    'writers that read and retry each add their line once',
    async () => {
      const { dataId, stored } = await setUp('# lines');
      const lines = ['a', 'b', 'c'].map((writer) => [1, 2, 3, 4].map((n) => `${writer}${n}: x`));
      const append = async (own: string[]) => {
        const { config } = await connect(transport);
        for (const line of own) {
          await eventually(async () => {
            const { content, md5 } = (await config.getDocument(dataId))!;
            await config.publishConfig(dataId, `${content}\n${line}`, { casMd5: md5 });
          }, 60_000);
        }
      };
      await Promise.all(lines.map(append));
      expect((await stored())!.split('\n').slice(1).sort()).toEqual(lines.flat());
    },
    SLOW_MS,
  );

  unless('ignores casMd5')('of those who create a document together, one wins', async () => {
    const { admin, key, stored } = await setUp();
    const create = (content: string) =>
      admin.documents.replace(key, { content, type: 'yaml' }, undefined).then(
        () => content,
        (error) => error.code,
      );
    const outcomes = await Promise.all(['n: 1', 'n: 2', 'n: 3'].map(create));
    expect(outcomes.sort(byText)).toEqual(['CAS_CONFLICT', 'CAS_CONFLICT', await stored()]);
  });

  unless('drops encryptedDataKey', 'ignores casMd5')('a new data key with casMd5 is stored, or refused', async () => {
    const { admin, transport: wire, key: plain } = await setUp();
    const key = { ...plain, dataId: unique('cipher-test') };
    await wire.config.publish(key, { content: 'AAAA', type: 'text', encryptedDataKey: 'key-1' });
    const next = { content: 'BBBB', type: 'text', encryptedDataKey: 'key-2' };
    const write = wire.config.publish(key, { ...next, casMd5: md5Of('AAAA') });
    const isRefused = differs('keeps the old data key', transport);
    expect(await write.catch((error) => error.code)).toBe(isRefused ? 'NOT_SUPPORTED' : undefined);
    const expected = isRefused ? { content: 'AAAA', encryptedDataKey: 'key-1' } : next;
    expect(await admin.getDocument(key.dataId)).toMatchObject(expected);
  });

  unless('has no admin API')('what the database cannot hold is refused, with the cause', async () => {
    const { config, publish, stored } = await setUp('n: 1');
    const refusal = (cause: string) => ({ code: 'INVALID_ARGUMENT', message: expect.stringContaining(cause) });
    await expect(config.publishConfig(unique('n').padEnd(256, 'x'), 'a')).rejects.toMatchObject(refusal('255'));
    await expect(publish('n: 2', { description: 'd'.repeat(129) })).rejects.toMatchObject(refusal('description'));
    const emoji = publish('n: 😀');
    const isRefused = differs('takes no emoji', transport);
    expect(
      await emoji.then(
        () => 'stored',
        (error) => error.message,
      ),
    ).toContain(isRefused ? 'utf8mb4' : 'stored');
    expect(await stored()).toBe(isRefused ? 'n: 1' : 'n: 😀');
  });

  unless('has no admin API')('a rollback passes over publishes that changed no text', async () => {
    const { admin, dataId, stored } = await setUp('n: 1', 'n: 2', 'n: 2', 'n: 2');
    expect(await admin.rollback(dataId, { dryRun: true })).toMatchObject({ md5: md5Of('n: 1'), changed: true });
    expect(await stored()).toBe('n: 2');
    await admin.rollback(dataId);
    expect(await stored()).toBe('n: 1');
  });

  unless('has no admin API')('a publish with a type and a description keeps the tags and the app name', async () => {
    const { admin, transport: wire, key, publish } = await setUp();
    const attributes = { config_tags: 'pay', appName: 'billing' };
    await wire.config.publish(key, { content: 'n: 1', type: 'text', attributes });
    await publish('n: 2', { type: 'yaml', description: 'Limits' });
    expect(await admin.documents.read(key)).toMatchObject({ type: 'yaml', description: 'Limits', attributes });
  });

  unless('has no admin API')(
    'a deleted document comes back with its type, description, tags and app name',
    async () => {
      const { admin, config, transport: wire, key, dataId } = await setUp();
      const attributes = { desc: '说明', config_tags: 'a,b', appName: 'orders' };
      await wire.config.publish(key, { content: 'n: 1', type: 'text', attributes });
      await config.removeConfig(dataId);
      await admin.rollback(dataId);
      expect(await admin.documents.read(key)).toMatchObject(
        differs('has a short history', transport)
          ? { attributes: { appName: 'orders' } }
          : { type: 'text', attributes },
      );
    },
  );

  unless('has no gray releases', 'fails at gray releases')(
    'a rollback is refused during a gray release, unless it is forced',
    async () => {
      const { admin, dataId, publish, stored } = await setUp('n: 1', 'n: 2');
      await publish('n: 3', { betaIps: '127.0.0.9' });
      await expect(admin.rollback(dataId)).rejects.toMatchObject({
        ...CONFLICT,
        message: expect.stringContaining('gray stop'),
      });
      expect(await stored()).toBe('n: 2');
      await admin.rollback(dataId, { force: true });
      expect([await stored(), await admin.listVariants(dataId)]).toEqual(['n: 1', ['beta']]);
      await admin.stopGray(dataId);
    },
  );

  unless(
    'has no gray releases',
    'fails at gray releases',
    'has a short history',
  )('variants are listed, and outlive their base', async () => {
    const { admin, config, dataId, publish } = await setUp('n: 1');
    for (const rule of [{ tag: 'a_b' }, { tag: 'gone' }, { betaIps: '127.0.0.9' }]) await publish('n: 2', rule);
    await admin.stopGray(dataId, { tag: 'gone' });
    await config.removeConfig(dataId);
    expect(await admin.listVariants(dataId)).toEqual(['beta', 'tag:a_b']);
    for (const scope of [{}, { tag: 'a_b' }]) await admin.stopGray(dataId, scope);
    expect(await admin.listVariants(dataId)).toEqual([]);
  });

  unless('has no gray releases', 'fails at gray releases')(
    'a promotion does not erase a later edit unseen',
    async () => {
      const { admin, dataId, publish, stored } = await setUp('n: 1');
      await publish('n: 2', { betaIps: '127.0.0.9' });
      await publish('n: 1\nfix: 1');
      await publish('n: 2', { betaIps: '127.0.0.9,127.0.0.8' });
      await expect(admin.promoteGray(dataId)).rejects.toMatchObject(CONFLICT);
      if (differs('has a short history', transport)) {
        expect(await admin.promoteGray(dataId, { force: true })).toMatchObject({ erasesEdit: 'unknown' });
        return;
      }
      expect(await admin.promoteGray(dataId, { force: true, dryRun: true })).toMatchObject({ erasesEdit: true });
      expect(await stored()).toBe('n: 1\nfix: 1');
      await publish('n: 2\nfix: 1', { betaIps: '127.0.0.9' });
      await publish('n: 1\nfix: 1');
      expect(await admin.promoteGray(dataId)).toEqual({ variant: 'beta', md5: md5Of('n: 2\nfix: 1'), changed: true });
    },
  );
});
