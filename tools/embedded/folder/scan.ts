import type { Dirent, Stats } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { quote } from '../../../lib/common/log.js';
import { messageOf } from '../../../lib/common/nacos.error.js';
import { isMissingFile } from '../../../lib/common/storage/atomic-file.js';
import { describeDocument, documentId, type DocumentKey } from '../../../lib/transport/protocol/document.js';
import { checkParams } from '../../memory/checks.js';
import { looksLikeAttributesFile, toAttributesPath } from './attributes-file.js';
import { dataIdOfFile, isLeftover, pathFor, scopeOfFolder } from './layout.js';

export interface DocumentFile {
  readonly key: DocumentKey;
  /** Relative, with forward slashes. */
  readonly path: string;
  /** Missing for a file that was written since the scan. */
  readonly stats?: Stats;
  /** Other spellings of the path, which are not served. */
  readonly duplicates: string[];
}

export interface Scan {
  /** By document id. */
  readonly files: Map<string, DocumentFile>;
  /** The real spelling of each file and folder, by its path in lower case. */
  readonly spellings: Map<string, string>;
  readonly problems: string[];
  /** The files and folders that exist but could not be looked at. */
  readonly unreadable: string[];
  /** Attributes files with no document beside them, as after a rename of the document alone. */
  readonly strayAttributes: string[];
}

export async function unlessMissing<T>(reading: Promise<T>): Promise<T | undefined> {
  try {
    return await reading;
  } catch (error) {
    if (isMissingFile(error)) return undefined;
    throw error;
  }
}

export function emptyScan(): Scan {
  return { files: new Map(), spellings: new Map(), problems: [], unreadable: [], strayAttributes: [] };
}

/** The document's file. A new path is noted in the scan, so that no later one differs from it only in letter case. */
export function reservePath({ files, spellings }: Scan, key: DocumentKey): string {
  const path = files.get(documentId(key))?.path ?? pathFor(key, (wanted) => spellings.get(wanted.toLowerCase()));
  for (let step = path; step !== '.'; step = posix.dirname(step)) spellings.set(step.toLowerCase(), step);
  return path;
}

/**
 * Lists the documents without reading them. It follows links, and stops at the layout's depth of two folders.
 * It fails only if the root cannot be listed: any other bad entry is one problem in the result.
 * `consequence` is the words that follow the entry's name there.
 */
export async function scanFolder(
  root: string,
  settings: { paramCheck: boolean },
  consequence = 'is not served',
): Promise<Scan> {
  const scan = emptyScan();
  const skip = (path: string, reason: string): void =>
    void scan.problems.push(`${quote(path)} ${consequence}: ${reason}`);

  const noteUnreadable = (path: string, error: unknown): undefined => {
    if (path === '') throw error;
    const { code = messageOf(error) } = error as NodeJS.ErrnoException;
    scan.unreadable.push(path);
    scan.problems.push(`${quote(path)} cannot be read: ${code === 'ELOOP' ? 'its links form a loop' : code}.`);
  };

  const statsOf = async (path: string, entry: Dirent): Promise<Stats | undefined> => {
    try {
      const stats = await unlessMissing(stat(join(root, path)));
      if (!stats && entry.isSymbolicLink()) skip(path, 'it is a link to nothing.');
      else if (!stats && entry.name.includes('\uFFFD')) skip(path, 'its name is not UTF-8.');
      return stats;
    } catch (error) {
      return noteUnreadable(path, error);
    }
  };

  const addFile = (key: DocumentKey, path: string, stats: Stats): void => {
    try {
      checkParams(key, settings);
    } catch (error) {
      return skip(path, `${messageOf(error)} Nacos takes such a name only with its parameter check off.`);
    }
    const first = scan.files.get(documentId(key));
    if (!first) {
      scan.files.set(documentId(key), { key, path, stats, duplicates: [] });
      return;
    }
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
    const listing = unlessMissing(readdir(join(root, folder), { withFileTypes: true }));
    const entries = (await listing.catch((error: unknown) => noteUnreadable(folder, error))) ?? [];
    const found = await Promise.all(
      entries
        .filter(({ name }) => !isLeftover(name))
        .sort((a, b) => (a.name < b.name ? -1 : 1))
        .map(async (entry) => ({ name: entry.name, stats: await statsOf(posix.join(folder, entry.name), entry) })),
    );
    const expected = new Set(found.map(({ name }) => toAttributesPath(name)));
    for (const { name } of entries) {
      if (looksLikeAttributesFile(name) && !expected.has(name)) scan.strayAttributes.push(posix.join(folder, name));
    }
    for (const { name, stats } of found) {
      const path = posix.join(folder, name);
      scan.spellings.set(path.toLowerCase(), path);
      if (!stats) continue;
      const dataId = dataIdOfFile(name);
      if (stats.isDirectory()) pending.push(path);
      else if (!stats.isFile()) skip(path, 'it is not a regular file.');
      else if (!dataId) skip(path, 'its name must have only letters, digits, _ - . and :.');
      else addFile({ ...scope, dataId }, path, stats);
    }
  }
  return scan;
}
