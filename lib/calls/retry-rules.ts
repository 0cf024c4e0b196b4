import type { AxiosError } from 'axios';

/** What a failed try says of the instance and of the request. */
export type Failure =
  /** No connection came about, so the request went nowhere. */
  | 'unsent'
  /** The connection broke, and the request may have been handled. */
  | 'broken'
  /** The instance said that it cannot serve now. */
  | 'unavailable'
  | 'timeout'
  /** The instance gave an answer that another would give too. */
  | 'answered'
  /** The caller cancelled, or asked for something that cannot be done. */
  | 'local';

interface SystemError {
  readonly syscall?: string;
  readonly errors?: readonly SystemError[];
}

const SAFE_METHODS = new Set(['get', 'head', 'options', 'query']);
const LOCAL_CODE = /^ERR_(?:CANCELED|BAD_|FR_|INVALID_|NOT_SUPPORT)/;

export function isSafeMethod(method = 'get'): boolean {
  return SAFE_METHODS.has(method.toLowerCase());
}

export function isUnavailable(status: number): boolean {
  return status >= 502 && status <= 504;
}

export function failureOf({ code = '', message, cause, request, response }: AxiosError): Failure {
  // A host name with several addresses fails with one error for each.
  const { syscall } = (cause as SystemError | undefined)?.errors?.[0] ?? (cause as SystemError | undefined) ?? {};
  if (syscall === 'connect' || syscall === 'getaddrinfo') return 'unsent';
  if (code === 'ECONNABORTED' || code === 'ETIMEDOUT') return 'timeout';
  if (code === 'ECONNRESET' || code === 'EPIPE' || message === 'stream has been aborted') return 'broken';
  if (response) return isUnavailable(response.status) ? 'unavailable' : 'answered';
  // A system call such as `open` is that of a file being uploaded.
  const isOurs = !request || LOCAL_CODE.test(code) || (syscall && syscall !== 'read' && syscall !== 'write');
  return isOurs ? 'local' : 'broken';
}

const REPEATS_PER_CALL = 0.2;
const REPEATS_AT_FIRST = 50;
const MAX_SAVED_REPEATS = 1000;

/** Keeps repeats from multiplying the load on a service that is failing. Calls earn them. */
export class RetryBudget {
  private balance = REPEATS_AT_FIRST;

  earn(): void {
    this.balance = Math.min(MAX_SAVED_REPEATS, this.balance + REPEATS_PER_CALL);
  }

  trySpend(): boolean {
    if (this.balance < 1) return false;
    this.balance--;
    return true;
  }
}
