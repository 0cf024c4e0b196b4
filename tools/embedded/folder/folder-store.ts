import { mkdir, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { quote } from '../../../lib/common/log.js';
import { hasCode, messageOf, NacosError } from '../../../lib/common/nacos.error.js';
import { removeAbandonedFiles } from '../../../lib/common/storage/atomic-file.js';
import { PolledFile } from '../../../lib/common/storage/polled-file.js';
import { documentId, md5Of, type DocumentKey } from '../../../lib/transport/protocol/document.js';
import { instanceId } from '../../../lib/transport/protocol/instance.js';
import type { DocumentBody } from '../../memory/document-type.js';
import { CasRefusal, MAX_CONTENT_LENGTH, type DocumentStorage, type WriteGuard } from '../../memory/documents.js';
import type { Author } from '../../memory/history.js';
import { badRequest } from '../../memory/refusal.js';
import type { ServerState } from '../server-state.js';
import { Timers } from '../timers.js';
import { toAttributesPath } from './attributes-file.js';
import { type FileStyle, readServedDocument, writeDocument } from './document-file.js';
import { UnservedFileRefusal } from './problems.js';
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
  /** By document id, as last read. That of a deleted file stays, for a restore. */
  private readonly styles = new Map<string, FileStyle>();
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

  write(key: DocumentKey, body: DocumentBody, author: Author, casMd5?: string, guard?: WriteGuard): Promise<void> {
    return this.enqueue(async () => {
      if (Buffer.byteLength(body.content) > MAX_CONTENT_LENGTH) throw badRequest('A file holds at most 10 MiB.');
      const id = documentId(key);
      const known = this.last.files.get(id);
      const file = { key, path: reservePath(this.last, key), duplicates: known?.duplicates ?? [] };
      await this.checkFile(file, casMd5, guard);
      const previous = this.state.documents.get(key);
      await writeDocument(join(this.root, file.path), key, body, previous, this.records, this.styles.get(id));
      this.last.files.set(id, file);
      this.state.documents.apply(key, body, author);
    });
  }

  remove(key: DocumentKey, author: Author, guard?: WriteGuard): Promise<void> {
    return this.enqueue(async () => {
      const id = documentId(key);
      const file = this.last.files.get(id) ?? (await scanFolder(this.root, this.state.settings)).files.get(id);
      if (guard && file?.duplicates.length) throw new UnservedFileRefusal(file.duplicates[0]!);
      if (file) await this.checkFile(file, undefined, guard);
      for (const path of file ? [...file.duplicates, file.path] : []) await rm(join(this.root, path), { force: true });
      if (file) await rm(toAttributesPath(join(this.root, file.path)), { force: true });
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

  private async read({ key, path }: DocumentFile): Promise<DocumentBody | undefined> {
    const served = await readServedDocument(join(this.root, path), key, this.records);
    if (served) this.styles.set(documentId(key), served.style);
    return served?.body;
  }

  /** It looks at the file, and not at what is served: the file may hold an edit that was saved a moment ago. */
  private async checkFile(file: DocumentFile, casMd5?: string, guard?: WriteGuard): Promise<void> {
    const saved = await unlessMissing(this.read(file)).catch((error: unknown) => {
      if (guard) throw new UnservedFileRefusal(file.path);
      if (casMd5) throw error;
    });
    guard?.();
    const expected = guard ? this.state.documents.servedMd5(file.key) : casMd5;
    if (saved && expected !== undefined && md5Of(saved.content) !== expected) throw new CasRefusal();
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
    for (const { service, instance, registered = instance, edit } of entries) {
      await this.state.registry.registerPersistent(service, registered);
      if (edit) await this.state.registry.edit(service, instanceId(registered), () => edit);
    }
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
    for (const id of this.polled.keys()) {
      if (scan.files.has(id)) continue;
      this.polled.delete(id);
      this.state.folderProblems.files.delete(id);
    }
  }

  private follow(file: DocumentFile): PolledFile<DocumentBody> {
    const { key, path } = file;
    const fullPath = join(this.root, path);
    const known = this.polled.get(documentId(key));
    if (known?.path === fullPath) return known;
    const read = async (): Promise<DocumentBody> =>
      (await this.read(file)) ?? Promise.reject(new Error('it is blank, and Nacos has no blank documents.'));
    const { fileSettleMs } = this.state.settings.timings;
    const polled = new PolledFile(fullPath, read, { filledMs: fileSettleMs, emptyMs: fileSettleMs });
    this.polled.set(documentId(key), polled);
    return polled;
  }

  /** Serves what was last read of the file, or gives the reason why it could not be read. */
  private publish(file: DocumentFile): unknown {
    try {
      const body = this.follow(file).content;
      if (body) this.state.documents.apply(file.key, body);
      this.state.folderProblems.files.delete(documentId(file.key));
      return undefined;
    } catch (error) {
      return error;
    }
  }

  private noteUnreadable({ key, path }: DocumentFile, error: unknown): void {
    const outcome = this.state.documents.get(key) ? 'keeps its last content' : 'is not served';
    this.state.folderProblems.files.set(documentId(key), { key, path });
    this.warn(`${quote(path)} ${outcome}: ${messageOf(error)}`);
  }

  /** Warns of each problem once for as long as it lasts. */
  private report(problems: readonly string[]): void {
    for (const problem of problems) if (!this.reported.has(problem)) this.warn(problem);
    this.reported = new Set(problems);
    this.state.folderProblems.others = problems;
  }

  private warn(problem: string): void {
    try {
      this.state.settings.onWarning(`In ${this.root}: ${problem}`);
    } catch {
      // A throwing callback must not end the polling.
    }
  }
}
