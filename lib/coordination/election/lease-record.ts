import { randomUUID } from 'node:crypto';
import * as v from 'valibot';
import { parseObject } from '../../common/json.js';
import { integerIn, numberIn } from '../../common/option-schemas.js';

export const DEFAULT_LEASE_MS = 15_000;
export const leaseMsSchema = numberIn(1000, 3_600_000);

/** Stands for whoever may still be working under a document that was deleted or overwritten. */
export const UNKNOWN_HOLDER = 'unknown';

const recordSchema = v.object({
  /** `null` while the lease is free. */
  holder: v.nullable(v.string()),
  /** That of the present holder, or of the last one. One near the end of the exact integers could not rise any more. */
  term: integerIn(0, Number.MAX_SAFE_INTEGER / 2),
  /** The others wait by the holder's figure, so contenders need not agree on one. */
  leaseMs: leaseMsSchema,
  /** By the writer's time of day. It is only a hint, since clocks need not agree. */
  writtenAt: v.optional(v.number()),
});

/** The content of a lease document. */
export type LeaseRecord = Readonly<v.InferOutput<typeof recordSchema>>;

/** No content is ever written twice. So an MD5 that still matches proves that nobody has written since it was read. */
export function formatRecord(record: LeaseRecord): string {
  return JSON.stringify({ ...record, write: randomUUID() });
}

export function parseRecord(content: string): LeaseRecord | undefined {
  const { success, output } = v.safeParse(recordSchema, parseObject(content));
  return success ? output : undefined;
}

/**
 * The document alone makes terms rise, whatever the clocks say. The time of day is a lower bound only so that they still
 * rise after the document is lost or restored from a backup.
 */
export function termAfter({ term }: LeaseRecord): number {
  return Math.max(term + 1, Date.now());
}
