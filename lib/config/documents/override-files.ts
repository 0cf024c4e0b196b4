import { type Stats, unwatchFile, watchFile } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type Observable, Subject } from 'rxjs';
import { CoalescedTask } from '../../common/coalesced-task.js';
import { quote } from '../../common/log.js';
import { messageOf } from '../../common/nacos.error.js';
import { PeriodicTask } from '../../common/periodic-task.js';
import type { ProblemRegistry } from '../../common/problems.js';
import { documentId, type DocumentKey, md5Of } from '../../transport/protocol/document.js';
import { DEFAULT_NAMESPACE } from '../../transport/protocol/names.js';
import { isMissingFile } from '../../common/storage/cache-folder.js';
import type { DocumentVersion } from './document-version.js';
import { isCipherDocument } from './filter-chain.js';
import { readTextFile } from './text-file.js';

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
  /** The paths that have a problem in the registry. */
  private readonly unreadable = new Set<string>();
  private readonly changed = new Subject<string>();
  private readonly scan = new CoalescedTask(() => this.readAll());
  private readonly timer: PeriodicTask;
  private firstCheck?: Promise<void>;
  private isStarted = false;
  private isClosed = false;

  /** Until the first check has ended, `get` cannot be trusted. */
  isChecked = false;
  /** Gives the `documentId` of each file that has appeared, changed or gone. */
  readonly changed$: Observable<string> = this.changed.asObservable();

  constructor(
    private readonly root: string | undefined,
    private readonly periodMs: number,
    private readonly problems: ProblemRegistry,
  ) {
    this.timer = new PeriodicTask(problems, 'Looking for override files', () => this.check());
  }

  get(key: DocumentKey): DocumentVersion | undefined {
    return this.versions.size === 0 ? undefined : this.versions.get(documentId(key));
  }

  checkOnce(): Promise<void> {
    return (this.firstCheck ??= this.check());
  }

  /** Sees all that was on disk when it was called. After the first call, it is repeated by itself. */
  check(): Promise<void> {
    this.start();
    return this.scan.run();
  }

  close(): void {
    this.isClosed = true;
    this.timer.close();
    if (this.root !== undefined) unwatchFile(join(this.root, 'data'), this.onFolderChanged);
    this.changed.complete();
  }

  private start(): void {
    if (this.root === undefined || this.isStarted || this.isClosed) return;
    this.isStarted = true;
    this.timer.start(this.periodMs);
    watchFile(join(this.root, 'data'), { interval: this.periodMs, persistent: false }, this.onFolderChanged);
  }

  /** Most apps never get the folder. `watchFile` waits for it with `stat` too, but runs no JavaScript until it comes. */
  private readonly onFolderChanged = (stats: Stats): void => {
    if (stats.isDirectory()) this.timer.start(this.periodMs);
    else this.timer.close();
    void this.timer.tick();
  };

  private async readAll(): Promise<void> {
    const before = this.versions;
    const after = new Map<string, DocumentVersion>();
    const wereUnreadable = [...this.unreadable];
    this.unreadable.clear();
    for (const file of this.root === undefined ? [] : await this.list(this.root)) {
      const id = documentId(file.key);
      const version = await this.attempt(file.path, () => readOverride(file), before.get(id));
      if (version) after.set(id, isSame(version, before.get(id)) ? before.get(id)! : version);
    }
    this.versions = after;
    this.isChecked = true;
    for (const path of wereUnreadable) if (!this.unreadable.has(path)) this.problems.resolve(path, 'override');
    for (const id of new Set([...before.keys(), ...after.keys()])) {
      if (before.get(id) !== after.get(id)) this.changed.next(id);
    }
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

  /** A file that is there but cannot be read is reported, and changes nothing. */
  private async attempt<T>(path: string, read: () => Promise<T>, unchanged: T): Promise<T | undefined> {
    try {
      return await read();
    } catch (error) {
      if (isMissingFile(error)) return undefined;
      const reason = `Cannot read the override ${quote(path)}: ${messageOf(error)}`;
      this.problems.report(path, { kind: 'override', reason });
      this.unreadable.add(path);
      return unchanged;
    }
  }
}

async function readOverride({ key, path, dataKeyPath }: OverrideFile): Promise<DocumentVersion | undefined> {
  const content = await readTextFile(path);
  if (content === undefined) return undefined;
  const dataKey = isCipherDocument(key) ? await readFile(dataKeyPath, 'utf8').catch(() => '') : '';
  return {
    source: 'override',
    stored: { content, md5: md5Of(content), encryptedDataKey: dataKey.trim() || undefined },
  };
}

function isSame({ stored }: DocumentVersion, other: DocumentVersion | undefined): boolean {
  return stored?.md5 === other?.stored?.md5 && stored?.encryptedDataKey === other?.stored?.encryptedDataKey;
}
