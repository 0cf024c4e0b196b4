import { readFile, rm } from 'node:fs/promises';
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

export function isMissingFile(error: unknown): boolean {
  const { code } = error as NodeJS.ErrnoException;
  return code === 'ENOENT' || code === 'ENOTDIR';
}

/** The folder of one Nacos cluster. Writes happen in the background, and disk trouble costs a warning, never an error. */
export class CacheFolder {
  /** The latest content for each file that is still to be written; `undefined` removes the file. */
  private readonly pending = new Map<string, (() => string) | undefined>();
  private readonly sweptFolders = new Set<string>();
  private writing?: Promise<void>;
  private failing = false;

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

  /** Writes a file in a format that operators edit, so with no header. The caller vouches for the path. */
  saveText(file: string, text: string): void {
    this.enqueue(file, () => text);
  }

  async load<T>(path: RecordPath): Promise<SavedRecord<T> | undefined> {
    if (this.root === undefined) return undefined;
    const file = fileOf(this.root, path);
    try {
      const text = this.pending.has(file) ? this.pending.get(file)?.() : await readFile(file, 'utf8');
      return text === undefined ? undefined : decodeRecord<T>(text);
    } catch (error) {
      if (!isMissingFile(error)) this.log.warn(`Ignoring the saved file ${file}: ${messageOf(error)}.`);
      return undefined;
    }
  }

  async flush(): Promise<void> {
    await this.writing;
  }

  close(): Promise<void> {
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
      if (!content) return await rm(file, { force: true });
      await writeAtomically(file, content());
      this.failing = false;
      await this.sweepOnce(dirname(file));
    } catch (error) {
      if (!this.failing) {
        this.log.warn(
          `Cannot write to the cache folder, so a start with Nacos down may fail or use older values: ` +
            `${messageOf(error)}. Set cacheDir to a writable folder, or to false.`,
        );
      }
      this.failing = true;
    }
  }

  private async sweepOnce(folder: string): Promise<void> {
    if (this.sweptFolders.has(folder)) return;
    this.sweptFolders.add(folder);
    // Another process may be renaming or sweeping the same files.
    await removeAbandonedFiles(folder).catch(() => undefined);
  }
}

function fileOf(root: string, [kind, ...names]: RecordPath): string {
  return `${join(root, kind, ...names.map(safeName))}.jsonl`;
}
