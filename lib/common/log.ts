/** The part of Nest's `Logger` that plain classes write to. */
export interface Log {
  log(message: string): void;
  warn(message: string): void;
  error(message: string): void;
  debug(message: string): void;
}

export const NO_LOG: Log = { log() {}, warn() {}, error() {}, debug() {} };

const MAX_QUOTED_LENGTH = 300;

/** Makes outside text safe for a log line or an error: quoted, on one line, and of bounded length. */
export function quote(text: string): string {
  return JSON.stringify(text.length > MAX_QUOTED_LENGTH ? `${text.slice(0, MAX_QUOTED_LENGTH)}…` : text);
}
