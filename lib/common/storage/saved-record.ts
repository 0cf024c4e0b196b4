import { hash } from 'node:crypto';
import { parseObject } from '../json.js';

// A saved file is two lines of JSON: a header with the format version and the SHA-256 of the second line, then the record.

const FORMAT_VERSION = 1;

export interface SavedRecord<T> {
  readonly savedAt: Date;
  /** When Nacos last gave this value. Only lists of instances have it, and not those of the first releases. */
  readonly confirmedAt?: Date;
  readonly value: T;
}

export function encodeRecord(record: SavedRecord<unknown>): string {
  const line = JSON.stringify(record);
  return `${JSON.stringify({ format: FORMAT_VERSION, sha256: hash('sha256', line) })}\n${line}\n`;
}

export function decodeRecord<T>(text: string): SavedRecord<T> {
  const [headerLine = '', line = ''] = text.split(/\r?\n/);
  const header = parseObject(headerLine);
  if (typeof header?.format === 'number' && header.format > FORMAT_VERSION) {
    throw new Error(`a later release wrote it, in format ${header.format}`);
  }
  if (header?.format !== FORMAT_VERSION || header.sha256 !== hash('sha256', line)) throw new Error('it is damaged');
  const { savedAt, confirmedAt, value } = JSON.parse(line) as { savedAt: string; confirmedAt?: string; value: T };
  return { savedAt: new Date(savedAt), confirmedAt: confirmedAt ? new Date(confirmedAt) : undefined, value };
}
