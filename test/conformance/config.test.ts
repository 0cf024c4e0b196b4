import { createHash } from 'node:crypto';
import { describe, expect, it } from '@jest/globals';
import { aesCipher, type ConfigManager, type DocumentOptions, type PublishOptions } from '../../lib/index.js';
import { cleanup } from '../support/cleanup.js';
import { collect, eventually } from '../support/wait.js';
import { connect, differs, target, transports, transportsAndDouble, unique } from './target.js';

const md5 = (text: string) => createHash('md5').update(text).digest('hex');

/** A publish returns before reads give it, so this waits for both. */
async function publish(config: ConfigManager, dataId: string, content: string, options: PublishOptions = {}) {
  const { group, namespace }: DocumentOptions = options;
  cleanup(() => config.removeConfig(dataId, { group, namespace }));
  await config.publishConfig(dataId, content, options);
  await eventually(async () => expect(await config.getConfig(dataId, { group, namespace })).toBe(content));
}

describe.each(transportsAndDouble)('config over %s', (transport) => {
  it('gives undefined for a document that does not exist, and removes it without complaint', async () => {
    const { config } = await connect(transport);
    expect(await config.getConfig(unique('absent'))).toBeUndefined();
    await config.removeConfig(unique('absent'));
  });

  it('publishes, overwrites and removes', async () => {
    const { config } = await connect(transport);
    const dataId = unique('doc');
    await publish(config, dataId, 'one');
    await publish(config, dataId, 'two');
    await config.removeConfig(dataId);
    await eventually(async () => expect(await config.getConfig(dataId)).toBeUndefined());
  });

  it.each([
    differs('takes no emoji', transport) ? ['Chinese', 'title: 早安'] : ['Chinese and emoji', 'title: 早安 🌅'],
    ['outer white space and CRLF', '  a: 1\r\n\r\nb: 2\r\n\n'],
    ['a BOM', '\ufeffa: 1'],
    ['characters that URLs escape', 'a=%41+b&c=#d?"\\'],
    ['750 kB of Chinese', `${'早'.repeat(250_000)} a=%41+b&c`],
    ['500 kB', 'k: 0123456789\n'.repeat(36_000)],
    // Each emoji begins at an odd place, so each slice of a large gRPC publish ends inside one.
    ['a long run of wide characters', `a${(differs('takes no emoji', transport) ? '早安' : '🌅').repeat(40_000)}`],
  ])('keeps %s exactly, with the MD5 of the server', async (_, content) => {
    const { config } = await connect(transport);
    const dataId = unique('exact');
    await publish(config, dataId, content);
    expect((await config.getDocument(dataId))?.md5).toBe(md5(content));
  });

  it('stores the type', async () => {
    const { config } = await connect(transport);
    const dataId = unique('typed');
    await publish(config, dataId, '{"a":1}', { type: 'json' });
    expect((await config.getDocument(dataId))?.type).toBe(differs('tells no type', transport) ? undefined : 'json');
  });

  it('keeps the type and the description through a publish that gives neither', async () => {
    const { config, transport: wire } = await connect(transport);
    const dataId = unique('kept');
    await publish(config, dataId, 'a=1', { type: 'properties', description: '说明' });
    const describe = () => wire.config.describe({ dataId, group: 'DEFAULT_GROUP', namespace: 'public' });
    const { type, attributes } = (await describe())!;
    await publish(config, dataId, 'a=2');
    const after = (await describe())!;
    expect([after.type, after.attributes]).toEqual([type, attributes]);
    if (!differs('tells no type', 'http'))
      expect(after).toMatchObject({ type: 'properties', attributes: { desc: '说明' } });
  });

  it('does not bring a deleted document back for its casMd5', async () => {
    const { config } = await connect(transport);
    const dataId = unique('deleted');
    await publish(config, dataId, 'one');
    await config.removeConfig(dataId);
    await eventually(async () => expect(await config.getConfig(dataId)).toBeUndefined());
    await expect(config.publishConfig(dataId, 'two', { casMd5: md5('one') })).rejects.toMatchObject({
      code: 'CAS_CONFLICT',
    });
  });

  it('keeps groups and namespaces apart', async () => {
    const { config } = await connect(transport);
    const [dataId, namespace] = [unique('apart'), unique('ns')];
    await publish(config, dataId, 'default');
    await publish(config, dataId, 'group', { group: 'OTHER' });
    await publish(config, dataId, 'namespace', { namespace });
    expect(await config.getConfig(dataId)).toBe('default');
    expect(await config.getConfig(dataId, { group: 'OTHER' })).toBe('group');
    expect(await config.getConfig(dataId, { group: 'OTHER', namespace })).toBeUndefined();
  });

  it('compares and sets, or refuses where the server would overwrite', async () => {
    const { config } = await connect(transport);
    const dataId = unique('cas');
    await publish(config, dataId, 'one');
    const [code, casMd5] = differs('ignores casMd5', transport)
      ? ['NOT_SUPPORTED', md5('one')]
      : ['CAS_CONFLICT', md5('other')];
    await expect(config.publishConfig(dataId, 'lost', { casMd5 })).rejects.toMatchObject({ code });
    expect(await config.getConfig(dataId)).toBe('one');
    if (code === 'CAS_CONFLICT') await publish(config, dataId, 'two', { casMd5: md5('one') });
  });

  const overNetwork = !differs('has no login, cipher or port', transport);

  (overNetwork ? it : it.skip)(
    'keeps the data key of an encrypted document, or refuses where the server would drop it',
    async () => {
      const cipher = {
        encrypt: (text: string) => ({ content: Buffer.from(text).toString('hex'), encryptedDataKey: 'a+b/c=' }),
        decrypt: ({ content, encryptedDataKey }: any) =>
          encryptedDataKey === 'a+b/c=' ? Buffer.from(content, 'hex').toString() : '',
      };
      const { config } = await connect(transport, { config: { cipher } });
      const publishing = publish(config, unique('cipher-test'), 'secret').then(
        () => 'kept',
        (error) => error.code,
      );
      expect(await publishing).toBe(differs('drops encryptedDataKey', transport) ? 'NOT_SUPPORTED' : 'kept');
    },
  );

  it.each([undefined, 'public', 'own'])('follows creation, edit and removal in the namespace %s', async (kind) => {
    const namespace = kind === 'own' ? unique('ns') : kind;
    const writer = await connect(transport, { namespace: kind === 'own' ? namespace : '' });
    const reader = await connect(transport, { namespace });
    const dataId = unique('watched');
    const seen = collect(reader.config.watchConfig(dataId));
    await eventually(() => seen.values.length === 1);
    for (const content of ['one', 'two']) {
      await publish(writer.config, dataId, content);
      await eventually(() => expect(seen.values.at(-1)).toBe(content));
    }
    await writer.config.removeConfig(dataId);
    await eventually(() => expect(seen.values).toEqual([undefined, 'one', 'two', undefined]));
  });

  it('watches at once a document added after the first, and does not read in a loop', async () => {
    const { config, transport: wire } = await connect(transport);
    const [first, second] = [unique('first'), unique('second')];
    await publish(config, first, '名=值');
    const firstSeen = collect(config.watchConfig(first));
    await eventually(() => firstSeen.values.length === 1);
    const secondSeen = collect(config.watchConfig(second));
    await eventually(() => secondSeen.values.length === 1);

    const requests = collect(wire.requests$);
    cleanup(() => config.removeConfig(second));
    await config.publishConfig(second, 'new');
    await eventually(() => expect(secondSeen.values).toEqual([undefined, 'new']));
    expect(requests.values.length).toBeLessThan(15);
    expect(firstSeen.values).toEqual(['名=值']);
  });

  it('boots an app on its layers, and takes a live edit', async () => {
    const admin = await connect(transport);
    const [appName, common] = [unique('app'), `${unique('common')}.properties`];
    await publish(admin.config, common, 'ttl=5\nregion=east');
    await publish(admin.config, `${appName}.yaml`, 'ttl: 9');
    const { config } = await connect(transport, { appName, profiles: 'dev', config: { imports: [common] } });
    expect([config.getNumber('ttl'), config.get('region')]).toEqual([9, 'east']);
    await publish(admin.config, `${appName}-dev.yaml`, 'ttl: 12');
    await eventually(() => expect(config.getNumber('ttl')).toBe(12));
  });

  (target.username && overNetwork ? describe : describe.skip)('with auth on', () => {
    it.each([
      ['a wrong password', { password: 'wrong-password' }],
      ['an unknown user', { username: unique('nobody') }],
    ])('reports %s as a failed login', async (_, credentials) => {
      const { config } = await connect(transport, credentials);
      await expect(config.getConfig(unique('doc'))).rejects.toMatchObject({ code: 'LOGIN_FAILED' });
    });

    it('says that the server wants a login', async () => {
      const { config } = await connect(transport, { username: undefined, password: undefined });
      const refusal = { code: 'FORBIDDEN', message: expect.stringContaining('wants a login') };
      await expect(config.getConfig(unique('doc'))).rejects.toMatchObject(refusal);
    });
  });
});

