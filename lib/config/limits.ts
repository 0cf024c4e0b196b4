import { NacosError } from '../common/nacos.error.js';

const MIB = 1024 * 1024;

export const MAX_DOCUMENT_BYTES = 10 * MIB;
export const MAX_DEPTH = 100;
export const MAX_KEYS = 500_000;
export const MAX_VALUE_LENGTH = 10 * MIB;
/** Without it, a small document could repeat one large value until the heap is full. */
export const MAX_EXPANDED_LENGTH = 50 * MIB;

const LIMITS = {
  size: '10 MiB for a document',
  depth: '100 levels of nesting',
  keys: '500,000 keys after aliases expand',
  value: '10 MiB for one value after placeholders expand',
  expansion: '50 MiB for all values after aliases and placeholders expand',
} as const;

export function limitError(subject: string, limit: keyof typeof LIMITS): NacosError {
  return new NacosError('LIMIT_EXCEEDED', `${subject} is past the limit of ${LIMITS[limit]}.`);
}

export function checkDocumentSize(subject: string, content: string): void {
  if (Buffer.byteLength(content) > MAX_DOCUMENT_BYTES) throw limitError(subject, 'size');
}
