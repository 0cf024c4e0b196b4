// `.nacos/seen/namespace=ID/HASH.VERSION`: an empty file for each version that the folder's author has seen. HASH stands for
// the document. Git merges empty files by their names alone, so two clones' notes never conflict.
// This is stored user data: every later release must read it, and also the `synced.json` of earlier ones.
import { closeSync, mkdirSync, openSync, unlinkSync } from 'node:fs';
import { readdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import * as v from 'valibot';
import { parseObject } from '../../../lib/common/json.js';
import { NacosError } from '../../../lib/common/nacos.error.js';
import { documentId, type DocumentKey, md5Of } from '../../../lib/transport/protocol/document.js';
import { scopeOfFolder } from '../../embedded/folder/layout.js';
import { unlessMissing } from '../../embedded/folder/scan.js';
import { ANY_TIME, HASH_LENGTH } from './synced-document.js';

const FOLDER = '.nacos/seen';
const OLD_FILE = '.nacos/synced.json';
const NOTE_NAME = /^([\da-f]+)\.([\da-f]+\.\w+)$/;

const oldFileSchema = v.object({
  format: v.literal(1),
  servers: v.record(v.string(), v.record(v.string(), v.pipe(v.string(), v.regex(/^[\da-f]{32}( [\da-f]{32})?$/)))),
});

export function hashKey(key: DocumentKey): string {
  return md5Of(documentId(key)).slice(0, HASH_LENGTH);
}

export function toNotePath(key: DocumentKey, version: string): string {
  return `${toNotesFolder(key.namespace)}/${hashKey(key)}.${version}`;
}

function toNotesFolder(namespace: string): string {
  return `${FOLDER}/namespace=${encodeURIComponent(namespace)}`;
}

export class Notes {
  /** By the hash of the document. */
  private readonly noted = new Map<string, { readonly namespace: string; readonly versions: Set<string> }>();
  private readonly madeFolders = new Set<string>();

  /** `old` has the versions of `synced.json`, by document id. */
  private constructor(
    private readonly root: string,
    private readonly old: Map<string, string[]>,
  ) {}

  static async open(root: string): Promise<Notes> {
    const notes = new Notes(root, await readOldFile(join(root, OLD_FILE)));
    for (const folder of (await unlessMissing(readdir(join(root, FOLDER)))) ?? []) {
      const namespace = scopeOfFolder(folder)?.namespace;
      if (namespace === undefined) continue;
      for (const name of await readdir(join(root, FOLDER, folder))) {
        const [, hash, version] = NOTE_NAME.exec(name) ?? [];
        if (hash && version) notes.remember(hash, namespace, version);
      }
    }
    return notes;
  }

  namespaces(): string[] {
    const old = Array.from(this.old.keys(), (id) => id.split('/')[0]!);
    return [...new Set([...old, ...Array.from(this.noted.values(), ({ namespace }) => namespace)])];
  }

  versions(key: DocumentKey): string[] {
    return [...(this.noted.get(hashKey(key))?.versions ?? this.old.get(documentId(key)) ?? [])];
  }

  /** Not asynchronous: an empty file takes less time than a trip to the thread pool. */
  add(key: DocumentKey, version: string): void {
    if (this.noted.get(hashKey(key))?.versions.has(version)) return;
    const folder = join(this.root, toNotesFolder(key.namespace));
    if (!this.madeFolders.has(folder)) mkdirSync(folder, { recursive: true });
    this.madeFolders.add(folder);
    closeSync(openSync(join(this.root, toNotePath(key, version)), 'w'));
    this.remember(hashKey(key), key.namespace, version);
  }

  remove(key: DocumentKey, versions: readonly string[] = this.versions(key)): void {
    this.removeByHash(hashKey(key), versions);
  }

  /** After a pull of whole namespaces: forgets the documents that are gone, and `synced.json` once notes say all that it did. */
  async tidy(namespaces: readonly string[], existing: readonly DocumentKey[]): Promise<void> {
    const hashes = new Set(existing.map(hashKey));
    for (const [hash, { namespace, versions }] of this.noted) {
      if (namespaces.includes(namespace) && !hashes.has(hash)) this.removeByHash(hash, [...versions]);
    }
    const unnoted = new Set(existing.filter((key) => !this.noted.has(hashKey(key))).map(documentId));
    const isNeeded = [...this.old.keys()].some((id) => unnoted.has(id) || !namespaces.includes(id.split('/')[0]!));
    if (!isNeeded) await rm(join(this.root, OLD_FILE), { force: true });
  }

  private remember(hash: string, namespace: string, version: string): void {
    if (!this.noted.has(hash)) this.noted.set(hash, { namespace, versions: new Set() });
    this.noted.get(hash)!.versions.add(version);
  }

  private removeByHash(hash: string, versions: readonly string[]): void {
    const note = this.noted.get(hash);
    for (const version of versions) {
      if (!note?.versions.delete(version)) continue;
      unlinkSync(join(this.root, toNotesFolder(note.namespace), `${hash}.${version}`));
    }
  }
}

/** It has a line of fingerprints for each server and document, and no times. */
async function readOldFile(path: string): Promise<Map<string, string[]>> {
  const versions = new Map<string, string[]>();
  const bytes = await unlessMissing(readFile(path));
  if (!bytes) return versions;
  const result = v.safeParse(oldFileSchema, parseObject(new TextDecoder().decode(bytes)));
  if (!result.success) {
    throw new NacosError('INVALID_ARGUMENT', `Cannot read ${path}: it is damaged. Delete it, and pull again.`);
  }
  for (const [id, line] of Object.values(result.output.servers).flatMap((lines) => Object.entries(lines))) {
    const added = line.split(' ').map((md5) => `${md5.slice(0, HASH_LENGTH)}.${ANY_TIME}`);
    versions.set(id, [...(versions.get(id) ?? []), ...added]);
  }
  return versions;
}
