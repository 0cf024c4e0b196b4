import { hasCode, messageOf } from '../../../lib/common/nacos.error.js';
import { WireError } from '../../../lib/transport/protocol/messages.js';
import { CasRefusal } from '../../memory/documents.js';
import { Refusal } from '../../memory/refusal.js';
import { UnservedFileRefusal } from '../folder/problems.js';
import type { FailureView, RefusalReason } from './views.js';

/** A refusal that the page words itself. */
export class ConsoleRefusal extends Refusal {
  constructor(
    code: number,
    readonly reason: RefusalReason,
    message: string = reason,
  ) {
    super(code, message);
  }
}

/** Runs a check of the user's input, and gives its failure a reason. */
export function checkAs<T>(reason: RefusalReason, check: () => T): T {
  try {
    return check();
  } catch (error) {
    throw new ConsoleRefusal(WireError.badRequest, reason, messageOf(error));
  }
}

function toStatus(error: unknown): number {
  if (error instanceof CasRefusal) return WireError.conflict;
  if (hasCode(error, 'INVALID_ARGUMENT')) return WireError.badRequest;
  return error instanceof Refusal ? error.code : WireError.failed;
}

export function toFailureReply(error: unknown): { status: number; body: FailureView } {
  const [status, message] = [toStatus(error), messageOf(error)];
  if (error instanceof UnservedFileRefusal)
    return { status, body: { message, reason: 'fileInTheWay', subject: error.path } };
  return { status, body: { message, reason: error instanceof ConsoleRefusal ? error.reason : undefined } };
}
