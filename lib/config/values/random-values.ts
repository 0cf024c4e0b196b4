import { randomBytes, randomUUID } from 'node:crypto';

const RANDOM = /^random\.(?:(uuid)|(value)|(int|long)(?:[([](?:(-?\d{1,19}), ?)?(-?\d{1,19})[)\]])?)$/;

/** Spring's `${random.*}`. Each use is generated once for the life of the app, so that an edit elsewhere does not change it. */
export class RandomValues {
  private readonly generated = new Map<string, string>();

  get(name: string, use: string): string | undefined {
    const match = RANDOM.exec(name);
    if (!match) return undefined;
    const id = `${name} ${use}`;
    const value = this.generated.get(id) ?? generate(match);
    if (value !== undefined) this.generated.set(id, value);
    return value;
  }
}

function generate([, uuid, hex, size, min = '0', max]: RegExpExecArray): string | undefined {
  if (uuid) return randomUUID();
  if (hex) return randomBytes(16).toString('hex');
  const bits = randomBytes(8).readBigUInt64BE();
  if (max === undefined) return String(BigInt.asIntN(size === 'int' ? 32 : 64, bits));
  const range = BigInt(max) - BigInt(min);
  return range > 0n ? String(BigInt(min) + (bits % range)) : undefined;
}
