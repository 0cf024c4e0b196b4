import { hasCode, NacosError } from '../../common/nacos.error.js';
import { typeByExtension, typeNamed } from '../../transport/protocol/document-type.js';
import { describeDocument, type DocumentKey } from '../../transport/protocol/document.js';
import { describeVariant } from '../../transport/protocol/gray.js';
import { casConflict } from '../../transport/transport.error.js';
import type { ConfigTransport, DocumentDetails, DocumentWrite } from '../../transport/transport.js';
import type { PublishOptions } from '../config.types.js';

/**
 * Completes a publish from the document as the server holds it. Nacos resets the type and the description if a publish
 * leaves them out, and it creates a deleted document again whatever the `casMd5`.
 */
export async function prepareWrite(
  transport: ConfigTransport,
  key: DocumentKey,
  options: PublishOptions,
  /** Reads nothing if the type and the description are given, and so resets the fields `use`, `effect` and `schema`. */
  { maySkipRead = false } = {},
): Promise<Omit<DocumentWrite, 'content'>> {
  const isGray = options.betaIps !== undefined || options.tag !== undefined;
  const gray = isGray ? (await import('../../transport/protocol/gray-rule.js')).checkGrayRule(options) : undefined;
  const casMd5 = options.casMd5 === undefined ? undefined : checkMd5(options.casMd5);
  const isComplete = maySkipRead && !casMd5 && options.type != null && options.description != null;
  // An account that may only write can still publish. So can someone who repairs a document that the server fails to read,
  // unless the publish would then have to guess its type or skip the check of `casMd5`.
  const doWithout = (error: unknown): DocumentDetails => {
    if (hasCode(error, 'FORBIDDEN', 'NOT_SUPPORTED', 'INVALID_ARGUMENT')) return {};
    if (hasCode(error, 'SERVER_ERROR') && !casMd5 && (options.type ?? typeByExtension(key.dataId))) return {};
    throw error;
  };
  const present = isComplete ? {} : await transport.describe(key).catch(doWithout);
  if (casMd5 && present === undefined) {
    throw new NacosError('CAS_CONFLICT', `Nothing was published: ${describeDocument(key)} does not exist any more.`);
  }
  // A cluster with embedded storage would turn the write down, and yet serve its text to every client.
  if (casMd5 && present?.row && present.row.md5 !== casMd5) throw await conflictOf(transport, key, casMd5);
  const type = typeNamed(options.type) ?? options.type ?? present?.type ?? typeByExtension(key.dataId) ?? 'text';
  const attributes = { ...present?.attributes, desc: options.description ?? present?.attributes?.desc };
  return { type, casMd5, attributes, ...(gray && { gray }) };
}

export async function sendWrite(transport: ConfigTransport, key: DocumentKey, write: DocumentWrite): Promise<void> {
  try {
    await transport.publish(key, write);
  } catch (error) {
    throw hasCode(error, 'CAS_CONFLICT') ? await conflictOf(transport, key, write.casMd5) : error;
  }
}

/** It explains a conflict that comes from editing a gray variant in the belief that it was the base. */
async function conflictOf(transport: ConfigTransport, key: DocumentKey, casMd5?: string): Promise<NacosError> {
  const seen = await transport.read(key).catch(() => undefined);
  if (!seen?.variant || seen.md5 !== casMd5) return casConflict();
  const message =
    `Nothing was published: casMd5 is that of ${describeVariant(seen.variant)} of ${describeDocument(key)}. Start the edit ` +
    'from the base, which getDocument gives with { base: true }, and "config get" with --base.';
  return new NacosError('CAS_CONFLICT', message);
}

/** With a blank MD5, the server would publish without any check. */
function checkMd5(given: unknown): string {
  const md5 = typeof given === 'string' ? given.trim().toLowerCase() : '';
  if (/^\w+$/.test(md5)) return md5;
  throw new NacosError('CAS_CONFLICT', 'Nothing was published: casMd5 must be the md5 that getDocument gave.');
}
