import * as v from 'valibot';
import { detached } from '../common/detached.js';
import { type Log, NO_LOG } from '../common/log.js';
import { checkInput } from '../common/option-schemas.js';

const LEVELS = ['log', 'warn', 'error', 'debug'] as const;

const loggerSchema = v.custom<Partial<Log>>(
  (logger) => LEVELS.some((level) => typeof (logger as Partial<Log> | null)?.[level] === 'function'),
  `must be false, or an object with some of the methods ${LEVELS.join(', ')}`,
);

/** A script's standard output is its result, so only warnings and errors are written, and to standard error. */
const STDERR_LOG: Log = { ...NO_LOG, warn: writeLine, error: writeLine };

/** For the `logger` option of a client outside Nest. */
export function createLog(logger: Partial<Log> | false | undefined): Log {
  if (logger === undefined) return STDERR_LOG;
  if (logger === false) return NO_LOG;
  checkInput(loggerSchema, logger, 'The option logger', 'INVALID_OPTIONS');
  return {
    log: (message) => logger.log?.(message),
    warn: (message) => logger.warn?.(message),
    error: (message) => logger.error?.(message),
    debug: (message) => logger.debug?.(message),
  };
}

/** A line tells of the whole client, so it is written in no request's context. */
export function detachLog(log: Log): Log {
  return {
    log: (message) => detached(() => log.log(message)),
    warn: (message) => detached(() => log.warn(message)),
    error: (message) => detached(() => log.error(message)),
    debug: (message) => detached(() => log.debug(message)),
  };
}

function writeLine(message: string): void {
  process.stderr.write(`[Nacos] ${message}\n`);
}
