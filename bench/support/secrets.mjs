import { createCipheriv, pbkdf2Sync, randomBytes } from 'node:crypto';

export const PASSWORD = 'bench';

/** The slow step of jasypt's default algorithm. */
export const keyOf = (salt) => pbkdf2Sync(PASSWORD, salt, 1000, 32, 'sha512');

/** An `ENC(…)` value, as jasypt-spring-boot 3 writes it. */
export function encrypted(text) {
  const [salt, iv] = [randomBytes(16), randomBytes(16)];
  const cipher = createCipheriv('aes-256-cbc', keyOf(salt), iv);
  return `ENC(${Buffer.concat([salt, iv, cipher.update(text), cipher.final()]).toString('base64')})`;
}
