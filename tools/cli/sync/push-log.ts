// What pushes have written, kept on the server: in Git it would follow reverts and branches, and not the server.
// Each namespace has up to 32 JSON documents, so that a push of many documents adds few writes, and none of them is large.
// This is stored user data: any change but a new optional field needs a new format version.
import * as v from 'valibot';
import type { DocumentAdmin } from '../../../lib/admin/document-admin.js';
import { forEachConcurrently } from '../../../lib/common/concurrently.js';
import { parseObject } from '../../../lib/common/json.js';
import { hasCode, NacosError } from '../../../lib/common/nacos.error.js';
import type { FullDocument } from '../../../lib/transport/protocol/admin.js';
import { describeDocument, documentId, type DocumentKey } from '../../../lib/transport/protocol/document.js';
import { hashKey } from './notes.js';
import type { RemoteDocument } from './synced-document.js';

export const PUSH_LOG_GROUP = 'nacos-nest-pushes';

const FORMAT_VERSION = 1;
const PARTS = 32;
const PARTS_AT_ONCE = 8;
const PUSHES_KEPT = 4;
const MAX_TRIES = 8;
/** The version of a document that does not exist. */
const NO_VERSION = 'none';

const pushSchema = v.object({
  /** Of the command that made it. */
  id: v.string(),
  /** The version that it was going to replace. Missing if the server already had the text. */
  replaced: v.optional(v.string()),
  /** Of what it wrote. Missing for a deletion. */
  fingerprint: v.optional(v.string()),
  /** The attributes that the folder stated. */
  stated: v.optional(v.array(v.string())),
  repository: v.optional(v.string()),
  /** The Git blob of the text, then of its attributes file, each with the number of commits that must have brought it. */
  blobs: v.optional(v.array(v.tuple([v.string(), v.number()]))),
});
const partSchema = v.object({
  format: v.literal(FORMAT_VERSION),
  /** By the hash of the document, newest first. */
  documents: v.record(v.string(), v.array(pushSchema)),
});

export type Push = v.InferOutput<typeof pushSchema>;

export interface LogEntry {
  readonly key: DocumentKey;
  readonly remote?: RemoteDocument;
  readonly push: Push;
}

interface Part {
  readonly stored?: FullDocument;
  readonly documents: Record<string, Push[]>;
}

export function versionOrNone(remote: RemoteDocument | undefined): string {
  return remote?.version ?? NO_VERSION;
}

export class PushLog {
  private readonly parts = new Map<string, Part>();

  constructor(private readonly admin: DocumentAdmin) {}

  /** An account with no rights on our group finds no pushes. */
  async load(keys: readonly DocumentKey[]): Promise<void> {
    const parts = new Map(keys.map(toPartKey).map((key) => [documentId(key), key]));
    await unlessForbidden(
      forEachConcurrently([...parts], PARTS_AT_ONCE, async ([id, key]) => {
        this.parts.set(id, await this.readPart(key));
      }),
    );
  }

  /** Newest first, without those that were cut before their write. */
  listPushes(key: DocumentKey, remote: RemoteDocument | undefined): Push[] {
    return dropUnwritten(this.parts.get(documentId(toPartKey(key)))?.documents[hashKey(key)], remote);
  }

  /** `false` if the account has no rights on our group. */
  record(entries: readonly LogEntry[]): Promise<boolean> {
    const byPart = new Map<string, LogEntry[]>();
    for (const entry of entries) {
      const id = documentId(toPartKey(entry.key));
      if (!byPart.get(id)?.push(entry)) byPart.set(id, [entry]);
    }
    return unlessForbidden(forEachConcurrently([...byPart.values()], PARTS_AT_ONCE, (some) => this.addToPart(some)));
  }

  private async addToPart(entries: readonly LogEntry[]): Promise<void> {
    const partKey = toPartKey(entries[0]!.key);
    for (let tries = 1, known = this.parts.get(documentId(partKey)); ; tries++, known = undefined) {
      const { stored, documents } = known ?? (await this.readPart(partKey));
      const next = { ...documents };
      for (const { key, remote, push } of entries) {
        next[hashKey(key)] = [push, ...dropUnwritten(documents[hashKey(key)], remote)].slice(0, PUSHES_KEPT);
      }
      const content = JSON.stringify({ format: FORMAT_VERSION, documents: next });
      try {
        return await this.admin.replace(partKey, { content, type: 'json' }, stored);
      } catch (error) {
        // Another push has written to this part, most likely about other documents.
        if (!hasCode(error, 'CAS_CONFLICT') || tries === MAX_TRIES) throw error;
      }
    }
  }

  /** A damaged part counts as empty. That can only cause a conflict, which a pull ends. */
  private async readPart(key: DocumentKey): Promise<Part> {
    const stored = await this.admin.read(key);
    const json = stored && parseObject(stored.content);
    if (Number(json?.format) > FORMAT_VERSION) {
      throw new NacosError('NOT_SUPPORTED', `A later release of nacos-nest wrote ${describeDocument(key)}. Upgrade.`);
    }
    return { stored, documents: v.is(partSchema, json) ? json.documents : {} };
  }
}

function toPartKey(key: DocumentKey): DocumentKey {
  const number = Number.parseInt(hashKey(key).slice(0, 2), 16) % PARTS;
  return { namespace: key.namespace, group: PUSH_LOG_GROUP, dataId: `part-${number}.json` };
}

/** A push is recorded before it writes. If the version that it was going to replace is still there, it never wrote. */
function dropUnwritten(pushes: readonly Push[] = [], remote: RemoteDocument | undefined): Push[] {
  const first = pushes.findIndex(({ replaced }) => replaced !== versionOrNone(remote));
  return first < 0 ? [] : pushes.slice(first);
}

async function unlessForbidden(work: Promise<void>): Promise<boolean> {
  try {
    await work;
    return true;
  } catch (error) {
    if (hasCode(error, 'FORBIDDEN')) return false;
    throw error;
  }
}
