import { mkdir, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { quote } from '../../../lib/common/log.js';
import { hasCode, messageOf, NacosError } from '../../../lib/common/nacos.error.js';
import { removeAbandonedFiles } from '../../../lib/common/storage/atomic-file.js';
import { PolledFile } from '../../../lib/common/storage/polled-file.js';
import { documentId, md5Of, type DocumentKey } from '../../../lib/transport/protocol/document.js';
import type { DocumentBody } from '../../memory/document-type.js';
import { CasRefusal, MAX_CONTENT_LENGTH, type DocumentStorage } from '../../memory/documents.js';
import type { Author } from '../../memory/history.js';
import { badRequest } from '../../memory/refusal.js';
import type { ServerState } from '../server-state.js';
import { Timers } from '../timers.js';
import { readDocument, writeDocument } from './document-file.js';
import { Records } from './records.js';
import { emptyScan, reservePath, scanFolder, unlessMissing, type DocumentFile, type Scan } from './scan.js';

/** A large folder is scanned less often, so that scans take at most a tenth of the time. */
const PAUSE_PER_SCAN_TIME = 9;

/** Keeps the documents in a folder of ordinary files. */
export class FolderStore implements DocumentStorage {
  private readonly records: Records;
  private readonly timers = new Timers();
  private last = emptyScan();
  /** By document id. */
  private readonly polled = new Map<string, PolledFile<DocumentBody>>();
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
        if (current && md5Of(current.content) !== casMd5) throw new CasRefusal();
      }
      await writeDocument(fullPath, key, body, this.state.documents.get(key), this.records);
      this.last.files.set(documentId(key), { key, path, duplicates: known?.duplicates ?? [] });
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
      await this.follow(file).load();
      const error = this.publish(file);
      // To start without a record would serve a document without its key, and the next publish would replace it.
      if (hasCode(error, 'DOCUMENT_INVALID')) throw error;
      if (error) this.noteUnreadable(file, error);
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
    const seen = [...scan.files.values()];
    this.last = scan;
    // A file that cannot be seen was not deleted, so its document keeps its last content.
    for (const [id, file] of scan.unreadable.length > 0 ? before : []) {
      const isHidden = scan.unreadable.some((path) => `${file.path}/`.startsWith(`${path}/`));
      if (isHidden && !scan.files.has(id)) scan.files.set(id, file);
    }
    this.report(scan.problems.filter((problem) => problemsBefore.has(problem)));
    for (const file of seen) {
      const error = (await this.follow(file).poll(file.stats)) && this.publish(file);
      if (error) this.noteUnreadable(file, error);
    }
    for (const key of this.state.documents.keys()) {
      if (!scan.files.has(documentId(key)) && !before.has(documentId(key))) this.state.documents.apply(key, undefined);
    }
    for (const id of this.polled.keys()) if (!scan.files.has(id)) this.polled.delete(id);
  }

  private follow({ key, path }: DocumentFile): PolledFile<DocumentBody> {
    const fullPath = join(this.root, path);
    const known = this.polled.get(documentId(key));
    if (known?.path === fullPath) return known;
    const read = async (): Promise<DocumentBody> =>
      (await readDocument(fullPath, key, this.records)) ??
      Promise.reject(new Error('it is blank, and Nacos has no blank documents.'));
    const { fileSettleMs } = this.state.settings.timings;
    const file = new PolledFile(fullPath, read, { filledMs: fileSettleMs, emptyMs: fileSettleMs });
    this.polled.set(documentId(key), file);
    return file;
  }

  /** Serves what was last read of the file, or gives the reason why it could not be read. */
  private publish(file: DocumentFile): unknown {
    try {
      const body = this.follow(file).content;
      if (body) this.state.documents.apply(file.key, body);
      return undefined;
    } catch (error) {
      return error;
    }
  }

  private noteUnreadable({ key, path }: DocumentFile, error: unknown): void {
    const outcome = this.state.documents.get(key) ? 'keeps its last content' : 'is not served';
    this.warn(`${quote(path)} ${outcome}: ${messageOf(error)}`);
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