const hasAesPlugin = transports.includes('grpc') && differs('decrypts by itself', 'grpc');

(hasAesPlugin ? describe : describe.skip)('the AES plugin', () => {
  const REFUSED = { code: 'NOT_SUPPORTED' };

  async function setUp() {
    const client = await connect('grpc', { config: { cipher: aesCipher() } });
    const dataId = unique('cipher-aes');
    const reads = (text: string) => eventually(async () => expect(await client.config.getConfig(dataId)).toBe(text));
    return { ...client, dataId, reads };
  }

  it('encrypts what our cipher can read', async () => {
    const { transport, admin, dataId, reads } = await setUp();
    const key = { dataId, group: 'DEFAULT_GROUP', namespace: 'public' };
    await transport.config.publish(key, { content: 'pin: 密码', type: 'yaml' });
    await reads('pin: 密码');
    expect((await admin.getDocument(dataId))?.content).toMatch(/^[\da-f]{32}$/);
  });

  it('decrypts our history and betas, which are then never stored in the clear', async () => {
    const { config, admin, dataId, reads } = await setUp();
    for (const text of ['pin: 1', 'pin: 2']) await config.publishConfig(dataId, text);
    await reads('pin: 2');
    const [change] = await admin.history(dataId);
    expect(await admin.getRevision(dataId, change.id)).toMatchObject({ content: 'pin: 1' });
    await expect(admin.rollback(dataId)).rejects.toMatchObject(REFUSED);

    await config.publishConfig(dataId, 'pin: 3', { betaIps: '127.0.0.9' });
    expect(await admin.listVariants(dataId)).toEqual(['beta']);
    await expect(admin.promoteGray(dataId)).rejects.toMatchObject(REFUSED);
    await admin.stopGray(dataId);
    await reads('pin: 2');

    await config.removeConfig(dataId);
    await expect(admin.rollback(dataId)).rejects.toMatchObject(REFUSED);
  });
});
