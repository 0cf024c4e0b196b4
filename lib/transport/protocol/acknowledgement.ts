// An acknowledgement is an ephemeral instance of a service that stands for one document. So it goes with its process,
// and writes nothing to the server's database.
import * as v from 'valibot';
import type { NamespacedService } from './admin.js';
import { documentId, type DocumentKey } from './document.js';
import type { DocumentVariant } from './gray.js';
import { type Instance, toInstance } from './instance.js';

export const ACKNOWLEDGEMENT_GROUP = 'nacos-nest-acks';

/** What one process did with the latest version of a document that it got. */
export interface Acknowledgement {
  readonly appName?: string;
  /** Its `clientIp`, which a beta matches. */
  readonly address: string;
  /** Empty if it found no such document. */
  readonly md5: string;
  /** Set if that version is a gray variant. */
  readonly variant?: DocumentVariant;
  readonly state: 'applied' | 'rejected' | 'restart-needed';
  /** It names keys, never values. */
  readonly reason?: string;
}

export interface ProcessReport extends Acknowledgement {
  /** Its pid and a random part. Several processes can share an address. */
  readonly id: string;
  /** `closed` is the last word of a process that closed cleanly. `pinned` takes no edits, as with `refresh: false`. */
  readonly mode: 'live' | 'pinned' | 'closed';
  /** It rises with each report. A process that has a beta keeps reporting, as proof of life. */
  readonly beat: number;
}

/** For all keys and values together. */
const MAX_METADATA_LENGTH = 1024;

const metadataSchema = v.object({
  id: v.string(),
  appName: v.optional(v.string()),
  address: v.string(),
  md5: v.optional(v.string(), ''),
  variant: v.optional(v.custom<DocumentVariant>((text) => /^(?:beta$|tag:)/.test(String(text)))),
  state: v.picklist(['applied', 'rejected', 'restart-needed']),
  reason: v.optional(v.string()),
  mode: v.picklist(['live', 'pinned', 'closed']),
  beat: v.pipe(v.string(), v.toNumber()),
});

/** The name has the namespace too, because a transport tells its services apart by group and name alone. */
export function toAcknowledgementService(key: DocumentKey): NamespacedService {
  return { namespace: key.namespace, group: ACKNOWLEDGEMENT_GROUP, name: documentId(key) };
}

export function toAcknowledgementInstance({ reason = '', ...fields }: ProcessReport): Instance {
  const entries = Object.entries(fields).flatMap(([name, value]) => (value === undefined ? [] : [[name, `${value}`]]));
  const room = MAX_METADATA_LENGTH - entries.flat().join('').length - 'reason'.length;
  // A cut must not leave half of a surrogate pair.
  const fitting = reason.length <= room ? reason : `${reason.slice(0, room - 1).replace(/\p{Cs}$/u, '')}…`;
  const metadata = Object.fromEntries(
    [...entries, ['reason', fitting]].filter(([, value]) => value),
  ) as Instance['metadata'];
  // Over HTTP, Nacos knows a client by `ip:port`, so each process needs its own. Nobody can dial a name in `.invalid`.
  return toInstance({ ip: `${fields.id}.invalid`, port: 1, metadata });
}

/** One for each process, also those that have closed in the last 30 s. It skips an instance that is no acknowledgement. */
export function parseAcknowledgements(instances: readonly Pick<Instance, 'metadata'>[]): ProcessReport[] {
  const byId = new Map<string, ProcessReport>();
  for (const { metadata } of instances) {
    const { success, output } = v.safeParse(metadataSchema, metadata);
    // For a moment, a process that closes is listed twice.
    if (success && byId.get(output.id)?.mode !== 'closed') byId.set(output.id, output);
  }
  return [...byId.values()];
}
