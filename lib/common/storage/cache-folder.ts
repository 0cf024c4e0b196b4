import { appendFileSync, existsSync, mkdirSync, readFileSync, statSync } from 'node:fs';
import { readFile, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Subject } from 'rxjs';
import { BoundedMap } from '../bounded-map.js';
import { CoalescedTask } from '../coalesced-task.js';
import { messageOf } from '../nacos.error.js';
import type { ProblemRegistry } from '../problems.js';
import { withTimeout } from '../waiting.js';
import { copyOlderFiles, isMissingFile, removeAbandonedFiles, writeAtomically } from './atomic-file.js';
import { safeName } from './safe-name.js';
import { decodeRecord, encodeRecord, type SavedRecord } from './saved-record.js';

/** A fixed folder name, then any texts, which are escaped. */
export type RecordPath = readonly [kind: string, ...names: string[]];

/** A hung disk must not hold up a shutdown. */
const FLUSH_TIMEOUT_MS = 2000;
const RECORD_EXTENSION = '.jsonl';
/** On a disk that is read-only for good, what waits for another try must not grow without end. */
const MAX_FAILED_WRITES = 1000;
export const ROUTE_FILE = 'route';

/** Of several clusters at one address, the first to append its route to the note keeps the folder that is named after it. */
export function findFolder(root: string, route: string): string {
  const first = readFileSync(join(root, ROUTE_FILE), 'utf8').split('\n')[0]!.trim();
  return [route, ''].includes(first) ? root : `${root}-${safeName(route)}`;
}

/** Files from before the note were shared by all clusters, so a new folder starts with them. */
export function claimFolder(root: string | undefined, route: string | undefined): string | undefined {
  if (!root || !route) return root;
  const note = join(root, ROUTE_FILE);
  let folder = root;
  try {
    mkdirSync(root, { recursive: true, mode: 0o700 });
    if (!existsSync(note) || statSync(note).size === 0) appendFileSync(note, `${route}\n`, { mode: 0o600 });
    folder = findFolder(root, route);
    if (!existsSync(folder)) copyOlderFiles(root, folder, statSync(note).mtimeMs);
  } catch {
    // The first save reports a disk that fails.
  }
  return folder;
}

/** The folder of one Nacos cluster. Writes happen in the background, and a failing disk is reported, and fails no call. */
export class CacheFolder {
  /** The latest content for each file that is still to be written; `undefined` removes the file. */
  private readonly pending = new Map<string, (() => string) | undefined>();
  /** Writes that the disk refused, and that nothing newer has replaced. */
  private readonly failed = new BoundedMap<string, (() => string) | undefined>(MAX_FAILED_WRITES);
  private readonly sweptFolders = new Set<string>();
  private readonly writer = new CoalescedTask(() => this.writePending());
  /** The first record that was written to each folder. Whatever empties a folder, or clears its old files, takes that one. */
  private readonly firstRecords = new Map<string, string>();
  /** Fires when someone else has removed records. Their owners then save them again. */
  readonly lost$ = new Subject<void>();

  constructor(
    /** `undefined` when saving is turned off. */
    readonly root: string | undefined,
    private readonly problems: ProblemRegistry,
  ) {}

  /** Where the records whose paths start with `path` lie. */
  locateFolder([kind, ...names]: RecordPath): string | undefined {
    return this.root && join(this.root, kind, ...names.map(safeName));
  }

  /** The value must not change afterwards: it is serialised when its turn comes. */
  save(path: RecordPath, value: unknown, confirmedAt?: Date): void {
    if (this.root === undefined) return;
    const savedAt = new Date();
    this.enqueue(this.locateFile(path), () => encodeRecord({ savedAt, confirmedAt, value }));
  }

  remove(path: RecordPath): void {
    if (this.root !== undefined) this.enqueue(this.locateFile(path), undefined);
  }

  /** Writes a file in a format that operators edit, so with no header and no second try. The path must be safe. */
  saveText(file: string, text: string): void {
    this.enqueue(file, () => text);
  }

