import { describe, expect, it } from '@jest/globals';
import { aesCipher } from '../../lib/index.js';
import { eventually } from '../support/wait.js';
import { connect, differs, transports, unique } from './target.js';

const REFUSED = { code: 'NOT_SUPPORTED' };

(transports.includes('grpc') && differs('decrypts by itself', 'grpc') ? describe : describe.skip)(
  'the AES plugin',
  () => {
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
  },
);
