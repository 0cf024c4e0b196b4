import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { type Log, quote } from '../../common/log.js';
import { messageOf } from '../../common/nacos.error.js';
import { documentId, type DocumentKey, md5Of } from '../../protocol/document.js';
import { DEFAULT_NAMESPACE } from '../../protocol/names.js';
import { isMissingFile } from '../../storage/cache-folder.js';
import { limitError, MAX_DOCUMENT_BYTES } from '../limits.js';
import type { DocumentVersion } from './tracked-document.js';

interface OverrideFile {
  readonly key: DocumentKey;
  readonly path: string;
  readonly dataKeyPath: string;
}

/**
 * The files that operators put over documents, in the Java client's layout. We list the folder rather than try each
 * watched document's path: a check then costs the same for 50,000 documents as for one, and no name can lead outside.
 */
export class OverrideFiles {
  private versions = new Map<string, DocumentVersion>();
  private readonly unreadable = new Set<string>();
  private running?: Promise<void>;
  private next?: Promise<void>;
  private first?: Promise<void>;
  /** Until the first check has ended, `get` cannot be trusted. */
  checked = false;

  constructor(
    private readonly root: string | undefined,
    private readonly log: Log,
    /** Called with a `documentId` when its file has appeared, changed or gone. */
    private readonly onChange: (id: string) => void,
  ) {}

  get(key: DocumentKey): DocumentVersion | undefined {
    return this.versions.size === 0 ? undefined : this.versions.get(documentId(key));
  }

  checkOnce(): Promise<void> {
    return (this.first ??= this.check());
  }

  /** Sees all that was on disk when it was called. Calls that come during a check share the next one. */
  check(): Promise<void> {
    if (!this.running) return (this.running = this.readAll().finally(() => (this.running = undefined)));
    return (this.next ??= this.running.then(() => {
      this.next = undefined;
      return this.check();
    }));
  }

  private async readAll(): Promise<void> {
    const before = this.versions;
    const after = new Map<string, DocumentVersion>();
    for (const file of this.root === undefined ? [] : await this.list(this.root)) {
      const id = documentId(file.key);
      const version = await this.attempt(file.path, () => readOverride(file), before.get(id));
      if (version) after.set(id, isSame(version, before.get(id)) ? before.get(id)! : version);
    }
    this.versions = after;
    this.checked = true;
    for (const id of new Set([...before.keys(), ...after.keys()]))
      if (before.get(id) !== after.get(id)) this.onChange(id);
  }

  private async list(root: string): Promise<OverrideFile[]> {
    const namesIn = async (folder: string): Promise<string[]> =>
      (await this.attempt(folder, () => readdir(folder), undefined)) ?? [];
    if ((await namesIn(join(root, 'data'))).length === 0) return [];
    const tenants = await namesIn(join(root, 'data', 'config-data-tenant'));
    const files: OverrideFile[] = [];
    // A Java 3.x client keeps the default namespace among the tenants. The plain folder comes later, and wins.
    for (const tenant of [...tenants, undefined]) {
      const below = (kind: string): string => (tenant === undefined ? kind : join(`${kind}-tenant`, tenant));
      const folder = join(root, 'data', below('config-data'));
      for (const group of await namesIn(folder)) {
        for (const dataId of await namesIn(join(folder, group))) {
          files.push({
            key: { namespace: tenant ?? DEFAULT_NAMESPACE, group, dataId },
            path: join(folder, group, dataId),
            dataKeyPath: join(root, 'encrypted-data-key', below('failover'), group, dataId),
          });
        }
      }
    }
    return files;
  }

  /** A file that is there but cannot be read costs one warning, and changes nothing. */
  private async attempt<T>(path: string, read: () => Promise<T>, unchanged: T): Promise<T | undefined> {
    try {
      const result = await read();
      this.unreadable.delete(path);
      return result;
    } catch (error) {
      if (isMissingFile(error)) return undefined;
      if (!this.unreadable.has(path)) this.log.warn(`Cannot read the override ${quote(path)}: ${messageOf(error)}`);
      this.unreadable.add(path);
      return unchanged;
    }
  }
}

async function readOverride({ key, path, dataKeyPath }: OverrideFile): Promise<DocumentVersion | undefined> {
  const stats = await stat(path);
  if (!stats.isFile()) return undefined;
  if (stats.size > MAX_DOCUMENT_BYTES) throw limitError('It', 'size');
  const content = new TextDecoder('utf-8', { fatal: true }).decode(await readFile(path));
  const dataKey = key.dataId.startsWith('cipher-') ? await readFile(dataKeyPath, 'utf8').catch(() => '') : '';
  return {
    source: 'override',
    stored: { content, md5: md5Of(content), encryptedDataKey: dataKey.trim() || undefined },
  };
}

function isSame({ stored }: DocumentVersion, other: DocumentVersion | undefined): boolean {
  return stored?.md5 === other?.stored?.md5 && stored?.encryptedDataKey === other?.stored?.encryptedDataKey;
}
