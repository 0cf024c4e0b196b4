import { detached } from '../../common/detached.js';
import { messageOf, NacosError } from '../../common/nacos.error.js';
import { describeDocument, type DocumentKey, type StoredDocument } from '../../transport/protocol/document.js';
import type { ConfigCipher, ConfigOptions, EncryptedContent } from '../config.options.js';
import { withStepLimit } from '../limits.js';
import { redact } from '../redact.js';

export function isCipherDocument({ dataId }: DocumentKey): boolean {
  return dataId.startsWith('cipher-');
}

/** The user's filters, and the cipher nearest to the server. */
export class FilterChain {
  constructor(private readonly options: Pick<ConfigOptions, 'filters' | 'cipher'>) {}

  async beforePublish(key: DocumentKey, original: string): Promise<EncryptedContent> {
    const cipher = this.cipherFor(key);
    let content = original;
    for (const [index, filter] of (this.options.filters ?? []).entries()) {
      if (!filter.beforePublish) continue;
      content = await runStep(`filters[${index}]`, key, [content], () => filter.beforePublish!(content, key));
    }
    if (!cipher) return { content };
    let encryptedDataKey: string | undefined;
    const encrypted = await runStep('cipher', key, [content], async () => {
      const result = await cipher.encrypt(content, key);
      encryptedDataKey = result?.encryptedDataKey;
      return result?.content;
    });
    return { content: encrypted, encryptedDataKey };
  }

  async afterRead(key: DocumentKey, stored: StoredDocument): Promise<string> {
    const cipher = this.cipherFor(key);
    const { encryptedDataKey } = stored;
    let { content } = stored;
    if (cipher) {
      const secrets = [content, encryptedDataKey ?? ''];
      content = await runStep('cipher', key, secrets, () => cipher.decrypt({ content, encryptedDataKey }, key));
    }
    for (const [index, filter] of [...(this.options.filters ?? []).entries()].reverse()) {
      if (!filter.afterRead) continue;
      content = await runStep(`filters[${index}]`, key, [content], () => filter.afterRead!(content, key));
    }
    return content;
  }

  private cipherFor(key: DocumentKey): ConfigCipher | undefined {
    if (!isCipherDocument(key)) return undefined;
    if (this.options.cipher) return this.options.cipher;
    throw new NacosError(
      'FILTER_FAILED',
      `The document ${describeDocument(key)} is encrypted, as its name starts with cipher-. Set config.cipher.`,
    );
  }
}

async function runStep(option: string, key: DocumentKey, secrets: string[], step: () => unknown): Promise<string> {
  let problem = 'it returned no text';
  try {
    const result = await withStepLimit(detached(step));
    if (typeof result === 'string') return result;
  } catch (error) {
    problem = redact(messageOf(error), secrets);
  }
  throw new NacosError('FILTER_FAILED', `config.${option} failed on ${describeDocument(key)}: ${problem}.`);
}
