import { NacosError } from '../common/nacos.error.js';
import { md5Of, type StoredDocument } from './protocol/document.js';
import { variantInReply } from './protocol/gray.js';
import type { ReplyOf } from './protocol/messages.js';

/** gRPC and the v3 HTTP API answer a read with the same object. */
export function documentInReply(reply: Partial<ReplyOf<'ConfigQueryRequest'>>): StoredDocument {
  const { content, md5, contentType, encryptedDataKey } = reply;
  if (typeof content !== 'string') throw new NacosError('SERVER_ERROR', 'The reply has no content.');
  const variant = variantInReply(reply.beta, reply.tag);
  return {
    content,
    md5: md5 || md5Of(content),
    type: contentType || undefined,
    encryptedDataKey: encryptedDataKey || undefined,
    ...(variant && { variant }),
  };
}
