import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { readFile, realpath, rm, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import * as v from 'valibot';
import { parseObject } from '../../../lib/common/json.js';
import { quote } from '../../../lib/common/log.js';
import { messageOf, NacosError } from '../../../lib/common/nacos.error.js';
import { writeAtomically } from '../../../lib/common/storage/atomic-file.js';
import { isCipherDocument } from '../../../lib/config/documents/filter-chain.js';
import { describeDocument, documentId, type DocumentKey } from '../../../lib/transport/protocol/document.js';
import { formatAttributesFile, toAttributesPath } from '../../embedded/folder/attributes-file.js';
import { isPlainDocument, normalizeText, readSavedDocument } from '../../embedded/folder/document-file.js';
import { Records } from '../../embedded/folder/records.js';
import { reservePath, type Scan, scanFolder, unlessMissing } from '../../embedded/folder/scan.js';
import { ProblemsError } from '../problems.error.js';
import type { Terminal } from '../terminal.js';
import { type DocumentFilter, forEachDocument, isInScope, type SyncScope } from './sync-scope.js';
import type { LocalDocument, SyncedDocument } from './synced-document.js';

const NOT_UTF8 = 'is not UTF-8 text. If it is UTF-16, GBK or Latin-1, save it as UTF-8.';

/** This is stored user data, and people may edit it. */
const FILTER_FILE = '.nacos/scope.json';
const filterSchema = v.strictObject({ group: v.optional(v.string()), only: v.optional(v.array(v.string())) });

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
    // A variable that is not set leaves an empty argument, which would mean the current folder.
    if (root.trim() === '') throw new NacosError('INVALID_ARGUMENT', 'The folder must not be blank.');
    const stats = await unlessMissing(stat(root));
    if (stats ? !stats.isDirectory() : !mayBeMissing) {
      throw new NacosError('INVALID_ARGUMENT', `There is no folder ${quote(root)}.`);
    }
    refuseInnerFolder(stats ? await realpath(root) : resolve(root));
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

  warnOfStrayAttributes({ log }: Terminal): void {
    for (const path of this.scan.strayAttributes) {
      log.warn(`${quote(path)} belongs to no document, and has no effect. Name it .FILE.meta.yaml, or delete it.`);
    }
  }

  /** By document id. */
  async read(scope: SyncScope, terminal: Terminal): Promise<Map<string, LocalDocument>> {
    const documents = new Map<string, LocalDocument>();
    const problems: string[] = [];
    const files = [...this.scan.files.values()].filter(({ key }) => isInScope(key, scope));
    await forEachDocument('Reading the folder', files, terminal, async ({ key, path }) => {
      try {
        const saved = await readSavedDocument(join(this.root, path), key, this.records);
        if (!saved) problems.push(`${quote(path)} is blank, and Nacos has no blank documents.`);
        else if (!saved.isAsPublished && looksLikeUtf16(saved.content)) problems.push(`${quote(path)} ${NOT_UTF8}`);
        else documents.set(documentId(key), { ...key, ...saved, path });
      } catch (error) {
        const isNotUtf8 = (error as NodeJS.ErrnoException).code === 'ERR_ENCODING_INVALID_ENCODED_DATA';
        problems.push(`${quote(path)} ${isNotUtf8 ? NOT_UTF8 : `cannot be read: ${messageOf(error)}`}`);
      }
    });
    if (problems.length > 0) throw new ProblemsError(problems, 'Nothing was changed.');
    return documents;
  }

  /** `statesType` writes even the type of the extension, since a push keeps a type that the folder leaves out. */
  async write(
    document: SyncedDocument,
    previous: LocalDocument | undefined,
    { statesType = false } = {},
  ): Promise<void> {
    const { content } = document;
    // Without its MD5, such a text would be refused or changed when it is read.
    const namesText =
      isCipherDocument(document) ||
      document.encryptedDataKey !== undefined ||
      content !== normalizeText(content) ||
      looksLikeUtf16(content) ||
      !content.trim();
    try {
      const path = join(this.root, reservePath(this.scan, document));
      const mode = previous && previous.style.mode & 0o777;
      if (namesText || statesType || !isPlainDocument(document, document)) {
        await writeAtomically(toAttributesPath(path), await formatAttributesFile(document, namesText), mode);
      } else {
        removeIfPresent(toAttributesPath(path));
      }
      if (previous) await writeAtomically(path, content, mode);
      else createFile(path, content);
      if (this.records.hasDocuments()) await this.records.removeVersions(document);
    } catch (error) {
      throw new Error(`Cannot write the file of ${describeDocument(document)}: ${messageOf(error)}`, { cause: error });
    }
  }

  async remove(local: LocalDocument): Promise<void> {
    const path = join(this.root, local.path);
    await rm(path, { force: true });
    removeIfPresent(toAttributesPath(path));
    await this.records.removeVersions(local);
  }

  /** The `--group` and `--only` of the folder's first pull. */
  async readFilter(): Promise<DocumentFilter> {
    const path = join(this.root, FILTER_FILE);
    const bytes = await unlessMissing(readFile(path));
    const result = v.safeParse(filterSchema, bytes ? parseObject(new TextDecoder().decode(bytes)) : {});
    if (result.success) return result.output;
    throw new NacosError('INVALID_ARGUMENT', `${path} must be JSON such as {"group":"SHOP","only":["orders*"]}.`);
  }

  saveFilter({ group, only }: DocumentFilter): Promise<void> {
    return writeAtomically(join(this.root, FILTER_FILE), `${JSON.stringify({ group, only }, null, 2)}\n`, 0o644);
  }
}

/** The files of `config/namespace=prod` would be taken for those of `public`. */
function refuseInnerFolder(path: string): void {
  const [, kind] = /^(namespace|group)=./i.exec(basename(path)) ?? [];
  if (!kind) return;
  const cure = `Give the folder above it, ${quote(dirname(path))}, and choose with --${kind.toLowerCase()}.`;
  throw new NacosError('INVALID_ARGUMENT', `${quote(basename(path))} is a part of a config folder. ${cure}`);
}

/** UTF-16 with no byte order mark is valid UTF-8, in which every second character of ASCII text is NUL. */
function looksLikeUtf16(text: string): boolean {
  return text.slice(0, 2).includes('\0') && (text.split('\0').length - 1) * 4 >= text.length;
}

/** A new file replaces nothing, and gets its note only afterwards. So it need not wait for the disk. */
function createFile(path: string, content: string): void {
  if (!existsSync(dirname(path))) mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(path, content, { flag: 'wx', mode: 0o600 });
}

/** A removal that finds nothing costs ten times as much as the check. */
function removeIfPresent(path: string): void {
  if (existsSync(path)) rmSync(path, { force: true });
}
