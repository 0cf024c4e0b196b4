import { NacosError } from '../common/nacos.error.js';

const MIB = 1024 * 1024;

export const MAX_DOCUMENT_BYTES = 10 * MIB;
export const MAX_DEPTH = 100;
/** Maps and lists count too. These limits let an edit fit in a heap of 256 MB, beside the version in use. */
export const MAX_KEYS = 300_000;
/** A map costs several times as much memory as a value, and a wide one needs an index of its names. */
export const MAX_MAPS = 50_000;
export const MAX_KEYS_IN_MAP = 50_000;
export const MAX_VALUE_LENGTH = 10 * MIB;
/** Without it, a small document could repeat one large value until the heap is full. */
export const MAX_EXPANDED_LENGTH = 20 * MIB;
const MAX_STEP_MS = 10_000;

const LIMITS = {
  size: '10 MiB for a document',
  depth: '100 levels of nesting',
  keys: '300,000 keys after aliases expand',
  maps: '50,000 maps and lists',
  width: '50,000 keys in one map',
  value: '10 MiB for one value after placeholders expand',
  expansion: '20 MiB for all values after aliases and placeholders expand',
} as const;

export function limitError(subject: string, limit: keyof typeof LIMITS): NacosError {
  return new NacosError('LIMIT_EXCEEDED', `${subject} is past the limit of ${LIMITS[limit]}.`);
}

export function checkDocumentSize(subject: string, content: string): void {
  if (Buffer.byteLength(content) > MAX_DOCUMENT_BYTES) throw limitError(subject, 'size');
}

/** For a filter, a cipher, `decrypt` or a schema. Edits are checked in turn, so one that hangs would hold up all later ones. */
export function withStepLimit<T>(result: T | Promise<T>, subject = 'it'): Promise<T> {
  return new Promise((resolve, reject) => {
    const fail = (): void => reject(new NacosError('VALUE_INVALID', `${subject} did not end within ${MAX_STEP_MS} ms`));
    // It must not keep a closed app alive.
    const timer = setTimeout(fail, MAX_STEP_MS).unref();
    void Promise.resolve(result)
      .then(resolve, reject)
      .finally(() => clearTimeout(timer));
  });
}
