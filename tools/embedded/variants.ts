import { documentId, type DocumentKey } from '../../lib/transport/protocol/document.js';
import {
  type DocumentVariant,
  type GrayIdentity,
  type GrayRule,
  variantOf,
} from '../../lib/transport/protocol/gray.js';

export interface Variant<Body> {
  readonly name: DocumentVariant;
  readonly rule: GrayRule;
  readonly body: Body;
}

/** The gray variants of documents, and the rule by which Nacos picks one for a client. The test double shares it. */
export class Variants<Body> {
  private readonly byDocument = new Map<string, Map<DocumentVariant, Variant<Body>>>();

  get(key: DocumentKey, name: DocumentVariant): Variant<Body> | undefined {
    return this.byDocument.get(documentId(key))?.get(name);
  }

  list(key: DocumentKey): Variant<Body>[] {
    return [...(this.byDocument.get(documentId(key))?.values() ?? [])];
  }

  all(): Variant<Body>[] {
    return [...this.byDocument.values()].flatMap((variants) => [...variants.values()]);
  }

  count(key: DocumentKey): number {
    return this.byDocument.get(documentId(key))?.size ?? 0;
  }

  /** A beta comes before a tag. */
  matching(key: DocumentKey, { clientIp = '', tag }: GrayIdentity): Variant<Body> | undefined {
    if (this.byDocument.size === 0) return undefined;
    const beta = this.get(key, 'beta');
    if (beta?.rule.betaIps?.includes(clientIp)) return beta;
    return tag ? this.get(key, variantOf({ tag })) : undefined;
  }

  set(key: DocumentKey, rule: GrayRule, body: Body): void {
    const name = variantOf(rule);
    const variants = this.byDocument.get(documentId(key)) ?? new Map<DocumentVariant, Variant<Body>>();
    this.byDocument.set(documentId(key), variants.set(name, { name, rule, body }));
  }

  /** Gives whether there was such a variant. */
  delete(key: DocumentKey, name: DocumentVariant): boolean {
    const wasThere = this.byDocument.get(documentId(key))?.delete(name) ?? false;
    if (this.count(key) === 0) this.deleteAll(key);
    return wasThere;
  }

  deleteAll(key: DocumentKey): boolean {
    return this.byDocument.delete(documentId(key));
  }
}
