import { messageOf, NacosError } from '../../common/nacos.error.js';
import { withStepLimit } from '../limits.js';
import { redact } from '../redact.js';

/** Gets the text between `ENC(` and `)`, and gives the plain text. It must throw if the password is wrong. */
export type ConfigDecryptor = (ciphertext: string) => string | Promise<string>;

/** The ciphertext of a value that is `ENC(…)` as a whole. */
export function ciphertextIn(text: string): string | undefined {
  return text.includes('ENC(') ? /^\s*ENC\((.*)\)\s*$/s.exec(text)?.[1] : undefined;
}

/** The decrypted values. They are kept in memory, because deriving a key is slow on purpose. */
export class PlainTexts {
  readonly byCiphertext = new Map<string, string>();

  constructor(private readonly decrypt: ConfigDecryptor | undefined) {}

  /**
   * Decrypts those of the ciphertexts that are new, and tells whether there were any. `keys` has a key for each, and
   * `describeKey` names it in an error.
   */
  async addMissing(keys: ReadonlyMap<string, string>, describeKey: (key: string) => string): Promise<boolean> {
    const { decrypt } = this;
    const missing = [...keys].filter(([ciphertext]) => !this.byCiphertext.has(ciphertext));
    if (!decrypt || missing.length === 0) return false;
    const add = async ([ciphertext, key]: [string, string]): Promise<void> => {
      try {
        const plainText: unknown = await withStepLimit(decrypt(ciphertext));
        if (typeof plainText !== 'string') throw new Error('it returned no text');
        this.byCiphertext.set(ciphertext, plainText);
      } catch (error) {
        const reason = redact(messageOf(error), [ciphertext]).replace(/\.$/, '');
        throw new NacosError('VALUE_INVALID', `config.decrypt failed on the key ${describeKey(key)}: ${reason}.`);
      }
    };
    await Promise.all(missing.map(add));
    return true;
  }

  /** Forgets the secrets that edits have replaced. */
  keepOnly(inUse: ReadonlyMap<string, unknown>): void {
    for (const ciphertext of this.byCiphertext.keys()) if (!inUse.has(ciphertext)) this.byCiphertext.delete(ciphertext);
  }
}
