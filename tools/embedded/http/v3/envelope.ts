import { messageOf } from '../../../../lib/common/nacos.error.js';
import { WireError } from '../../../../lib/transport/protocol/messages.js';
import { CasRefusal } from '../../../memory/documents.js';
import { Refusal } from '../../../memory/refusal.js';
import type { RouteReply } from '../exchange.js';

export const NOT_FOUND = { code: 20_004, message: 'resource not found' };

export function success(data: unknown): RouteReply {
  return { body: { code: 0, message: 'success', data } };
}

/** Nacos has many more codes for what a handler rejects. Clients go by the status and the words. */
export function toFailureReply(error: unknown): RouteReply {
  const status = error instanceof Refusal ? error.code : WireError.failed;
  const data = messageOf(error);
  if (error instanceof CasRefusal) return { status, body: { code: 20_005, message: 'resource conflict', data } };
  if (status === 404) return { status, body: { ...NOT_FOUND, data } };
  if (status === WireError.badRequest)
    return { status, body: { code: 20_002, message: 'parameter validate error', data } };
  return { status, body: { code: 30_000, message: 'server error', data } };
}
