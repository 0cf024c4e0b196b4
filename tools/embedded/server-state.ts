import type { Accounts } from './accounts.js';
import type { Documents } from './documents.js';
import type { Settings } from './embedded.options.js';
import type { Pollers } from './pollers.js';
import type { Registry } from './registry.js';

/** What the gRPC and HTTP ports share. */
export interface ServerState {
  readonly settings: Settings;
  readonly accounts: Accounts;
  readonly documents: Documents;
  readonly registry: Registry;
  readonly pollers: Pollers;
}
