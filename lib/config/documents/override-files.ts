import { type Stats, unwatchFile, watchFile } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { join, relative, sep } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { CoalescedTask } from '../../common/coalesced-task.js';
import { quote } from '../../common/log.js';
import { messageOf } from '../../common/nacos.error.js';
import { PeriodicTask } from '../../common/periodic-task.js';
import type { ProblemRegistry } from '../../common/problems.js';
import { documentId, type DocumentKey, md5Of } from '../../transport/protocol/document.js';
import { DEFAULT_NAMESPACE } from '../../transport/protocol/names.js';
import { isMissingFile } from '../../common/storage/atomic-file.js';
import { PolledFolder } from '../../common/storage/polled-file.js';
import type { DocumentVersion } from '../config.types.js';
import { isCipherDocument } from './filter-chain.js';
import { readTextFile } from './text-file.js';

/**
 * The files that operators put over documents, in the Java client's layout. We list the folder rather than try each
 * watched document's path: a check then costs the same for 50,000 documents as for one, and no name can lead outside.
 */
export class OverrideFiles {
  private versions = new Map<string, DocumentVersion>();
  /** The paths that have a problem in the registry. */
  private readonly unreadable = new Set<string>();
  private readonly scan = new CoalescedTask(() => this.readAll());
  private readonly files = new PolledFolder(readTextFile);
  private readonly closing = new AbortController();
  private readonly timer: PeriodicTask;
  private firstCheck?: Promise<void>;

  constructor(
    private readonly root: string | undefined,
    private readonly periodMs: number,
    private readonly problems: ProblemRegistry,
    /** Gets the `documentId` of each file that has appeared, changed or gone. */
    private readonly onChanged: (id: string) => void,
  ) {
    this.timer = new PeriodicTask(problems, 'Looking for override files', () => this.check());
  }

  get(key: DocumentKey): DocumentVersion | undefined {
    return this.versions.size === 0 ? undefined : this.versions.get(documentId(key));
  }

  /** Until this has ended, `get` cannot be trusted. */
  checkOnce(): Promise<void> {
    return this.firstCheck ?? this.check();
  }

  /** Sees all that was on disk when it was called. After the first call, it is repeated by itself. */
  check(): Promise<void> {
    if (this.firstCheck) return this.scan.run();
    if (this.root !== undefined && !this.closing.signal.aborted) {
      this.timer.start(this.periodMs);
      watchFile(join(this.root, 'data'), { interval: this.periodMs, persistent: false }, this.onFolderChanged);
    }
    return (this.firstCheck = this.scan.run());
  }

  close(): void {
    this.closing.abort();
    this.timer.close();
    if (this.root !== undefined) unwatchFile(join(this.root, 'data'), this.onFolderChanged);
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
    // A Java 3.x client keeps the default namespace among the tenants. The plain folder sorts later, and wins.
    for (const file of this.files.follow(await this.list())) {
      const { key, dataKeyPath } = parsePath(this.root!, file.path);
      const known = before.get(documentId(key));
      const version = await this.attempt(file.path, known, async () => {
        const content = await file.read(this.closing.signal);
        if (content === undefined) return undefined;
        const dataKey = isCipherDocument(key) ? await readFile(dataKeyPath, 'utf8').catch(() => '') : '';
        const stored = { content, md5: md5Of(content), encryptedDataKey: dataKey.trim() || undefined };
        return isDeepStrictEqual(stored, known?.stored) ? known : { source: 'override' as const, stored };
      });
      if (version) after.set(documentId(key), version);
    }
    this.versions = after;
    for (const path of wereUnreadable) if (!this.unreadable.has(path)) this.problems.resolve(path, 'override');
    for (const id of new Set([...before.keys(), ...after.keys()])) {
      if (before.get(id) !== after.get(id)) this.onChanged(id);
    }
  }

  private async list(): Promise<string[]> {
    const data = this.root && join(this.root, 'data');
    if (!data || (await this.listBelow(data, 1)).length === 0) return [];
    const ofTenants = await this.listBelow(join(data, 'config-data-tenant'), 3);
    return [...ofTenants, ...(await this.listBelow(join(data, 'config-data'), 2))];
  }

  private async listBelow(folder: string, depth: number): Promise<string[]> {
    if (depth === 0) return [folder];
    const names = (await this.attempt<string[]>(folder, [], () => readdir(folder))) ?? [];
    return (await Promise.all(names.map((name) => this.listBelow(join(folder, name), depth - 1)))).flat();
  }

  /** A file that is there but cannot be read is reported, and changes nothing. */
  private async attempt<T>(path: string, unchanged: T, read: () => Promise<T>): Promise<T | undefined> {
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

function parsePath(root: string, path: string): { key: DocumentKey; dataKeyPath: string } {
  const steps = relative(join(root, 'data'), path).split(sep).slice(1);
  const [dataId, group, tenant] = steps.toReversed() as [string, string, string?];
  return {
    key: { namespace: tenant ?? DEFAULT_NAMESPACE, group, dataId },
    dataKeyPath: join(root, 'encrypted-data-key', tenant ? 'failover-tenant' : 'failover', ...steps),
  };
}
