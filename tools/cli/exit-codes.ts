import type { NacosErrorCode } from '../../lib/common/nacos.error.js';

export const EXIT = {
  ok: 0,
  failed: 1,
  usage: 2,
  unreachable: 3,
  refused: 4,
  notFound: 5,
  conflict: 6,
  drift: 7,
  restartNeeded: 8,
  cannotRun: 126,
  noProgram: 127,
} as const;

export const EXIT_HELP = `
Exit codes:
  0  done, or a server or watch was stopped
  1  failed; for doctor, a check failed
  2  a wrong flag, variable or input
  3  Nacos is out of reach
  4  the login or a permission was refused
  5  no such namespace, document, change, variant, key or instance
  6  a conflict: --cas-md5 does not match, or a change would be lost
  7  config diff found a difference
  8  --wait or rollout: a process needs a restart to use the text
  130, 143  cut short by SIGINT, SIGTERM
Once its program has started, exec gives that program's code.`;

const BY_CODE: Partial<Record<NacosErrorCode, number>> = {
  INVALID_OPTIONS: EXIT.usage,
  INVALID_ARGUMENT: EXIT.usage,
  LIMIT_EXCEEDED: EXIT.usage,
  UNAVAILABLE: EXIT.unreachable,
  LOGIN_FAILED: EXIT.refused,
  FORBIDDEN: EXIT.refused,
  DOCUMENT_NOT_FOUND: EXIT.notFound,
  KEY_NOT_FOUND: EXIT.notFound,
  NO_INSTANCE: EXIT.notFound,
  CAS_CONFLICT: EXIT.conflict,
};

export function exitCodeOf(code: NacosErrorCode | undefined): number {
  return (code && BY_CODE[code]) ?? EXIT.failed;
}

/** As a shell does: 128 plus the number of the signal. */
export function exitCodeAfter(signal: unknown): number {
  return signal === 'SIGTERM' ? 143 : 130;
}