  async load<T>(path: RecordPath): Promise<SavedRecord<T> | undefined> {
    if (this.root === undefined) return undefined;
    const file = this.locateFile(path);
    try {
      const unwritten = [this.pending, this.failed].find((writes) => writes.has(file));
      const text = unwritten ? unwritten.get(file)?.() : await readFile(file, 'utf8');
      return text === undefined ? undefined : decodeRecord<T>(text);
    } catch (error) {
      // Each lookup in an outage meets the same damaged file, or the same error of the disk, again.
      const topic = (error as NodeJS.ErrnoException).code ?? file;
      if (!isMissingFile(error)) this.problems.warnOnce(`Ignoring the saved file ${file}: ${messageOf(error)}.`, topic);
      return undefined;
    }
  }

  async has(path: RecordPath): Promise<boolean> {
    const file = this.locateFile(path);
    const unwritten = this.pending.get(file) ?? this.failed.get(file);
    return this.root !== undefined && (unwritten !== undefined || (await exists(file)));
  }

  /** A value that seldom changes would otherwise stay old on a disk that has long had room again. */
  retryFailedWrites(): void {
    for (const [file, content] of this.failed) {
      // An operator may have edited a text file since, so only its owner may write it again.
      if (!file.endsWith(RECORD_EXTENSION)) this.forgetFailure(file);
      else if (!this.pending.has(file)) this.enqueue(file, content);
    }
  }

  async checkForLoss(): Promise<void> {
    for (const file of Array.from(this.firstRecords.values())) await this.checkFirstRecord(file);
  }

  flush(): Promise<void> {
    return this.writer.run();
  }

  close(): Promise<void> {
    this.retryFailedWrites();
    return withTimeout(
      this.checkForLoss().then(() => this.flush()),
      FLUSH_TIMEOUT_MS,
      () => this.pending.clear(),
    );
  }

  private locateFile(path: RecordPath): string {
    return this.locateFolder(path) + RECORD_EXTENSION;
  }

  private enqueue(file: string, content: (() => string) | undefined): void {
    this.pending.set(file, content);
    void this.writer.run();
  }

  private async writePending(): Promise<void> {
    for (const [file, content] of this.pending) {
      await this.write(file, content);
      // The entry stayed so that `load` could see it. One that was replaced meanwhile goes to the back of the queue.
      const latest = this.pending.get(file);
      if (this.pending.delete(file) && latest !== content) this.pending.set(file, latest);
    }
  }

  private async write(file: string, content: (() => string) | undefined): Promise<void> {
    const folder = dirname(file);
    try {
      // This write would hide the loss.
      await this.checkFirstRecord(file);
      if (content) {
        await writeAtomically(file, content);
        if (file.endsWith(RECORD_EXTENSION) && !this.firstRecords.has(folder)) this.firstRecords.set(folder, file);
        // Another process may be renaming or sweeping the same files.
        if (!this.sweptFolders.has(folder)) await removeAbandonedFiles(folder).catch(() => undefined);
        this.sweptFolders.add(folder);
      } else {
        if (this.firstRecords.get(folder) === file) this.firstRecords.delete(folder);
        if (await exists(file)) await rm(file, { force: true });
      }
      this.forgetFailure(file);
    } catch (error) {
      const reason =
        `Cannot write to the cache folder, so a start with Nacos down may fail or use older values: ` +
        `${messageOf(error)}. Set cacheDir to a writable folder, or to false.`;
      if (this.failed.size === 0) this.problems.report(this, { kind: 'storage', reason });
      this.failed.set(file, content);
    }
  }

  private async checkFirstRecord(file: string): Promise<void> {
    const isFirst = (): boolean => this.firstRecords.get(dirname(file)) === file;
    if (!isFirst() || !(await stat(file).then(() => false, isMissingFile)) || !isFirst()) return;
    this.firstRecords.clear();
    this.lost$.next();
  }

  private forgetFailure(file: string): void {
    if (this.failed.delete(file) && this.failed.size === 0) this.problems.resolve(this, 'storage');
  }
}

/** A file that cannot even be seen cannot be loaded either. */
function exists(file: string): Promise<boolean> {
  return stat(file).then(Boolean, () => false);
}
