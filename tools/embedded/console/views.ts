// What the console's API answers. The page is compiled against these types too, so this file imports nothing.

/** Only the console's own page can send this header: a browser lets no other origin add one without our consent. */
export const CONSOLE_HEADER = 'x-nacos-console';

export interface SessionView {
  /** Absent while `auth` is off. */
  readonly username?: string;
  readonly namespaces: readonly string[];
}

export interface DocumentEntry {
  readonly name: string;
  readonly group: string;
  /** For a document that does not exist: whether something refers to it, or only its history is left. */
  readonly absence?: 'unpublished' | 'deleted';
  readonly hasVariants?: boolean;
  /** The part of the content in which the search found its text. */
  readonly excerpt?: string;
}

export interface VersionView {
  readonly content: string;
  readonly type: string;
  readonly description?: string;
}

export interface RevisionEntry {
  readonly id: number;
  readonly at: number;
  readonly author: { readonly username?: string; readonly ip?: string };
  readonly action: 'created' | 'updated' | 'deleted';
  /** Of the text after the change. Empty for a deletion. */
  readonly md5: string;
}

export interface RevisionView {
  readonly before?: VersionView;
  readonly after?: VersionView;
}

export interface VariantView {
  readonly name: string;
  readonly betaIps?: readonly string[];
  readonly tag?: string;
  readonly md5: string;
  readonly at: number;
  readonly content: string;
}

export interface ListenerView {
  readonly ip: string;
  readonly port: number;
  readonly appName?: string;
  /** Of the text that it has received. */
  readonly md5: string;
  /** The name of the gray variant that is meant for it. */
  readonly variant?: string;
  readonly isCurrent: boolean;
}

export interface DocumentView {
  /** Absent if the document does not exist. Its MD5 is then empty. */
  readonly current?: VersionView;
  readonly md5: string;
  readonly isEncrypted: boolean;
  readonly mayWrite: boolean;
  readonly history: readonly RevisionEntry[];
  readonly variants: readonly VariantView[];
  readonly listeners: readonly ListenerView[];
}

export interface SyntaxProblem {
  readonly message: string;
  readonly line?: number;
  readonly column?: number;
}

export interface SyntaxView {
  readonly problem?: SyntaxProblem;
}

export interface InstanceView {
  readonly id: string;
  readonly ip: string;
  readonly port: number;
  readonly clusterName: string;
  readonly weight: number;
  readonly healthy: boolean;
  readonly enabled: boolean;
  readonly ephemeral: boolean;
  readonly metadata: Readonly<Record<string, string>>;
}

export interface ServiceEntry {
  readonly name: string;
  readonly group: string;
  readonly instanceCount: number;
  /** The instances that take calls. */
  readonly availableCount: number;
  /** The apps that subscribe or poll. A client with no name stands under its address. */
  readonly subscribers: readonly string[];
}

export interface ServiceView {
  readonly mayWrite: boolean;
  readonly instances: readonly InstanceView[];
}

export interface McpEntry {
  readonly name: string;
  readonly latest: string;
}

export interface McpToolView {
  readonly name: string;
  readonly description?: string;
  readonly enabled: boolean;
}

export interface McpView {
  readonly mayWrite: boolean;
  readonly version: string;
  readonly versions: readonly string[];
  readonly description?: string;
  readonly protocol?: string;
  readonly path?: string;
  /** The service whose instances are the endpoints. */
  readonly service?: { readonly namespace: string; readonly group: string; readonly name: string };
  readonly tools: readonly McpToolView[];
}
