import { randomBytes } from 'node:crypto';
import * as v from 'valibot';
import { callback, checkInput } from '../../common/option-schemas.js';
import type { DocumentKey } from '../../transport/protocol/document.js';
import type { ConfigCipher } from '../config.options.js';
import { BASE64, type CipherKey, decryptText, encryptText } from './block-cipher.js';

const AES_BLOCK = 16;
const HEX = /^[\da-f]+$/i;

/**
 * A `config.cipher` for `cipher-aes-` documents, in the format of Nacos's AES plugin for Java. That format stores the key
 * beside the content, so it hides nothing from someone who can read the document.
 */
export function aesCipher(): ConfigCipher {
  const checkName = ({ dataId }: DocumentKey): void => {
    if (!dataId.startsWith('cipher-aes-')) throw new Error('aesCipher() is for dataIds that start with cipher-aes-');
  };
  // The plugin takes the first characters of the key's hex text for the IV.
  const toKey = (hex: string): CipherKey => aesKey(Buffer.from(hex, 'hex'), Buffer.from(hex.slice(0, AES_BLOCK)));
  return {
    encrypt(content, document) {
      checkName(document);
      const hex = randomBytes(16).toString('hex');
      return {
        content: encryptText(content, toKey(hex)).toString('hex'),
        encryptedDataKey: Buffer.from(hex).toString('base64'),
      };
    },
    decrypt({ content, encryptedDataKey }, document) {
      checkName(document);
      const key = encryptedDataKey?.trim() ? toKey(Buffer.from(encryptedDataKey, 'base64').toString()) : undefined;
      return decryptContent(content, 'hex', key);
    },
  };
}

/** The calls of a key management service, such as Alibaba Cloud KMS. The names of the fields are those of its API. */
export interface KmsCipherOptions {
  /** Makes a new key. `plaintext` is the key, in Base64 or as bytes, and `ciphertextBlob` its encrypted form. */
  generateDataKey(keySpec: 'AES_128' | 'AES_256', document: DocumentKey): KmsDataKey | Promise<KmsDataKey>;
  /** Gives the `plaintext` of a `ciphertextBlob`. */
  decrypt(ciphertextBlob: string, document: DocumentKey): string | Uint8Array | Promise<string | Uint8Array>;
  /** Gives a `ciphertextBlob`. Only to publish a `cipher-` document with no `kms-aes-` in its name, which KMS encrypts whole. */
  encrypt?(plaintext: string, document: DocumentKey): string | Promise<string>;
}

export interface KmsDataKey {
  readonly plaintext: string | Uint8Array;
  readonly ciphertextBlob: string;
}

const KMS_NAME = /^cipher-kms-aes-(128|256)-/;

/** A `config.cipher` in the formats of Alibaba Cloud's hosted Nacos: `cipher-kms-aes-128-`, `cipher-kms-aes-256-` and `cipher-`. */
export function kmsCipher(kms: KmsCipherOptions): ConfigCipher {
  // Not `section`: the object may be a KMS client with more members.
  const calls = { generateDataKey: callback(), decrypt: callback(), encrypt: v.nullish(callback()) };
  const schema = v.object(calls, 'is missing: it needs the functions generateDataKey and decrypt');
  checkInput(schema, kms, 'The kmsCipher() option', 'INVALID_OPTIONS');
  const toKey = (key: string | Uint8Array): CipherKey =>
    aesKey(typeof key === 'string' ? Buffer.from(key, 'base64') : Buffer.from(key), null);
  return {
    async encrypt(content, document) {
      const bits = KMS_NAME.exec(document.dataId)?.[1];
      if (!bits) {
        if (kms.encrypt) return { content: await kms.encrypt(content, document) };
        throw new Error('start the dataId with cipher-kms-aes-256-, or give kmsCipher() the function encrypt');
      }
      const { plaintext, ciphertextBlob } = await kms.generateDataKey(bits === '128' ? 'AES_128' : 'AES_256', document);
      // With no blob stored, nobody could ever read the document.
      if (!plaintext || !ciphertextBlob) throw new Error('generateDataKey must give { plaintext, ciphertextBlob }');
      return { content: encryptText(content, toKey(plaintext)).toString('base64'), encryptedDataKey: ciphertextBlob };
    },
    async decrypt({ content, encryptedDataKey }, document) {
      if (!KMS_NAME.test(document.dataId)) return Buffer.from(await kms.decrypt(content.trim(), document)).toString();
      const key = encryptedDataKey?.trim() ? toKey(await kms.decrypt(encryptedDataKey, document)) : undefined;
      return decryptContent(content, 'base64', key);
    },
  };
}

function aesKey(key: Buffer, iv: Buffer | null): CipherKey {
  if (![16, 24, 32].includes(key.length)) throw new Error('the data key must have 16, 24 or 32 bytes');
  return { algorithm: `aes-${key.length * 8}-${iv ? 'cbc' : 'ecb'}`, key, iv };
}

function decryptContent(content: string, encoding: 'hex' | 'base64', key: CipherKey | undefined): string {
  const encoded = content.trim();
  const bytes = (encoding === 'hex' ? HEX : BASE64).test(encoded) ? Buffer.from(encoded, encoding) : undefined;
  const isCiphertext = bytes !== undefined && bytes.length % AES_BLOCK === 0;
  // Java stores plain text, with no key, where its plugin is missing. Ciphertext that has lost its key must not pass as that.
  if (!key && !isCiphertext) return content;
  if (!key) throw new Error('it has no encryptedDataKey, which this server may have dropped');
  const text = isCiphertext ? decryptText(bytes, key) : undefined;
  if (text === undefined) throw new Error('the data key is wrong, or the content is damaged');
  return text;
}
