import { hash } from 'node:crypto';
import { getOrCreate } from '../../common/get-or-create.js';
import type { DocumentVariant } from './gray.js';

export interface DocumentKey {
  readonly dataId: string;
  readonly group: string;
  /** `public` for the default namespace. */
  readonly namespace: string;
}

/** A document as the server stores it: before any filter, and encrypted if it is. */
export interface StoredDocument {
  readonly content: string;
  /** What the server compares a listener's MD5 with. */
  readonly md5: string;
  /** `yaml`, `json`, `text` and so on, if the server tells. */
  readonly type?: string;
  readonly encryptedDataKey?: string;
  /** Set if the server gave this client a gray variant in place of the base. */
  readonly variant?: DocumentVariant;
  /** The server's time of the change in milliseconds, if it tells. The v1 HTTP API gives whole seconds. */
  readonly modifiedAtMs?: number;
}

/** The MD5 that stands for "no such document". */
export const ABSENT_MD5 = '';

export function md5Of(content: string): string {
  return hash('md5', content);
}

/** A map key. No valid name has a slash. */
export function documentId({ namespace, group, dataId }: DocumentKey): string {
  // `join` gives one flat text. A template keeps its parts, which takes three times the memory.
  return [namespace, group, dataId].join('/');
}

export function groupByNamespace<T>(items: readonly T[], keyOf: (item: T) => DocumentKey): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  const newGroup = (): T[] => [];
  items.forEach((item) => getOrCreate(groups, keyOf(item).namespace, newGroup).push(item));
  return groups;
}

export function describeDocument({ namespace, group, dataId }: DocumentKey): string {
  return `${dataId} (group ${group}, namespace ${namespace})`;
}
