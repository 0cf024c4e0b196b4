import type { NacosClient } from '../../lib/client/nacos-client.js';
import { NacosError } from '../../lib/common/nacos.error.js';
import { isCipherDocument } from '../../lib/config/documents/filter-chain.js';
import { NAMESPACE_HINT } from '../../lib/config/layers/document-layer.js';
import { describeDocument, type DocumentKey } from '../../lib/transport/protocol/document.js';
import { checkName, DEFAULT_GROUP, DEFAULT_NAMESPACE } from '../../lib/transport/protocol/names.js';

/** The document of that name in the group and the namespace of the flags. */
export function keyOf({ parts: { settings } }: NacosClient, dataId: string): DocumentKey {
  const { namespace, config } = settings;
  return { dataId: checkName('dataId', dataId), group: config.group ?? DEFAULT_GROUP, namespace };
}

/** For the commands that would need a cipher for an encrypted document. */
export function plainKeyOf(client: NacosClient, dataId: string): DocumentKey {
  const key = keyOf(client, dataId);
  if (!isCipherDocument(key)) return key;
  const cure = 'Use ConfigManager in an app, which has the cipher.';
  throw new NacosError('INVALID_ARGUMENT', `${dataId} is encrypted, as its name starts with cipher-. ${cure}`);
}

export function missingDocument(key: DocumentKey): NacosError {
  const hint = key.namespace === DEFAULT_NAMESPACE ? '' : ` ${NAMESPACE_HINT}`;
  return new NacosError('DOCUMENT_NOT_FOUND', `The document ${describeDocument(key)} does not exist.${hint}`);
}
