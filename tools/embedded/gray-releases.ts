import { type DocumentKey, md5Of } from '../../lib/transport/protocol/document.js';
import {
  type DocumentVariant,
  type GrayIdentity,
  type GrayRule,
  variantOf,
} from '../../lib/transport/protocol/gray.js';
import type { DocumentBody, ServedDocument } from './documents.js';
import { isStorableName } from './param-check.js';
import { badRequest } from './rejection.js';
import { type Variant, Variants } from './variants.js';

const MAX_VARIANTS = 10;
const MAX_TAG_LENGTH = 16;

/** The rule in a publish, if it has one. As on Nacos, a beta wins over a tag, and its addresses are not trimmed. */
export function ruleOf({ betaIps, tag }: { betaIps?: string | null; tag?: string | null }): GrayRule | undefined {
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
  private readonly variants = new Variants<ServedDocument>();

  /** Nacos tells every listener of a change, and not only those that the variant is for. */
  constructor(private readonly notifyListeners: (key: DocumentKey) => void) {}

  matching(key: DocumentKey, client: GrayIdentity): ServedDocument | undefined {
    return this.variants.matching(key, client)?.body;
  }

  betaOf(key: DocumentKey): Variant<ServedDocument> | undefined {
    return this.variants.get(key, 'beta');
  }

  list(key: DocumentKey): Variant<ServedDocument>[] {
    return this.variants.list(key);
  }

  /** The document of each variant. Its base need not exist. */
  keys(): DocumentKey[] {
    return this.variants.all().map(({ body }) => body.key);
  }

  publish(key: DocumentKey, rule: GrayRule, body: DocumentBody): void {
    const variant = variantOf(rule);
    if (!this.variants.get(key, variant) && this.variants.count(key) >= MAX_VARIANTS) {
      throw badRequest(`gray config version is over max count :${MAX_VARIANTS}`);
    }
    this.variants.set(key, rule, { ...body, key, variant, md5: md5Of(body.content), lastModified: Date.now() });
    this.notifyListeners(key);
  }

  /** `grayName` is `beta` or `tag_TAG`. As on Nacos with MySQL, a variant that does not exist is no failure. */
  stop(key: DocumentKey, grayName: string): void {
    checkTag(grayName);
    const variant = grayName === 'beta' || grayName.startsWith('tag_') ? grayName.replace('_', ':') : undefined;
    if (variant && this.variants.delete(key, variant as DocumentVariant)) this.notifyListeners(key);
  }

  /** Gives whether there were any. */
  dropAll(key: DocumentKey): boolean {
    return this.variants.deleteAll(key);
  }
}
