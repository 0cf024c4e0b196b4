import type { DocumentKey } from '../../../lib/transport/protocol/document.js';
import { WireError } from '../../../lib/transport/protocol/messages.js';
import { Refusal } from '../../memory/refusal.js';

/** What the folder holds and the server does not serve, for the console to show. */
export interface FolderProblems {
  /** By document id: the files whose content cannot be served. */
  readonly files: Map<string, { readonly key: DocumentKey; readonly path: string }>;
  /** The warnings about entries that are no document, such as a file with a wrong name. */
  others: readonly string[];
}

export class UnservedFileRefusal extends Refusal {
  constructor(readonly path: string) {
    super(WireError.conflict, `The write would destroy ${path}, which is not served.`);
  }
}
