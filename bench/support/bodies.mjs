import { Readable } from 'node:stream';

export const SMALL = { sku: 'A1', inStock: 12 };

/** About 1 MB as JSON. */
export const LARGE = Array.from({ length: 10_000 }, (_, n) => ({
  id: 1_700_000_000_000 + n,
  sku: `A${n}`,
  name: `Item number ${n} of the shop`,
  price: n / 4,
  tags: ['new'],
}));

const CHUNK = Buffer.alloc(64 * 1024, 'x');
export const STREAM_BYTES = 4 * 1024 * 1024;

export function streamOfChunks() {
  return Readable.from(Array(STREAM_BYTES / CHUNK.length).fill(CHUNK), { objectMode: false });
}
