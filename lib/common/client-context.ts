import { hideFields } from './hide-fields.js';
import { Lifetime } from './lifetime.js';
import type { Log } from './log.js';
import { ProblemRegistry } from './problems.js';

/** What all parts of one client share. */
export interface ClientContext {
  readonly log: Log;
  readonly problems: ProblemRegistry;
  readonly lifetime: Lifetime;
}

export function createContext(log: Log): ClientContext {
  return { log, problems: hideFields(new ProblemRegistry(log)), lifetime: new Lifetime() };
}
