import { messageOf } from '../../../../lib/common/nacos.error.js';
import { WireError } from '../../../../lib/transport/protocol/messages.js';
import { CasRejection } from '../../../memory/documents.js';
import { Rejection } from '../../../memory/rejection.js';
import type { Reply } from '../exchange.js';

export const NOT_FOUND = { code: 20_004, message: 'resource not found' };

export function success(data: unknown): Reply {
  return { body: { code: 0, message: 'success', data } };
}

/** Nacos has many more codes for what a handler rejects. Clients go by the status and the words. */
export function failureOf(error: unknown): Reply {
  const status = error instanceof Rejection ? error.code : WireError.failed;
  const data = messageOf(error);
  if (error instanceof CasRejection) return { status, body: { code: 20_005, message: 'resource conflict', data } };
  if (status === 404) return { status, body: { ...NOT_FOUND, data } };
  if (status === WireError.badRequest)
    return { status, body: { code: 20_002, message: 'parameter validate error', data } };
  return { status, body: { code: 30_000, message: 'server error', data } };
}
