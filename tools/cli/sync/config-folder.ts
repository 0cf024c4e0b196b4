import { rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { quote } from '../../../lib/common/log.js';
import { messageOf, NacosError } from '../../../lib/common/nacos.error.js';
import { readDocument, writeDocument } from '../../embedded/folder/document-file.js';
import { Records } from '../../embedded/folder/records.js';
import { reservePath, type Scan, scanFolder, unlessMissing } from '../../embedded/folder/scan.js';
import { documentId, type DocumentKey } from '../../../lib/transport/protocol/document.js';
import { ProblemsError } from '../problems.error.js';
import { forEachDocument, isInScope, type SyncedDocument, type SyncObserver, type SyncScope } from './sync-scope.js';

const NOT_UTF8 = 'is not UTF-8 text. If it is UTF-16, GBK or Latin-1, save it as UTF-8.';

/** A folder of config files, in the layout that the embedded server reads. */
export class ConfigFolder {
  private readonly records: Records;

  private constructor(
    readonly root: string,
    private readonly scan: Scan,
  ) {
    this.records = new Records(root);
  }

  /** It fails for any entry that is not a document, because a push would treat a misplaced file as deleted. */
  static async open(root: string, { mayBeMissing = false } = {}): Promise<ConfigFolder> {
    const stats = await unlessMissing(stat(root));
    if (stats ? !stats.isDirectory() : !mayBeMissing) {
      throw new NacosError('INVALID_ARGUMENT', `There is no folder ${quote(root)}.`);
    }
    const scan = await scanFolder(root, { paramCheck: false }, 'is not a document');
    if (scan.problems.length > 0) {
      throw new ProblemsError(
        scan.problems,
        'Nothing was changed. Move or rename them. A name that starts with a dot is ignored.',
      );
    }
    return new ConfigFolder(root, scan);
  }

  keys(): DocumentKey[] {
    return Array.from(this.scan.files.values(), ({ key }) => key);
  }

  /** By document id. */
  async read(scope: SyncScope, observer: SyncObserver): Promise<Map<string, SyncedDocument>> {
    const documents = new Map<string, SyncedDocument>();
    const problems: string[] = [];
    const files = [...this.scan.files.values()].filter(({ key }) => isInScope(key, scope));
    await forEachDocument('Reading the folder', files, observer, async ({ key, path }) => {
      try {
        const body = await readDocument(join(this.root, path), key, this.records);
        if (!body) problems.push(`${quote(path)} is blank, and Nacos has no blank documents.`);
        // UTF-16 with no byte order mark is valid UTF-8, with a NUL in its first character.
        else if (body.content.slice(0, 2).includes('\0')) problems.push(`${quote(path)} ${NOT_UTF8}`);
        else documents.set(documentId(key), { ...key, ...body });
      } catch (error) {
        const isNotUtf8 = (error as NodeJS.ErrnoException).code === 'ERR_ENCODING_INVALID_ENCODED_DATA';
        problems.push(`${quote(path)} ${isNotUtf8 ? NOT_UTF8 : `cannot be read: ${messageOf(error)}`}`);
      }
    });
    if (problems.length > 0) throw new ProblemsError(problems, 'Nothing was changed.');
    return documents;
  }

  async write(document: SyncedDocument, previous: SyncedDocument | undefined): Promise<void> {
    const { dataId, group, namespace } = document;
    const key = { dataId, group, namespace };
    await writeDocument(join(this.root, reservePath(this.scan, key)), key, document, previous, this.records);
  }

  async remove(key: DocumentKey): Promise<void> {
    await rm(join(this.root, this.scan.files.get(documentId(key))!.path), { force: true });
    await this.records.removeVersions(key);
  }
}
