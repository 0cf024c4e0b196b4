import { readFile, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Log } from '../common/log.js';
import { messageOf } from '../common/nacos.error.js';
import { withTimeout } from '../common/waiting.js';
import { removeAbandonedFiles, writeAtomically } from './atomic-file.js';
import { safeName } from './safe-name.js';
import { decodeRecord, encodeRecord, type SavedRecord } from './saved-record.js';

/** A fixed folder name, then any texts, which are escaped. */
export type RecordPath = readonly [kind: string, ...names: string[]];

/** A hung disk must not hold up a shutdown. */
const FLUSH_TIMEOUT_MS = 2000;
const RECORD_EXTENSION = '.jsonl';
/** On a disk that is read-only for good, what waits for another try must not grow without end. */
const MAX_FAILED_WRITES = 1000;

export function isMissingFile(error: unknown): boolean {
  const { code } = error as NodeJS.ErrnoException;
  return code === 'ENOENT' || code === 'ENOTDIR';
}

/** The folder of one Nacos cluster. Writes happen in the background, and disk trouble costs a warning, never an error. */
export class CacheFolder {
  /** The latest content for each file that is still to be written; `undefined` removes the file. */
  private readonly pending = new Map<string, (() => string) | undefined>();
  /** Writes that the disk refused, and that nothing newer has replaced. */
  private readonly failed = new Map<string, (() => string) | undefined>();
  private readonly sweptFolders = new Set<string>();
  /** Damaged files, and the codes of errors, that the log has heard of. Each lookup in an outage meets them again. */
  private readonly reported = new Set<string>();
  private writing?: Promise<void>;

  constructor(
    /** `undefined` when saving is turned off. */
    readonly root: string | undefined,
    private readonly log: Log,
  ) {}

  /** The value must not change afterwards: it is serialised when its turn comes. */
  save(path: RecordPath, value: unknown): void {
    if (this.root === undefined) return;
    const savedAt = new Date();
    this.enqueue(fileOf(this.root, path), () => encodeRecord({ savedAt, value }));
  }

  remove(path: RecordPath): void {
    if (this.root !== undefined) this.enqueue(fileOf(this.root, path), undefined);
  }

  /** Writes a file in a format that operators edit, so with no header and no second try. The caller vouches for the path. */
  saveText(file: string, text: string): void {
    this.enqueue(file, () => text);
  }

  async load<T>(path: RecordPath): Promise<SavedRecord<T> | undefined> {
    if (this.root === undefined) return undefined;
    const file = fileOf(this.root, path);
    try {
      const unwritten = [this.pending, this.failed].find((writes) => writes.has(file));
      const text = unwritten ? unwritten.get(file)?.() : await readFile(file, 'utf8');
      return text === undefined ? undefined : decodeRecord<T>(text);
    } catch (error) {
      const problem = (error as NodeJS.ErrnoException).code ?? file;
      if (isMissingFile(error) || this.reported.has(problem)) return undefined;
      this.reported.add(problem);
      this.log.warn(`Ignoring the saved file ${file}: ${messageOf(error)}.`);
      return undefined;
    }
  }

  /** A value that seldom changes would otherwise stay old on a disk that has long had room again. */
  retryFailedWrites(): void {
    for (const [file, content] of this.failed)
      if (file.endsWith(RECORD_EXTENSION) && !this.pending.has(file)) this.enqueue(file, content);
  }

  async flush(): Promise<void> {
    await this.writing;
  }

  close(): Promise<void> {
    this.retryFailedWrites();
    return withTimeout(this.flush(), FLUSH_TIMEOUT_MS, () => this.pending.clear());
  }

  private enqueue(file: string, content: (() => string) | undefined): void {
    this.pending.set(file, content);
    this.writing ??= this.writePending();
  }

  private async writePending(): Promise<void> {
    for (const [file, content] of this.pending) {
      await this.write(file, content);
      // The entry stayed so that `load` could see it. One that was replaced meanwhile goes to the back of the queue.
      const latest = this.pending.get(file);
      if (this.pending.delete(file) && latest !== content) this.pending.set(file, latest);
    }
    this.writing = undefined;
  }

  private async write(file: string, content: (() => string) | undefined): Promise<void> {
    try {
      if (content) await writeAtomically(file, content());
      else await removeIfThere(file);
      this.failed.delete(file);
      if (content) await this.sweepOnce(dirname(file));
    } catch (error) {
      if (this.failed.size === 0) {
        this.log.warn(
          `Cannot write to the cache folder, so a start with Nacos down may fail or use older values: ` +
            `${messageOf(error)}. Set cacheDir to a writable folder, or to false.`,
        );
      }
      this.failed.set(file, content);
      const [oldest = file] = this.failed.keys();
      if (this.failed.size > MAX_FAILED_WRITES) this.failed.delete(oldest);
    }
  }

  private async sweepOnce(folder: string): Promise<void> {
    if (this.sweptFolders.has(folder)) return;
    this.sweptFolders.add(folder);
    // Another process may be renaming or sweeping the same files.
    await removeAbandonedFiles(folder).catch(() => undefined);
  }
}

/** A file that cannot even be seen cannot be loaded either. */
async function removeIfThere(file: string): Promise<void> {
  if (await stat(file).catch(() => undefined)) await rm(file, { force: true });
}

function fileOf(root: string, [kind, ...names]: RecordPath): string {
  return `${join(root, kind, ...names.map(safeName))}${RECORD_EXTENSION}`;
}
