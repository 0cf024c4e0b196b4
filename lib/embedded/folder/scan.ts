import type { Stats } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { quote } from '../../common/log.js';
import { describeDocument, documentId, type DocumentKey } from '../../protocol/document.js';
import { nameProblem } from '../../protocol/names.js';
import { isMissingFile } from '../../storage/cache-folder.js';
import { dataIdOfFile, isLeftover, scopeOfFolder } from './layout.js';

export interface DocumentFile {
  readonly key: DocumentKey;
  /** Relative, with forward slashes. */
  readonly path: string;
  /** Changes whenever the file does. */
  readonly stamp: string;
  /** Other spellings of the path, which are not served. */
  readonly duplicates: string[];
}

export interface Scan {
  /** By document id. */
  readonly files: Map<string, DocumentFile>;
  /** The real spelling of each file and folder, by its path in lower case. */
  readonly spellings: Map<string, string>;
  readonly problems: string[];
}

export async function unlessMissing<T>(reading: Promise<T>): Promise<T | undefined> {
  try {
    return await reading;
  } catch (error) {
    if (isMissingFile(error)) return undefined;
    throw error;
  }
}

export function stampOf({ ino, size, mtimeMs, ctimeMs }: Stats): string {
  return `${ino} ${size} ${mtimeMs} ${ctimeMs}`;
}

/** Lists the documents without reading them. Links are followed; the layout is two folders deep, so none can loop. */
export async function scanFolder(root: string): Promise<Scan> {
  const scan: Scan = { files: new Map(), spellings: new Map(), problems: [] };
  const skip = (path: string, reason: string): void =>
    void scan.problems.push(`${quote(path)} is not served: ${reason}`);

  const addFile = (key: DocumentKey, path: string, stats: Stats): void => {
    const first = scan.files.get(documentId(key));
    if (!first) return void scan.files.set(documentId(key), { key, path, stamp: stampOf(stats), duplicates: [] });
    first.duplicates.push(path);
    skip(path, `${quote(first.path)} is also ${describeDocument(key)}.`);
  };

  const pending = [''];
  for (const folder of pending) {
    const scope = scopeOfFolder(folder);
    if (!scope) {
      skip(folder, 'a folder must be namespace=ID, group=NAME or namespace=ID/group=NAME, with valid names.');
      continue;
    }
    const names = (await unlessMissing(readdir(join(root, folder)))) ?? [];
    const entries = await Promise.all(
      names
        .filter((name) => !isLeftover(name))
        .sort()
        .map(async (name) => ({ name, stats: await unlessMissing(stat(join(root, folder, name))) })),
    );
    for (const { name, stats } of entries) {
      const path = posix.join(folder, name);
      scan.spellings.set(path.toLowerCase(), path);
      const dataId = dataIdOfFile(name);
      if (stats?.isDirectory()) pending.push(path);
      else if (!dataId) skip(path, `its name ${nameProblem('dataId', '')}.`);
      else if (stats?.isFile()) addFile({ ...scope, dataId }, path, stats);
    }
  }
  return scan;
}
