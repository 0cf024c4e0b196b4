import type { DocumentVariant } from '../transport/protocol/gray.js';

export interface AdminScope {
  /** Default: the client's. */
  readonly namespace?: string;
  /** Default: the client's for one document or service, and all groups for a list. */
  readonly group?: string;
}

export interface DocumentFilter extends AdminScope {
  /** A name, in which `*` stands for any text. */
  readonly dataId?: string;
}

export interface HistoryOptions extends AdminScope {
  /** Only this many of the newest changes. Default: all that the server keeps. */
  readonly limit?: number;
}

export interface RollbackOptions extends AdminScope {
  /** The id of a change. Default: the latest one, which is then undone. */
  readonly revision?: string;
}

export interface RollbackResult {
  /** The change whose text the document has now. */
  readonly revision: string;
  readonly md5: string;
  /** `false` if the document already had that text, so that nothing was published. */
  readonly changed: boolean;
}

export interface GrayScope extends AdminScope {
  /** The variant for this tag. Default: the beta. */
  readonly tag?: string;
}

export interface PromotionResult {
  readonly variant: DocumentVariant;
  /** Of the text that the base has now. */
  readonly md5: string;
  /** `false` if the base already had that text, so that the variant was only stopped. */
  readonly changed: boolean;
}

export interface InstanceEdit extends AdminScope {
  readonly ip: string;
  readonly port: number;
  /** Default: the instance at this address in each cluster. */
  readonly clusterName?: string;
  readonly weight?: number;
  /** `false` takes it offline: it stays registered, and clients no longer see it. */
  readonly enabled?: boolean;
  /** Added to what it has. */
  readonly metadata?: Readonly<Record<string, string>>;
}
