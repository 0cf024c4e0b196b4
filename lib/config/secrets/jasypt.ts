import { hash, pbkdf2Sync } from 'node:crypto';
import * as v from 'valibot';
import { accepting, checkInput, integerIn, secret, section, text } from '../../common/option-schemas.js';
import { BASE64, type CipherKey, decryptText } from './block-cipher.js';
import type { ConfigDecryptor } from './plain-texts.js';

/** Gives the plain text of a message, or `undefined`. A message is the salt, perhaps an IV, and the ciphertext. */
type Algorithm = (message: Buffer, password: Buffer, iterations: number) => string | undefined;

const DEFAULT_ALGORITHMS = ['PBEWithHMACSHA512AndAES_256', 'PBEWithMD5AndDES'];
const AES_NAME = /^PBEWITHHMAC(SHA(?:1|224|256|384|512))ANDAES_(128|256)$/;
const AES_BLOCK = 16;
const DES_BLOCK = 8;

const optionsSchema = section({
  /** As `jasypt.encryptor.password`. It may come straight from a variable: an unset one is an error. */
  password: accepting<string | undefined>()(secret),
  /**
   * As `jasypt.encryptor.algorithm`: `PBEWithHMACSHA512AndAES_256` or a sibling, `PBEWithMD5AndDES` or
   * `PBEWithMD5AndTripleDES`. Default: the first two, which are the defaults of jasypt-spring-boot 3 and 2.
   */
  algorithm: v.optional(
    v.pipe(
      text,
      v.check((name) => algorithmNamed(name) !== undefined, `must be one such as ${DEFAULT_ALGORITHMS.join(' or ')}`),
    ),
  ),
  /** As `jasypt.encryptor.key-obtention-iterations`. Default: 1,000. */
  iterations: v.optional(integerIn(1, 10_000_000), 1000),
});

export interface JasyptOptions extends v.InferInput<typeof optionsSchema> {}

/** A `config.decrypt` for the `ENC(…)` values that jasypt wrote. */
export function jasypt(options: JasyptOptions): ConfigDecryptor {
  const { password, algorithm, iterations } = checkInput(
    optionsSchema,
    options,
    'In jasypt(), the option',
    'INVALID_OPTIONS',
  );
  const algorithms = (algorithm ? [algorithm] : DEFAULT_ALGORITHMS).map((name) => algorithmNamed(name)!);
  const passwordBytes = Buffer.from(password.normalize('NFC'));
  return (ciphertext) => {
    // Like jasypt, skip what is no Base64, such as a line break or a stray bracket.
    const encoded = ciphertext
      .replace(/[^\w+/=-]/g, '')
      .replaceAll('-', '+')
      .replaceAll('_', '/');
    if (!BASE64.test(encoded)) throw new Error('it is not Base64');
    const message = Buffer.from(encoded, /^(?:[\dA-F]{16}){2,}$/.test(encoded) ? 'hex' : 'base64');
    for (const decrypt of algorithms) {
      const plainText = decrypt(message, passwordBytes, iterations);
      if (plainText !== undefined) return plainText;
    }
    throw new Error('the password or the algorithm is wrong, or the value is damaged');
  };
}

function algorithmNamed(name: string): Algorithm | undefined {
  const upperCase = name.toUpperCase();
  const [, digest, bits] = AES_NAME.exec(upperCase) ?? [];
  if (digest) return aes(digest, Number(bits));
  if (upperCase === 'PBEWITHMD5ANDDES') return des(singleDesKey);
  return upperCase === 'PBEWITHMD5ANDTRIPLEDES' ? des(tripleDesKey) : undefined;
}

function aes(digest: string, bits: number): Algorithm {
  return (message, password, iterations) => {
    if (message.length < 3 * AES_BLOCK || message.length % AES_BLOCK !== 0) return undefined;
    const key = pbkdf2Sync(password, message.subarray(0, AES_BLOCK), iterations, bits / 8, digest);
    const iv = message.subarray(AES_BLOCK, 2 * AES_BLOCK);
    return decryptText(message.subarray(2 * AES_BLOCK), { algorithm: `aes-${bits}-cbc`, key, iv });
  };
}

function des(deriveKey: (password: Buffer, salt: Buffer, iterations: number) => CipherKey): Algorithm {
  return (message, password, iterations) => {
    if (message.length < 2 * DES_BLOCK || message.length % DES_BLOCK !== 0) return undefined;
    const key = deriveKey(password, message.subarray(0, DES_BLOCK), iterations);
    // jasypt-spring-boot 3 writes a random IV after the salt, which these algorithms do not use.
    return decryptText(message.subarray(DES_BLOCK), key) ?? decryptText(message.subarray(2 * DES_BLOCK), key);
  };
}

/** PKCS #5, version 1. OpenSSL 3 has no single DES, but triple DES with one key three times is the same. */
function singleDesKey(password: Buffer, salt: Buffer, iterations: number): CipherKey {
  const digest = repeatMd5(Buffer.concat([password, salt]), Buffer.alloc(0), iterations);
  return {
    algorithm: 'des-ede3-cbc',
    key: Buffer.alloc(3 * DES_BLOCK, digest.subarray(0, DES_BLOCK)),
    iv: digest.subarray(DES_BLOCK),
  };
}

/** The JDK's own scheme: each half of the salt is hashed with the password. */
function tripleDesKey(password: Buffer, salt: Buffer, iterations: number): CipherKey {
  const halves = [salt.subarray(0, 4), salt.subarray(4)];
  const digest = Buffer.concat(halves.map((half) => repeatMd5(half, password, iterations)));
  return { algorithm: 'des-ede3-cbc', key: digest.subarray(0, 3 * DES_BLOCK), iv: digest.subarray(3 * DES_BLOCK) };
}

function repeatMd5(start: Buffer, suffix: Buffer, iterations: number): Buffer {
  let digest = start;
  for (let round = 0; round < iterations; round++) digest = hash('md5', Buffer.concat([digest, suffix]), 'buffer');
  return digest;
}
