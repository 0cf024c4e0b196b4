import { type Clock, SYSTEM_CLOCK } from './clock.js';
import { hideFields } from './hide-fields.js';
import { Lifetime } from './lifetime.js';
import type { Log } from './log.js';
import { ProblemRegistry } from './problems.js';

/** What all parts of one client share. */
export interface ClientContext {
  readonly log: Log;
  readonly clock: Clock;
  readonly problems: ProblemRegistry;
  readonly lifetime: Lifetime;
}

export function createContext(log: Log, clock = SYSTEM_CLOCK): ClientContext {
  return { log, clock, problems: hideFields(new ProblemRegistry(log)), lifetime: new Lifetime() };
}
