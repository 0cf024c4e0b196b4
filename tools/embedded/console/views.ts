// What the console's API answers. The page is compiled against these types too, so this file imports nothing.

/** Only the console's own page can send this header: a browser lets no other origin add one without our consent. */
export const CONSOLE_HEADER = 'x-nacos-console';

/** Why a request was refused, for the page to say in the user's language. */
export type RefusalReason =
  | 'badDataId'
  | 'badGroup'
  | 'badNamespace'
  | 'badAddresses'
  | 'badTag'
  | 'tooManyVariants'
  | 'tooLarge'
  | 'metadataTooLong'
  | 'fileInTheWay'
  | 'revisionGone'
  | 'instanceGone'
  | 'mcpServerGone';

export interface FailureView {
  /** In English. */
  readonly message: string;
  readonly reason?: RefusalReason;
  /** What the reason speaks of, such as a file. */
  readonly subject?: string;
}

export interface SessionView {
  /** Absent while `auth` is off. */
  readonly username?: string;
  readonly namespaces: readonly string[];
  /** Whether the account may also read namespaces that are not listed. */
  readonly readsAll: boolean;
  /** Warnings about entries of the folder that are no document. */
  readonly folderWarnings: readonly string[];
}

export interface DocumentEntry {
  readonly name: string;
  readonly group: string;
  /** For a document that does not exist: whether something refers to it, or only its history is left. */
  readonly absence?: 'unpublished' | 'deleted';
  readonly hasVariants?: boolean;
  readonly hasBadFile?: boolean;
  /** The part of the content or the description in which the search found its text. */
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
  /** Of the texts before and after the change. A creation and a deletion have only one. */
  readonly md5s: readonly string[];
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
  /** The text of the base when the release began. Absent while that is the current text. */
  readonly startedFrom?: string;
}

/** Only an app that acknowledges can say more than `received`. `pinned` is an app that takes no edits. */
export type ClientState = 'rejected' | 'restart-needed' | 'behind' | 'pinned' | 'received' | 'applied';

export interface ClientView {
  /** With `tag`, what a gray release matches. */
  readonly ip: string;
  readonly tag?: string;
  readonly port?: number;
  readonly appName?: string;
  /** Of the latest text that it has received. */
  readonly md5: string;
  /** The name of the gray variant that is meant for it. */
  readonly variant?: string;
  /** Of the text that is meant for it. */
  readonly state: ClientState;
  readonly reason?: string;
}

export interface DocumentView {
  /** Changes with the text, type, description or any gray release. A write names the stamp that its dialog showed. */
  readonly stamp: string;
  /** Absent if the document does not exist. */
  readonly current?: VersionView;
  /** The path of its file, if that holds something which cannot be served. */
  readonly badFile?: string;
  readonly isEncrypted: boolean;
  readonly mayWrite: boolean;
  readonly history: readonly RevisionEntry[];
  readonly variants: readonly VariantView[];
  readonly clients: readonly ClientView[];
}

export interface WriteView {
  /** Of the document after the write. */
  readonly stamp: string;
}

export interface SyntaxProblem {
  readonly message: string;
  readonly line?: number;
  readonly column?: number;
  /** The format in which the text was read. */
  readonly format?: string;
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
  /** The keys of the metadata that come from an operator alone. Nacos can remove no other. */
  readonly addedKeys: readonly string[];
  /** Whether an operator has set more than `enabled`. */
  readonly isEdited: boolean;
  /** Changes with the weight, `enabled` and the metadata. */
  readonly stamp: string;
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
  readonly resolvedVersion: string;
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
  /** What an agent gets that names no version. */
  readonly resolvedVersion: string;
  readonly description?: string;
  readonly protocol?: string;
  readonly path?: string;
  /** The service whose instances are the endpoints. */
  readonly service?: { readonly namespace: string; readonly group: string; readonly name: string };
  readonly tools: readonly McpToolView[];
}
