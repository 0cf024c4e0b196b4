import { randomBytes, randomUUID } from 'node:crypto';
import { getOrCreate } from '../../common/get-or-create.js';

const RANDOM = /^random\.(?:(uuid)|(value)|(int|long)(?:[([](?:(-?\d{1,19}), ?)?(-?\d{1,19})[)\]])?)$/;

/** Spring's `${random.*}`. Each use is generated once for the life of the app, so that an edit elsewhere does not change it. */
export function randomLookup(): (name: string, use: string) => string | undefined {
  const generated = new Map<string, string | undefined>();
  return (name, use) => {
    const match = RANDOM.exec(name);
    return match ? getOrCreate(generated, `${name} ${use}`, () => generate(match)) : undefined;
  };
}

function generate([, uuid, hex, size, min = '0', max]: RegExpExecArray): string | undefined {
  if (uuid) return randomUUID();
  if (hex) return randomBytes(16).toString('hex');
  const bits = randomBytes(8).readBigUInt64BE();
  if (max === undefined) return String(BigInt.asIntN(size === 'int' ? 32 : 64, bits));
  const range = BigInt(max) - BigInt(min);
  return range > 0n ? String(BigInt(min) + (bits % range)) : undefined;
}
