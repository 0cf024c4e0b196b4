import { randomUUID } from 'node:crypto';
import { cpSync, renameSync, rmSync, type Stats, statSync, writeFile } from 'node:fs';
import { mkdir, readdir, rename, rm, stat } from 'node:fs/promises';
import { dirname, join, sep } from 'node:path';
import { promisify } from 'node:util';

const TEMPORARY_NAME = /^\.[0-9a-f]{16}\.tmp$/;
const ABANDONED_AFTER_MS = 60 * 60 * 1000;

/** `fs/promises` makes a `FileHandle` for each file, which only a full collection frees. */
const writeWithoutHandle = promisify(writeFile);

/**
 * A reader, or the next start after a crash, finds the old content or the new, never a part. Owner-only by default.
 * A function gives the content in a later turn of the event loop, so that its work does not add to the caller's.
 */
export async function writeAtomically(path: string, content: string | (() => string), mode = 0o600): Promise<void> {
  const folder = dirname(path);
  await mkdir(folder, { recursive: true, mode: mode & 0o044 ? 0o755 : 0o700 });
  const temporary = `${folder}${sep}.${randomUUID().replaceAll('-', '').slice(-16)}.tmp`;
  try {
    const text = typeof content === 'string' ? content : content();
    await writeWithoutHandle(temporary, text, { flag: 'wx', mode, flush: true });
    await rename(temporary, path);
  } catch (error) {
    await rm(temporary, { force: true });
    throw error;
  }
}

/** Makes the folder `to`. Another process finds all of it or nothing. */
export function copyOlderFiles(from: string, to: string, beforeMs: number): void {
  const temporary = `${to}.${randomUUID()}.tmp`;
  const isWanted = (stats?: Stats): boolean => stats !== undefined && (stats.isDirectory() || stats.mtimeMs < beforeMs);
  try {
    cpSync(from, temporary, { recursive: true, filter: (path) => isWanted(statSync(path, { throwIfNoEntry: false })) });
    renameSync(temporary, to);
  } finally {
    rmSync(temporary, { recursive: true, force: true });
  }
}

/** Removes what killed processes left behind. Recent files may be another process's write in progress. */
export async function removeAbandonedFiles(folder: string): Promise<void> {
  for (const name of (await readdir(folder)).filter((each) => TEMPORARY_NAME.test(each))) {
    const path = join(folder, name);
    if (Date.now() - (await stat(path)).mtimeMs > ABANDONED_AFTER_MS) await rm(path, { force: true });
  }
}

export function isMissingFile(error: unknown): boolean {
  const { code } = error as NodeJS.ErrnoException;
  return code === 'ENOENT' || code === 'ENOTDIR';
}
