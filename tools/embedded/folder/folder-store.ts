import { mkdir, rm, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { quote } from '../../../lib/common/log.js';
import { hasCode, messageOf, NacosError } from '../../../lib/common/nacos.error.js';
import { removeAbandonedFiles } from '../../../lib/common/storage/atomic-file.js';
import { documentId, md5Of, type DocumentKey } from '../../../lib/transport/protocol/document.js';
import type { DocumentBody } from '../../memory/document-type.js';
import { CasRejection, MAX_CONTENT_LENGTH, type DocumentStorage } from '../../memory/documents.js';
import { badRequest } from '../../memory/rejection.js';
import type { Author } from '../history.js';
import type { ServerState } from '../server-state.js';
import { Timers } from '../timers.js';
import { readDocument, writeDocument } from './document-file.js';
import { Records } from './records.js';
import { emptyScan, reservePath, scanFolder, stampOf, unlessMissing, type DocumentFile, type Scan } from './scan.js';

/** A large folder is scanned less often, so that scans take at most a tenth of the time. */
const PAUSE_PER_SCAN_TIME = 9;

/**
 * Keeps the documents in a folder of ordinary files. It polls: change events miss links' targets and mounted folders.
 * A file is read once two scans in a row find it unchanged, so the steps of an editor's save are never served.
 */
export class FolderStore implements DocumentStorage {
  private readonly records: Records;
  private readonly timers = new Timers();
  private last = emptyScan();
  /** The stamp of each file when it was last read, and whether to read it again would change nothing. */
  private readonly readings = new Map<string, { stamp: string; isFinal: boolean }>();
  private reported = new Set<string>();
  /** Scans and writes run one at a time. */
  private queue: Promise<unknown> = Promise.resolve();

  private constructor(
    private readonly root: string,
    private readonly state: ServerState,
  ) {
    this.records = new Records(root);
  }

  /** Loads the folder into `state`, and stores every later change. */
  static async open(dir: string, state: ServerState): Promise<FolderStore> {
    const store = new FolderStore(resolve(dir), state);
    try {
      await store.load();
    } catch (error) {
      if (error instanceof NacosError) throw error;
      throw new NacosError('INVALID_OPTIONS', `The EmbeddedNacos option dir must be a folder: ${messageOf(error)}`);
    }
    state.documents.storage = store;
    state.registry.save = (entries) => store.enqueue(() => store.records.writeInstances(entries));
    store.scanAfter(state.settings.timings.fileSettleMs);
    return store;
  }

  write(key: DocumentKey, body: DocumentBody, author: Author, casMd5?: string): Promise<void> {
    return this.enqueue(async () => {
      if (Buffer.byteLength(body.content) > MAX_CONTENT_LENGTH) throw badRequest('A file holds at most 10 MiB.');
      const known = this.last.files.get(documentId(key));
      const path = reservePath(this.last, key);
      const fullPath = join(this.root, path);
      if (casMd5) {
        // The file, not what is served: it may hold an edit that was saved a moment ago.
        const current = await unlessMissing(readDocument(fullPath, key, this.records));
        if (current && md5Of(current.content) !== casMd5) throw new CasRejection();
      }
      await writeDocument(fullPath, key, body, this.state.documents.get(key), this.records);
      // With no stamp the file is read again, so an edit just after this write is not taken for it.
      this.last.files.set(documentId(key), { key, path, stamp: '', duplicates: known?.duplicates ?? [] });
      this.state.documents.apply(key, body, author);
    });
  }

  remove(key: DocumentKey, author: Author): Promise<void> {
    return this.enqueue(async () => {
      const id = documentId(key);
      const file = this.last.files.get(id) ?? (await scanFolder(this.root, this.state.settings)).files.get(id);
      for (const path of file ? [...file.duplicates, file.path] : []) await rm(join(this.root, path), { force: true });
      await this.records.removeVersions(key);
      this.last.files.delete(id);
      this.state.documents.apply(key, undefined, author);
    });
  }

  async close(): Promise<void> {
    this.timers.close();
    await this.queue;
  }

  private enqueue(task: () => Promise<void>): Promise<void> {
    const done = this.queue.then(task);
    this.queue = done.catch(() => undefined);
    return done;
  }

  private async load(): Promise<void> {
    await mkdir(this.root, { recursive: true });
    // Only tidying: a leftover that cannot be removed is ignored like any hidden file.
    await removeAbandonedFiles(this.root).catch(() => undefined);
    this.last = await scanFolder(this.root, this.state.settings);
    this.report(this.last.problems);
    for (const file of this.last.files.values()) {
      await this.read(file).catch((error: unknown) => {
        // To start without a record would serve a document without its key, and the next publish would replace it.
        if (hasCode(error, 'DOCUMENT_INVALID')) throw error;
        this.noteUnreadable(file, error);
      });
    }
    const entries = await this.records.readInstances();
    await Promise.all(
      entries.map(({ service, instance }) => this.state.registry.registerPersistent(service, instance)),
    );
  }

  private scanAfter(pauseMs: number): void {
    this.timers.after(pauseMs, () => {
      void this.enqueue(async () => {
        const startedAt = performance.now();
        const scan = await scanFolder(this.root, this.state.settings).catch((error: unknown) =>
          this.report([messageOf(error)]),
        );
        const scanMs = performance.now() - startedAt;
        if (scan) await this.publishSettled(scan);
        this.scanAfter(Math.max(this.state.settings.timings.fileSettleMs, scanMs * PAUSE_PER_SCAN_TIME));
      });
    });
  }

  private async publishSettled(scan: Scan): Promise<void> {
    const before = this.last.files;
    const problemsBefore = new Set(this.last.problems);
    this.last = scan;
    // A file that cannot be seen was not deleted, so its document keeps its last content.
    for (const [id, file] of scan.unreadable.length > 0 ? before : []) {
      const isHidden = scan.unreadable.some((path) => `${file.path}/`.startsWith(`${path}/`));
      if (isHidden && !scan.files.has(id)) scan.files.set(id, file);
    }
    this.report(scan.problems.filter((problem) => problemsBefore.has(problem)));
    for (const [id, file] of scan.files) {
      const reading = this.readings.get(id);
      if (file.stamp !== before.get(id)?.stamp || (reading?.isFinal && reading.stamp === file.stamp)) continue;
      await this.read(file).catch((error: unknown) => this.noteUnreadable(file, error));
    }
    for (const key of this.state.documents.keys()) {
      if (!scan.files.has(documentId(key)) && !before.has(documentId(key))) this.state.documents.apply(key, undefined);
    }
    for (const id of this.readings.keys()) if (!scan.files.has(id)) this.readings.delete(id);
  }

  private async read({ key, path, stamp }: DocumentFile): Promise<void> {
    const fullPath = join(this.root, path);
    const body = await unlessMissing(readDocument(fullPath, key, this.records));
    const stats = await unlessMissing(stat(fullPath));
    if (!stats || stampOf(stats) !== stamp) return;
    if (!body) throw new Error('it is blank, and Nacos has no blank documents.');
    this.readings.set(documentId(key), { stamp, isFinal: true });
    this.state.documents.apply(key, body);
  }

  private noteUnreadable({ key, path, stamp }: DocumentFile, error: unknown): void {
    const outcome = this.state.documents.get(key) ? 'keeps its last content' : 'is not served';
    if (this.readings.get(documentId(key))?.stamp !== stamp)
      this.warn(`${quote(path)} ${outcome}: ${messageOf(error)}`);
    // A system error can be temporary, as when an editor on Windows holds a lock. Bad content stays until it is saved again.
    this.readings.set(documentId(key), { stamp, isFinal: !(error as NodeJS.ErrnoException).syscall });
  }

  /** Warns of each problem once for as long as it lasts. */
  private report(problems: readonly string[]): void {
    for (const problem of problems) if (!this.reported.has(problem)) this.warn(problem);
    this.reported = new Set(problems);
  }

  private warn(problem: string): void {
    try {
      this.state.settings.onWarning(`In ${this.root}: ${problem}`);
    } catch {
      // A throwing callback must not end the polling.
    }
  }
}
