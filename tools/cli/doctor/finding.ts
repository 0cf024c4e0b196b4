export type CheckName =
  | 'servers'
  | 'http'
  | 'grpc'
  | 'login'
  | 'permission'
  | 'namespace'
  | 'documents'
  | 'spring'
  | 'address'
  | 'gray'
  | 'cache';

/** It names documents and keys, never a value. */
export interface Finding {
  readonly check: CheckName;
  /** `warn`: the app starts, but may not do what was meant. `skip`: not checked. */
  readonly status: 'ok' | 'warn' | 'fail' | 'skip';
  /** What was seen. For a failure, its cause. */
  readonly message: string;
  readonly cure?: string;
  /** For `spring`: all the keys, of which the message shows the first. */
  readonly keys?: readonly string[];
}

export function ok(check: CheckName, message: string): Finding {
  return { check, status: 'ok', message };
}

export function skip(check: CheckName, message: string): Finding {
  return { check, status: 'skip', message };
}

export function warn(check: CheckName, message: string, cure: string): Finding {
  return { check, status: 'warn', message, cure };
}

export function fail(check: CheckName, message: string, cure: string): Finding {
  return { check, status: 'fail', message, cure };
}

const MAX_LISTED = 12;

export function listOf(items: readonly string[]): string {
  const more = items.length - MAX_LISTED;
  return items.slice(0, MAX_LISTED).join(', ') + (more > 0 ? ` and ${more} more` : '');
}
