import { NacosError } from '../../../lib/common/nacos.error.js';
import { isCipherDocument } from '../../../lib/config/documents/filter-chain.js';
import { formatOf, parseDocument, parseParts, statedFormatOf } from '../../../lib/config/formats/parse-document.js';
import { type ConfigSettings, planLayers } from '../../../lib/config/layers/layer-plan.js';
import type { Layer } from '../../../lib/config/values/config-values.js';
import { treeOfObject } from '../../../lib/config/values/tree-builder.js';
import { ValuesBuilder } from '../../../lib/config/values/values-builder.js';
import { describeDocument, type DocumentKey } from '../../../lib/transport/protocol/document.js';
import type { Comparison } from './comparison.js';
import type { SyncedDocument } from './sync-scope.js';

/** What is wrong with a document that is about to be published, if anything. */
export async function problemOfDocument(
  { key, wanted, remote }: Comparison,
  checksSyntax: boolean,
): Promise<string | undefined> {
  if (!wanted) return undefined;
  const subject = describeDocument(key);
  if (isCipherDocument(key)) {
    const losesKey = remote?.encryptedDataKey && !wanted.encryptedDataKey;
    return losesKey ? `${subject} is encrypted on the server, and the folder has no data key for its text.` : undefined;
  }
  const format = statedFormatOf(key.dataId, wanted.type);
  return format && checksSyntax ? problemOf(() => parseParts(subject, wanted.content, format)) : undefined;
}

/** Merges and checks an app's documents as the app would at its start. `read` gives each document. */
export function problemOfApp(
  settings: ConfigSettings,
  read: (key: DocumentKey) => Promise<SyncedDocument | undefined>,
): Promise<string | undefined> {
  const { profiles, config } = settings;
  const subject = profiles.length > 0 ? `With the profile ${profiles.join('+')}` : 'With no profile';
  return problemOf(async () => {
    const layers: Layer[] = [{ layer: 'defaults', tree: treeOfObject('config.defaults', config.defaults ?? {}) }];
    for (const { key, kind } of planLayers(settings)) {
      const document = await read(key);
      if (!document && kind === 'import')
        throw new NacosError('DOCUMENT_NOT_FOUND', `${describeDocument(key)} would not exist.`);
      if (!document) continue;
      if (isCipherDocument(key))
        throw new NacosError('FILTER_FAILED', `${key.dataId} is encrypted, and only the app has its cipher.`);
      const format = formatOf(key.dataId, document.type, config.fileExtension);
      layers.push({
        layer: key.dataId,
        tree: await parseDocument(describeDocument(key), document.content, format, profiles),
      });
    }
    layers.push({ layer: 'overrides', tree: treeOfObject('config.overrides', config.overrides ?? {}) });
    await new ValuesBuilder(settings).build(layers);
  }).then((problem) => problem && `${subject}: ${problem}`);
}

const CODES_OF_BAD_CONFIG = new Set([
  'DOCUMENT_NOT_FOUND',
  'DOCUMENT_INVALID',
  'KEY_NOT_FOUND',
  'VALUE_INVALID',
  'LIMIT_EXCEEDED',
  'FILTER_FAILED',
]);

async function problemOf(check: () => Promise<unknown>): Promise<string | undefined> {
  try {
    await check();
    return undefined;
  } catch (error) {
    if (error instanceof NacosError && CODES_OF_BAD_CONFIG.has(error.code)) return error.message;
    throw error;
  }
}
