import type { Observable } from 'rxjs';
import type { Connection } from '../common/connection.js';
import { NacosError } from '../common/nacos.error.js';
import type { PatternKind } from './protocol/fuzzy-watch.js';
import type { McpDefinition, McpRelease } from './protocol/mcp.js';

/** Watches the names of documents, or of services. A pattern is a `patternId` with `*` at its ends only. */
export interface PatternTransport {
  readonly connection: Connection;
  /** Patterns whose names may have changed. Call `sync` for each. */
  readonly changed$: Observable<string>;
  /** How often to call `sync` with no change, where a push can get lost. */
  readonly refreshMs?: number;
  /** Starts or checks the watch, and gives all names that match. Calls for one pattern must not overlap. */
  sync(pattern: string): Promise<string[]>;
  /** It needs no connection: a new session starts with no watches. */
  unwatch(pattern: string): Promise<void>;
}

/** The server has stopped telling of new names, so the list is not whole. */
export class TooManyMatchesError extends NacosError {
  constructor(message: string) {
    super('LIMIT_EXCEEDED', message);
  }
}

/** Serves the namespace of the naming transport. */
export interface McpTransport {
  readonly connection: Connection;
  /** How often to read a watched server. Nacos pushes no change of one. */
  readonly refreshMs?: number;
  /** Fires when any server has changed, where that is known without asking. */
  readonly changed$?: Observable<unknown>;
  /** With no version it gives the last one released, which need not be the latest. */
  query(name: string, version?: string): Promise<McpDefinition | undefined>;
  release(release: McpRelease): Promise<void>;
}

/** What only some transports have, and only some apps use. Each part is opened once. */
export interface OptionalFeatures {
  openPatterns?(kind: PatternKind): Promise<PatternTransport>;
  openMcp?(): Promise<McpTransport>;
}
