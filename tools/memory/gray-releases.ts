import { documentId, type DocumentKey, md5Of } from '../../lib/transport/protocol/document.js';
import {
  type DocumentVariant,
  type GrayIdentity,
  type GrayRule,
  variantOf,
} from '../../lib/transport/protocol/gray.js';
import { isStorableName } from './checks.js';
import type { DocumentBody, ServedDocument } from './document-type.js';
import { badRequest } from './refusal.js';

export interface StoredVariant {
  readonly name: DocumentVariant;
  readonly rule: GrayRule;
  readonly body: ServedDocument;
  /** The text of the base when the variant was first published. */
  readonly startedFrom: string;
}

export const MAX_VARIANTS = 10;
const MAX_TAG_LENGTH = 16;

/** The rule in a publish, if it has one. As on Nacos, a beta wins over a tag, and its addresses are not trimmed. */
export function parseRule({ betaIps, tag }: { betaIps?: string | null; tag?: string | null }): GrayRule | undefined {
  checkTag(tag);
  if (betaIps?.trim()) return { betaIps: betaIps.split(',') };
  return tag?.trim() ? { tag } : undefined;
}

function checkTag(tag: string | null | undefined): void {
  if (!tag?.trim()) return;
  if (!isStorableName(tag.trim())) throw badRequest(`invalid tag : ${tag}`);
  if (tag.length > MAX_TAG_LENGTH) throw badRequest(`too long tag, over ${MAX_TAG_LENGTH}`);
}

/** The variants of all documents. They are kept in memory, also where the documents are in a folder. */
export class GrayReleases {
  private readonly variants = new Map<string, Map<string, StoredVariant>>();

  /** Nacos tells every listener of a change, and not only those that the variant is for. */
  constructor(private readonly notifyListeners: (key: DocumentKey) => void) {}

  get(key: DocumentKey, name: DocumentVariant): StoredVariant | undefined {
    return this.variants.get(documentId(key))?.get(name);
  }

  /** A beta comes before a tag. */
  matching(key: DocumentKey, { clientIp = '', tag }: GrayIdentity): ServedDocument | undefined {
    if (this.variants.size === 0) return undefined;
    const beta = this.get(key, 'beta');
    if (beta?.rule.betaIps?.includes(clientIp)) return beta.body;
    return tag ? this.get(key, variantOf({ tag }))?.body : undefined;
  }

  list(key: DocumentKey): StoredVariant[] {
    return [...(this.variants.get(documentId(key))?.values() ?? [])];
  }

  /** The document of each variant. Its base need not exist. */
  keys(): DocumentKey[] {
    return [...this.variants.values()].flatMap((byName) => Array.from(byName.values(), ({ body }) => body.key));
  }

  publish(key: DocumentKey, rule: GrayRule, given: DocumentBody, baseText = ''): void {
    const name = variantOf(rule);
    const byName = this.variants.get(documentId(key)) ?? new Map<string, StoredVariant>();
    if (!byName.has(name) && byName.size >= MAX_VARIANTS) {
      throw badRequest(`gray config version is over max count :${MAX_VARIANTS}`);
    }
    const body = { ...given, key, variant: name, md5: md5Of(given.content), lastModified: Date.now() };
    const startedFrom = byName.get(name)?.startedFrom ?? baseText;
    this.variants.set(documentId(key), byName.set(name, { name, rule, body, startedFrom }));
    this.notifyListeners(key);
  }

  /** `grayName` is `beta` or `tag_TAG`. As on Nacos with MySQL, a variant that does not exist is no failure. */
  stop(key: DocumentKey, grayName: string): void {
    checkTag(grayName);
    const byName = this.variants.get(documentId(key));
    const isName = grayName === 'beta' || grayName.startsWith('tag_');
    if (!isName || !byName?.delete(grayName.replace('_', ':'))) return;
    if (byName.size === 0) this.dropAll(key);
    this.notifyListeners(key);
  }

  /** Gives whether there were any. */
  dropAll(key: DocumentKey): boolean {
    return this.variants.delete(documentId(key));
  }
}
