// jasypt 1.9.3, with the password `open-sesame`, and Nacos's AES plugin wrote the ciphertexts of the fixture on Java 17.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, jest, test } from '@jest/globals';
import { z } from 'zod';
import { aesCipher, jasypt, kmsCipher } from '../../lib/index.js';
import { setEnv, tempDir } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';
import { boot, failureOf } from './support.js';
import { liveValuesOf } from './values-support.js';

interface Recorded {
  jasypt: { algorithm: string; randomIv: boolean; iterations: number; ciphertext: string; text: string }[];
  aesPlugin: { encryptedDataKey: string; content: string; text: string }[];
}

const recorded: Recorded = JSON.parse(readFileSync('test/config/fixtures/ciphertexts.json', 'utf8'));
const password = 'open-sesame';
const PLAIN = 'p@ss #1';
const AES = 'ENC(gliO4tY5Dpn3j7eQ3HZ8qq4HVpjTx8Mo9aKllmmivSttZ9KkXJimtrCizGuzrcEW)';
const DES = 'ENC(QUZrGY0IZDrIhP+0aF0EQw==)';
const named = (dataId: string) => ({ dataId, group: 'DEFAULT_GROUP', namespace: 'public' });

function textOfFiles(folder: string) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'utf8')).join('\n');
}

describe('jasypt()', () => {
  test.each(recorded.jasypt)(
    'reads $algorithm, random IV $randomIv: $text',
    ({ algorithm, iterations, ciphertext, text }) => {
      expect(jasypt({ password, algorithm, iterations })(ciphertext)).toBe(text);
      if (/SHA512|AndDES/.test(algorithm)) expect(jasypt({ password })(ciphertext)).toBe(text);
      expect(() => jasypt({ password: 'other', algorithm, iterations })(ciphertext)).toThrow('is wrong');
    },
  );

  test('notices a wrong password that happens to give valid padding', () => {
    for (let guess = 0; guess < 1500; guess++) {
      const decrypt = jasypt({ password: `guess-${guess}`, iterations: 1 });
      expect(() => decrypt(DES.slice(4, -1))).toThrow('is wrong');
    }
  });

  test('refuses an unset password and an unknown algorithm', () => {
    expect(() => jasypt({ password: undefined })).toThrow('In jasypt(), the option password must be text');
    expect(() => jasypt({ password, algorithm: 'ROT13' })).toThrow('algorithm must be one such as');
  });
});

describe('an ENC(…) value', () => {
  test('is decrypted after parsing, wherever it comes from', async () => {
    setEnv({ MQ_PASSWORD: DES });
    const { live } = await liveValuesOf(
      {
        'a.yaml': `a: ${AES}\nurl: pg://app:\${a}@db\nmq: amqp://\${MQ_PASSWORD}\nb: \${UNSET:${DES}}\nsms.key: ${DES}\nlist: ["${DES}"]`,
        'b.properties': `c=${DES} \nnote=see ENC(x)`,
      },
      { decrypt: jasypt({ password }), literal: ['sms'] },
    );

    expect(live.get('')).toEqual({
      a: PLAIN,
      url: `pg://app:${PLAIN}@db`,
      mq: `amqp://${PLAIN}`,
      b: PLAIN,
      sms: { key: PLAIN },
      list: [PLAIN],
      c: PLAIN,
      note: 'see ENC(x)',
    });
  });

  test('with no decryptor fails the reads that meet it, and no others', async () => {
    const { live } = await liveValuesOf({ 'a.yaml': `db: {password: "${AES}", user: app}\nurl: x\${db.password}` });

    for (const key of ['db.password', 'db', 'url']) expect(() => live.get(key)).toThrow('Set config.decrypt');
    expect(live.get('db.user')).toBe('app');
  });

  test('is decrypted once, and not at all if a higher layer hides it', async () => {
    const decrypt = jest.fn(async (ciphertext: string) => ciphertext.toUpperCase());
    const { live, edit } = await liveValuesOf(
      { 'a.yaml': 'a: ENC(x)\nb: ENC(hidden)', 'b.yaml': 'b: ENC(y)\nn: 1' },
      { decrypt },
    );
    await edit('b: ENC(y)\nc: ENC(x)\nd: ENC(z)');

    expect(live.get('')).toEqual({ a: 'X', b: 'Y', c: 'X', d: 'Z' });
    expect(decrypt.mock.calls).toEqual([['x'], ['y'], ['z']]);
  });

  test('is masked in what a schema says about another key', async () => {
    const { live } = await liveValuesOf({ 'a.yaml': `password: ${DES}\nuser: app` }, { decrypt: jasypt({ password }) });
    const schema = z.object({ password: z.string(), user: z.string() }).superRefine((db, context) => {
      context.addIssue({ code: 'custom', path: ['user'], message: `cannot log in with ${db.password}` });
    });

    expect(() => live.read('', schema)).toThrow('"user" in a.yaml: cannot log in with ….');
  });

  test('under a wrong password stops the start, naming the key', async () => {
    const { message } = await failureOf(
      boot({ 'orders.yaml': `db.password: ${AES}` }, { config: { decrypt: jasypt({ password: 'other' }) } }),
    );

    expect(message).toContain(
      'config.decrypt failed on the key "db.password" in orders.yaml: the password or the algorithm is wrong',
    );
  });

  test('stays encrypted on disk, in getConfig and in the log, also when an edit is rejected', async () => {
    const cacheDir = tempDir();
    const content = `db.password: ${AES}`;
    const { config, edit, log } = await boot(
      { 'orders.yaml': content },
      { cacheDir, config: { decrypt: jasypt({ password }) } },
    );
    const quoting = z.string().refine(() => false, { error: ({ input }) => `${String(input)} is weak` });

    expect(await config.getConfig('orders.yaml')).toBe(content);
    expect((await failureOf(() => config.read('db.password', quoting))).message).not.toContain('p@ss');
    await edit(`${content}\nmq.password: ENC(${'A'.repeat(62)}zz)`);
    expect(config.get('')).toEqual({ db: { password: PLAIN } });
    expect(log.text).toContain('config.decrypt failed on the key "mq.password"');
    const saved = await eventually(() => textOfFiles(cacheDir).includes(AES) && textOfFiles(cacheDir));
    expect(saved + log.text).not.toMatch(/p@ss|open-sesame/);
  });
});

