/** What a failed try says of the instance and of the request. */
export type Failure =
  /** No connection came about, so the request went nowhere. */
  | 'unsent'
  /** The connection broke, and the request may have been handled. */
  | 'broken'
  /** The instance cannot serve now, and another one might. */
  | 'unavailable'
  | 'timeout'
  /** The service failed in a way that any instance would, as with status 500. */
  | 'error'
  /** The service works, and said no, as with status 404. */
  | 'rejected'
  /** The fault is the caller's own, and says nothing of the service. */
  | 'local';

/** How a call or one of its tries ended. */
export type Outcome = 'ok' | Failure;

/** How a call ended, as metrics and spans name it. */
export type CallResult = Exclude<Outcome, 'local'> | 'cancelled' | 'no-instance' | 'circuit-open';

interface ErrorFields {
  readonly code?: unknown;
  readonly syscall?: string;
  readonly status?: unknown;
  readonly statusCode?: unknown;
  readonly cause?: ErrorFields;
  readonly errors?: readonly ErrorFields[];
  readonly isUploadFailure?: boolean;
}

const MAX_CAUSES = 5;
const CAUSED_BY_US = /^(?:EMFILE|ENFILE|ERR_INVALID_.*|ERR_UNESCAPED_CHARACTERS|ERR_HTTP_INVALID_HEADER_VALUE)$/;
const CONNECTION_LOST = /^(?:ECONNRESET|EPIPE|ETIMEDOUT|UND_ERR_SOCKET)$/;

export function outcomeOfStatus(status: number): Outcome {
  if (status < 400) return 'ok';
  if (status < 500) return 'rejected';
  return status >= 502 && status <= 504 ? 'unavailable' : 'error';
}

/** Knows the errors of Node's sockets, also inside those of `fetch` and axios, and errors with an HTTP status. */
export function failureOfError(error: unknown): Failure | undefined {
  let link = error as ErrorFields | undefined;
  let ofStatus: Outcome | undefined;
  // A host name with several addresses fails with one error for each.
  for (let depth = 0; link && depth < MAX_CAUSES; depth++, link = link.errors?.[0] ?? link.cause) {
    const { code, syscall, status = link.statusCode } = link;
    if (link.isUploadFailure || CAUSED_BY_US.test(String(code))) return 'local';
    if (syscall === 'connect' || syscall === 'getaddrinfo' || code === 'UND_ERR_CONNECT_TIMEOUT') return 'unsent';
    if (CONNECTION_LOST.test(String(code)) && !link.cause && !link.errors) return 'broken';
    if (typeof status === 'number') ofStatus ??= outcomeOfStatus(status);
  }
  return ofStatus === 'ok' ? undefined : ofStatus;
}

/** Whether the instance itself may be at fault. */
export function isInstanceFailure(outcome: Outcome): boolean {
  return outcome === 'unsent' || outcome === 'broken' || outcome === 'unavailable' || outcome === 'timeout';
}
