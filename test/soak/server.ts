import { aesCipher, type Instance } from '../../lib/index.js';
import type { GrayIdentity } from '../../lib/transport/protocol/gray.js';
import type { FaultProxy } from '../support/fault-proxy.js';

export const CIPHER = aesCipher();

/** How one app reaches the server. */
export interface Access {
  proxy: FaultProxy;
  namespace?: string;
  username?: string;
  password?: string;
}

/** The server of a soak, as its operator sees it. Nothing here goes through an app's proxy. */
export interface SoakServer {
  readonly namespace: string;
  /** Timeouts and leases are multiplied by this. */
  readonly slowness: number;
  /** Whether it has watches by pattern and the MCP registry. */
  readonly isNacos3: boolean;
  /** The faults of the server itself, by name. `username` is the account of the app that the fault is aimed at. */
  readonly faults: Record<string, (username: string) => unknown>;
  admit(): Promise<Access>;
  restoreRights(username: string): void;

  /** Brings what `contentOf` and `instances` give up to date. */
  refresh(): Promise<void>;
  /** The plain text that such a client gets. */
  contentOf(dataId: string, client?: GrayIdentity): string | undefined;
  /** Also those that are disabled. */
  instances(service: string, group?: string): readonly Instance[];
  hasBeta(dataId: string): Promise<boolean>;

  /** With no content, it removes the document. */
  write(dataId: string, content?: string): Promise<void>;
  stopBeta(dataId: string): Promise<void>;
  switchMcpTool(server: string, tool: string, enabled: boolean): Promise<void>;
  /** Resolves when a request that its sender has given up can no longer be carried out. */
  untilIdle(): Promise<void>;
}
