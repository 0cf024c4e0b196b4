import { isUtf8 } from 'node:buffer';
import { createCipheriv, createDecipheriv } from 'node:crypto';

export interface CipherKey {
  /** OpenSSL's name, such as `aes-128-cbc`. */
  readonly algorithm: string;
  readonly key: Buffer;
  readonly iv: Buffer | null;
}

export const BASE64 = /^[A-Za-z\d+/]+={0,2}$/;

export function encryptText(text: string, { algorithm, key, iv }: CipherKey): Buffer {
  const cipher = createCipheriv(algorithm, key, iv);
  return Buffer.concat([cipher.update(text, 'utf8'), cipher.final()]);
}

/**
 * `undefined` if the key is wrong or the ciphertext is damaged. These formats have no checksum, and one wrong key in 256
 * gives valid padding. So the result must also look like text.
 */
export function decryptText(ciphertext: Buffer, { algorithm, key, iv }: CipherKey): string | undefined {
  const decipher = createDecipheriv(algorithm, key, iv);
  let bytes: Buffer;
  try {
    bytes = Buffer.concat([decipher.update(ciphertext), decipher.final()]);
  } catch {
    return undefined;
  }
  const isControl = (byte: number): boolean => byte === 0x7f || (byte < 0x20 && (byte < 0x09 || byte > 0x0d));
  return isUtf8(bytes) && !bytes.some(isControl) ? bytes.toString() : undefined;
}
