import { audit, Subject } from 'rxjs';
import type { NacosErrorCode } from '../../common/nacos.error.js';
import { ABSENT_MD5, type DocumentKey, type StoredDocument } from '../../transport/protocol/document.js';
import type { DocumentVariant } from '../../transport/protocol/gray.js';
import type { DocumentSource, DocumentVersion } from '../config.types.js';

// Nothing here holds a config value.

export interface Rejection {
  readonly at: Date;
  /** Of the rejected content. Empty for a deletion. */
  readonly md5: string;
  readonly variant?: DocumentVariant;
  readonly code: NacosErrorCode;
  readonly reason: string;
}

export interface DocumentStatus extends DocumentKey {
  /** A layer of the merged values, or a document watched on its own. */
  readonly role: 'layer' | 'raw';
  /** Of the content in use. `undefined` while there is none, as for an optional import that was skipped. */
  readonly source?: DocumentSource;
  /** Empty for a document that does not exist. */
  readonly md5?: string;
  /** Set while the content in use is a gray variant. */
  readonly variant?: DocumentVariant;
  /** The server has not confirmed the content in use, or its last read failed. */
  readonly stale: boolean;
  /** Since a snapshot was saved, or since other content was taken up. */
  readonly ageMs?: number;
  /** Why the last read failed. */
  readonly failure?: string;
  /** The edit that the server holds and this app has rejected. */
  readonly rejection?: Rejection;
  /** Set while an applied edit has changed keys that the app read only at its start. It names them. */
  readonly restartReason?: string;
}

export interface Refresh extends DocumentKey {
  readonly at: Date;
  readonly source: DocumentSource;
  readonly md5: string;
  readonly variant?: DocumentVariant;
  readonly outcome: 'applied' | 'rejected';
  readonly reason?: string;
}

const KEPT_REFRESHES = 20;

/** What has happened to the documents since they were first loaded. */
export class ConfigActivity {
  /** The last 20, oldest first. */
  refreshes: readonly Refresh[] = [];
  rejectedEdits = 0;
  /** Anything in the status of a document may have changed. */
  readonly touched = new Subject<void>();
  /** Fires once for all the touches that one turn of the event loop brings. It completes when the client closes. */
  readonly changed$ = this.touched.pipe(audit(() => new Promise(setImmediate)));

  /** With a `reason`, the version was rejected. */
  record(key: DocumentKey, version: DocumentVersion, reason?: string): void {
    const result = reason === undefined ? { outcome: 'applied' as const } : { outcome: 'rejected' as const, reason };
    const refresh = { ...key, at: new Date(), source: version.source, ...identifyVersion(version), ...result };
    this.refreshes = Object.freeze([...this.refreshes, Object.freeze(refresh)].slice(-KEPT_REFRESHES));
    if (reason !== undefined) this.rejectedEdits++;
  }
}

/** What names a version in a report. */
export function identifyVersion({ stored }: DocumentVersion): Pick<StoredDocument, 'md5' | 'variant'> {
  return { md5: stored?.md5 ?? ABSENT_MD5, ...(stored?.variant && { variant: stored.variant }) };
}
