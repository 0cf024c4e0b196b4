import { NacosError, toNacosError } from '../common/nacos.error.js';
import type { GrayVariant } from '../transport/protocol/admin.js';
import { describeDocument, type DocumentKey } from '../transport/protocol/document.js';
import { variantNamed } from '../transport/protocol/gray-rule.js';
import { describeVariant, type DocumentVariant, tagOf } from '../transport/protocol/gray.js';
import type { ConfigAdminTransport } from '../transport/admin/admin-transport.js';
import type { ConfigTransport } from '../transport/transport.js';
import type { PromotionResult } from './admin.types.js';
import { type DocumentAdmin, writeError } from './document-admin.js';
import { waitUntilShown } from './until-shown.js';

/** Reads, promotes and stops gray variants. With no `tag`, each method concerns the beta. */
export class GrayAdmin {
  constructor(
    private readonly admin: ConfigAdminTransport,
    private readonly config: ConfigTransport,
    private readonly documents: DocumentAdmin,
    private readonly signal: AbortSignal,
  ) {}

  async read(key: DocumentKey, tag?: string): Promise<GrayVariant | undefined> {
    const variant = variantNamed(tag);
    if (variant === 'beta') return this.admin.readBeta(key);
    // No admin API up to Nacos 3.0 shows a tagged variant, so this asks as a client with the tag would.
    const stored = await this.config.read(key, tagOf(variant));
    if (!stored) return undefined;
    if (stored.variant === 'beta') {
      const problem = `This host is in the beta of ${describeDocument(key)}, which hides ${describeVariant(variant)} from it.`;
      throw new NacosError('NOT_SUPPORTED', `${problem} Use another host, or stop the beta first.`);
    }
    const { content, md5, encryptedDataKey } = stored;
    return { ...key, variant, content, md5, encryptedDataKey };
  }

  async promote(key: DocumentKey, tag?: string): Promise<PromotionResult> {
    const current = await this.documents.read(key);
    const gray = await this.read(key, tag);
    if (!gray) throw noSuchVariant(key, variantNamed(tag));
    const { variant, md5, content, encryptedDataKey } = gray;
    const changed = await this.documents.replaceText(key, { content, encryptedDataKey }, current);
    try {
      // If the variant stopped first, its clients would go back to the old base for a moment.
      if (changed) await waitUntilShown(() => this.servesBase(key, md5), this.signal);
      await this.stop(key, tag);
    } catch (error) {
      const { code, message } = toNacosError(error);
      const state = `The base has the new text, but ${describeVariant(variant)} may still be in force. Promote it again.`;
      throw new NacosError(code, `${state} ${message}`);
    }
    return { variant, md5, changed };
  }

  async stop(key: DocumentKey, tag?: string): Promise<void> {
    const variant = variantNamed(tag);
    try {
      await this.config.stopGray(key, variant);
    } catch (error) {
      throw writeError(key, error);
    }
  }

  /** A host that gets a variant itself cannot see the base, and does not wait. */
  private async servesBase(key: DocumentKey, md5: string): Promise<boolean> {
    const served = await this.config.read(key);
    return served?.variant !== undefined || served?.md5 === md5;
  }
}

export function noSuchVariant(key: DocumentKey, variant: DocumentVariant): NacosError {
  const missing = variant === 'beta' ? 'beta' : `variant for the tag ${tagOf(variant)}`;
  return new NacosError('DOCUMENT_NOT_FOUND', `${describeDocument(key)} has no ${missing}.`);
}