describe('aesCipher()', () => {
  const document = named('cipher-aes-db.yaml');

  test.each(recorded.aesPlugin)('reads what the Java plugin wrote: $text', (each) => {
    expect(aesCipher().decrypt(each, document)).toBe(each.text);
  });

  test('publishes ciphertext with a new key each time, and reads it back', async () => {
    const { config, transport } = await boot({}, { config: { cipher: aesCipher() } });
    await config.publishConfig(document.dataId, `password: ${PLAIN}`);
    const [one, other] = await Promise.all([1, 2].map(async () => aesCipher().encrypt('a', document)));

    expect(await config.getConfig(document.dataId)).toBe(`password: ${PLAIN}`);
    expect((await transport.config.read(document))?.content).toMatch(/^[\da-f]{64}$/);
    expect(one!.encryptedDataKey).not.toBe(other!.encryptedDataKey);
  });

  test('passes plain text that has no key, but not ciphertext that has lost its key or has another', () => {
    const [first, second] = recorded.aesPlugin;

    expect(aesCipher().decrypt({ content: 'a: 1' }, document)).toBe('a: 1');
    expect(() => aesCipher().decrypt({ content: first!.content }, document)).toThrow('no encryptedDataKey');
    expect(() => aesCipher().decrypt({ ...second!, content: first!.content }, document)).toThrow('key is wrong');
    expect(() => aesCipher().encrypt('a', named('cipher-db.yaml'))).toThrow('start with cipher-aes-');
  });
});

describe('kmsCipher()', () => {
  const key = Buffer.from('000102030405060708090a0b0c0d0e0f', 'hex');
  const kms = {
    generateDataKey: (keySpec: string) => ({
      plaintext: keySpec === 'AES_128' ? key.toString('base64') : Buffer.concat([key, key]),
      ciphertextBlob: `blob of ${keySpec}`,
    }),
    decrypt: async (blob: string) =>
      ({ 'blob of AES_128': key.toString('base64'), 'blob of AES_256': Buffer.concat([key, key]) })[blob] ??
      blob.slice('blob of '.length),
  };

  test("writes what the AES code of Alibaba's Java extension writes", async () => {
    const encrypted = await kmsCipher(kms).encrypt('名=值', named('cipher-kms-aes-128-a.properties'));

    expect(encrypted).toEqual({ content: 'HLgJOjsoQeL2qnu3EqcfPQ==', encryptedDataKey: 'blob of AES_128' });
  });

  test.each(['cipher-kms-aes-128-a', 'cipher-kms-aes-256-a', 'cipher-a'])('reads back %s', async (dataId) => {
    const cipher = kmsCipher({ ...kms, encrypt: (text) => `blob of ${text}` });
    const encrypted = await cipher.encrypt('名=值', named(dataId));

    expect(encrypted.content).not.toBe('名=值');
    expect(await cipher.decrypt(encrypted, named(dataId))).toBe('名=值');
  });

  test('publishes nothing that could not be read again', async () => {
    const noBlob = kmsCipher({ ...kms, generateDataKey: () => ({ plaintext: key }) as never });

    await expect(noBlob.encrypt('a', named('cipher-kms-aes-128-a'))).rejects.toThrow('ciphertextBlob');
    await expect(noBlob.encrypt('a', named('cipher-a'))).rejects.toThrow('the function encrypt');
  });
});
