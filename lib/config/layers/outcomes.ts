import type { Observable } from 'rxjs';
import type { DocumentKey } from '../../transport/protocol/document.js';
import type { DocumentVariant } from '../../transport/protocol/gray.js';
import { identifyVersion } from '../documents/document-version.js';
import type { WatchedDocument } from '../documents/watched-document.js';

/** What the app did with one version of a document. */
export interface VersionOutcome {
  /** Empty if the document does not exist. */
  readonly md5: string;
  readonly variant?: DocumentVariant;
  readonly state: 'applied' | 'rejected' | 'restart-needed';
  /** It names keys, never values. */
  readonly reason?: string;
}

export interface LayerOutcome {
  readonly key: DocumentKey;
  /** `false` if the layer keeps its first content, and so answers no later version. */
  readonly refresh: boolean;
  /** Of the server's latest version that the app has checked. Missing while it has only a saved copy, or nothing. */
  readonly outcome?: VersionOutcome;
}

/** The Nacos layers of one app. Local files are not among them. */
export interface LayerOutcomes {
  list(): LayerOutcome[];
  /** Fires when `list()` may give something new. It completes when the client closes. */
  readonly changed$: Observable<void>;
}

/** It is read from the document's status, so the two cannot differ. */
export function findOutcome(document: WatchedDocument): VersionOutcome | undefined {
  const { source, md5, variant, rejection, restartReason } = document.status();
  const { answer } = document.lastRead;
  if (!answer) return undefined;
  if (source === 'override' || (rejection && document.override)) {
    return { ...identifyVersion(answer), state: 'rejected', reason: 'An override file replaces the document.' };
  }
  if (rejection) return { md5: rejection.md5, variant: rejection.variant, state: 'rejected', reason: rejection.reason };
  if (source !== 'server') return undefined;
  return { md5: md5!, variant, state: restartReason ? 'restart-needed' : 'applied', reason: restartReason };
}
