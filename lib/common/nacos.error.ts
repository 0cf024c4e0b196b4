/** Why something failed. Codes are stable across releases; messages are not. */
export type NacosErrorCode =
  /** A module option or `NACOS_*` variable is wrong. */
  | 'INVALID_OPTIONS'
  /** An argument is wrong, by our check or the server's. */
  | 'INVALID_ARGUMENT'
  /** No server answered in time. */
  | 'UNAVAILABLE'
  /** The server answered that it failed. */
  | 'SERVER_ERROR'
  /** The user name or password was refused. */
  | 'LOGIN_FAILED'
  /** The server wants a login, or the account lacks the permission. */
  | 'FORBIDDEN'
  /** This server or transport cannot do it. */
  | 'NOT_SUPPORTED'
  /** The document no longer has the MD5 given as `casMd5`. */
  | 'CAS_CONFLICT'
  /** The app has closed. */
  | 'CLOSED'
  /** A required document does not exist. */
  | 'DOCUMENT_NOT_FOUND'
  /** A document does not parse. */
  | 'DOCUMENT_INVALID'
  /** A required key has no value. */
  | 'KEY_NOT_FOUND'
  /** A value fails its conversion or schema, or its placeholders form a cycle. */
  | 'VALUE_INVALID'
  /** Input is past one of the stated limits. */
  | 'LIMIT_EXCEEDED'
  /** A config filter or the cipher threw, or a cipher is missing. */
  | 'FILTER_FAILED'
  /** The `create` of a `refreshable()` threw. */
  | 'CREATE_FAILED'
  /** No instance can take the call. */
  | 'NO_INSTANCE'
  /** A service answered a call with a failure, or did not answer. */
  | 'CALL_FAILED'
  /** A call to a service was not over by its deadline. */
  | 'CALL_TIMEOUT'
  /** The service's circuit breaker is open, so the call was not sent. */
  | 'CIRCUIT_OPEN'
  /** A lock was still held by another after `waitMs`. */
  | 'LOCK_TIMEOUT'
  /** The lease of a leader or a lock has ended. */
  | 'LEASE_LOST'
  /** The address or port to register cannot be worked out. */
  | 'NO_ADDRESS';

/** It never has a `cause`: the errors of HTTP clients and parsers carry passwords and config text. */
export class NacosError extends Error {
  override readonly name: string = 'NacosError';

  constructor(
    readonly code: NacosErrorCode,
    message: string,
  ) {
    super(message);
    // Until it is first read, V8's stack holds each caller's `this`, which may be a huge, half-built document.
    this.stack = String(this.stack);
  }

  /** Whether the same call may succeed later with nothing changed on our side. */
  get retryable(): boolean {
    return this.code === 'UNAVAILABLE' || this.code === 'SERVER_ERROR';
  }
}

export function hasCode(error: unknown, ...codes: NacosErrorCode[]): error is NacosError {
  return error instanceof NacosError && codes.includes(error.code);
}

/** Whether the server could not be asked or could not answer, as opposed to saying no. */
export function isOutage(error: unknown): error is NacosError {
  return error instanceof NacosError && error.retryable;
}

export function closedError(): NacosError {
  return new NacosError('CLOSED', 'The Nacos client is closed.');
}

export function messageOf(error: unknown): string {
  // Not `instanceof`: under Jest, Node's own errors come from another realm.
  return typeof error === 'object' && error !== null && 'message' in error ? String(error.message) : String(error);
}

/** For work that should fail only with our own errors. Anything else is taken for a fault that may pass. */
export function toNacosError(error: unknown): NacosError {
  return error instanceof NacosError ? error : new NacosError('SERVER_ERROR', messageOf(error));
}
